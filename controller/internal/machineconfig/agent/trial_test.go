package agent

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
)

const (
	install     = "\n[Install]\nWantedBy=multi-user.target\n"
	fails       = "[Service]\nExecStart=/bin/false\n"
	killKubelet = `{"name":"kubelet.service","dropins":[{"name":"a.conf","contents":"[Service]\nExecStart=/bin/false"}]}`
)

func units(entries ...string) string {
	return `"systemd":{"units":[` + strings.Join(entries, ",") + `]}`
}

func enabledUnit(name, contents string) string {
	text, _ := json.Marshal(contents)
	return `{"name":"` + name + `","enabled":true,"contents":` + string(text) + `}`
}

// restarting has every file and unit of a config restart some units, in place of a reboot.
func (r *rig) restarting(mc *mcfgv1.MachineConfig, names ...string) {
	c, err := configOf(mc)
	r.must(err)
	restarts := content.Restarts{}
	for _, f := range c.Files {
		restarts[f.Path] = names
	}
	for _, u := range c.Units {
		restarts[content.UnitPath(u.Name)] = names
	}
	text, err := json.Marshal(restarts)
	r.must(err)
	mc.Annotations = map[string]string{v1alpha1.RestartsAnnotation: string(text)}
}

// started returns a rig whose host is done with the empty config "none".
func started(r *rig) *rig {
	r.config("none", files())
	r.reach("none")
	r.states = nil
	return r
}

func TestAConfigThatBreaksAUnitIsRolledBackOnce(t *testing.T) {
	for name, c := range map[string]struct {
		unit, restart, reason string
		reboots               int
	}{
		"the kubelet crashes after a reboot":  {killKubelet, "", "after 10m0s, unit kubelet.service keeps failing (exit-code)", 2},
		"the kubelet crashes after a restart": {killKubelet, kubeletUnit, "unit kubelet.service keeps failing", 0},
		"the kubelet is masked":               {`{"name":"kubelet.service","mask":true}`, "", "unit kubelet.service is not running", 2},
		"the kubelet is disabled":             {`{"name":"kubelet.service","enabled":false}`, "", "unit kubelet.service is not running", 2},
		"the kubelet is disabled and stopped": {`{"name":"kubelet.service","enabled":false}`, kubeletUnit, "unit kubelet.service is not running", 0},
		"its own fails after a reboot":        {enabledUnit("app.service", fails+install), "", "unit app.service has failed (exit-code)", 2},
		"its own fails after a restart":       {enabledUnit("app.service", fails+install), "app.service", "unit app.service has failed", 0},
		"its own oneshot fails":               {enabledUnit("app.service", fails+"Type=oneshot"+install), "", "unit app.service has failed", 2},
		"its own crashes":                     {enabledUnit("app.service", fails+"Restart=always"+install), "", "unit app.service keeps failing", 2},
		"its own is never started":            {enabledUnit("app.service", "[Unit]\nRequires=absent.service"+install), "", "unit app.service was not started", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := started(newRig(t))
			want := r.disk()
			if mc := r.config("bad", units(c.unit)); c.restart != "" {
				r.restarting(mc, c.restart)
			}
			for range 3 {
				r.failsWith("bad", degraded, c.reason)
				r.now = r.now.Add(timeout)
				r.restart()
			}
			same(r, "the disk", r.disk(), want)
			same(r, "the kubelet runs", r.runs(kubeletUnit), true)
			same(r, "the states", r.states, []string{working, degraded})
			same(r, "the current config", r.report.Current, "none")
			same(r, "tries", strings.Count(r.read("/var/log/calls"), "restart -- "+guardUnit)+r.reboots/2, 1)
			r.reach("none")
			same(r, "reboots", r.reboots, c.reboots)
		})
	}
}

func TestUnitsThatNeedNotRunAreNoFailure(t *testing.T) {
	r := newRig(t)
	r.write("/usr/lib/systemd/system/broken.service", fails+install)
	r.tool("systemctl", "enable", "--", "broken.service")
	r.boot()
	r.config("born", units(`{"name":"broken.service","enabled":true}`))
	r.must(store(r.agent.Host, content.CurrentConfigPath, r.configs["born"]))
	r.config("new", units(`{"name":"broken.service","enabled":true}`,
		enabledUnit("once.service", "[Service]\nType=oneshot\nExecStart=/bin/true"+install),
		enabledUnit("unmet.service", "[Unit]\nConditionPathExists=/absent\n"+fails+install),
		enabledUnit("later.timer", "[Timer]\nOnCalendar=daily\n[Install]\nWantedBy=timers.target"),
		enabledUnit("each@.service", "[Service]"+install),
		`{"name":"each@one.service","enabled":true}`,
		`{"name":"later.service","contents":"[Service]\nExecStart=/bin/false"}`))
	r.reach("new")
	same(r, "reboots", r.reboots, 1)
}

func TestOnlyAReportSinceTheUpdateCounts(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := started(newRig(t))
		if mc := r.config("new", files("/etc/new=new")); restart {
			r.restarting(mc, kubeletUnit)
		}
		r.report.Desired, r.muted, r.kubelet = "new", true, KubeletReport{BootID: "boot-0", Ready: true}
		r.runFor(timeout / 2)
		same(r, "the state", r.report.State, working)
		same(r, "cordoned", r.report.cordoned(), !restart)
		r.muted = false
		r.reach("new")
	}
}

func TestAKubeletThatRunsButDoesNotReportIsRolledBack(t *testing.T) {
	r := started(newRig(t))
	r.config("bad", files("/etc/new=new"))
	r.muted = true
	r.failsWith("bad", degraded, "kubelet.service has not reported since the reboot")
	r.report.Desired = "none"
	r.run()
	same(r, "cordoned, with a report only from before the roll-back", r.report.cordoned(), true)
	r.muted = false
	r.reach("none")
}

func TestAnAbsentAPIServerRollsNothingBack(t *testing.T) {
	r := started(newRig(t))
	want := r.disk()
	r.config("new", files("/etc/new=new"))
	r.untilReboot("new")
	r.away = true
	r.run()
	same(r, "the file", r.read("/etc/new"), "new")
	same(r, "the guard runs", r.runs(guardUnit), true)
	r.away = false
	r.reach("new")
	same(r, "reboots", r.reboots, 1)
	same(r, "the guard runs", r.runs(guardUnit), false)
	want["/etc/new"] = "-rw-r--r-- new"
	same(r, "the disk", r.disk(), want)
}

func TestTheGuardFinishesHalfAnUpdateThatLeftNoKubelet(t *testing.T) {
	r := started(newRig(t))
	// The drop-in is written first, and works only with the file.
	r.config("new", files("/opt/ready=")+","+units(`{"name":"kubelet.service","dropins":[{"name":"a.conf","contents":"[Unit]\nConditionPathExists=/opt/ready"}]}`))
	r.trace = func(_, subject string) {
		if subject == "opt/ready" && r.reboots == 0 {
			r.write("/run/reboot-requested", "a power cut")
			panic(killed{})
		}
	}
	r.reach("new")
	same(r, "reboots", r.reboots, 2)
}

func TestForceTriesARolledBackConfigAgain(t *testing.T) {
	r := started(newRig(t))
	r.config("new", units(enabledUnit("app.service", "[Unit]\nRequires=late.service"+install)))
	r.failsWith("new", degraded, "create "+content.ForcePath)
	r.write("/usr/lib/systemd/system/late.service", service)
	r.write(content.ForcePath, "")
	r.reach("new")
}

func TestWhatTheReleaseLeftStillOpens(t *testing.T) {
	for phase, reboots := range map[string]int{"Writing": 1, "Written": 0} {
		r := newRig(t)
		from, _ := json.Marshal(r.config("old", files("/etc/shipped=old")))
		to, _ := json.Marshal(r.config("new", units(enabledUnit("app.service", "[Service]"+install))))
		r.write(content.CurrentConfigPath, string(from))
		r.write(originalPath("/etc/shipped"), `{"of":"/etc/shipped","file":{"kind":"file","data":"c2hpcHBlZA==","mode":420,"uid":-1,"gid":-1}}`)
		r.write("/etc/shipped", "old")
		if phase == "Written" {
			r.write("/etc/shipped", "shipped")
			r.write(content.UnitPath("app.service"), "[Service]"+install)
			r.tool("systemctl", "enable", "--", "app.service")
			r.boot()
		}
		r.write(journalPath, `{"version":1,"verified":true,"phase":"`+phase+`","from":`+string(from)+`,"to":`+string(to)+`,"firstBoot":"earlier","lastBoot":"earlier"}`)
		r.reach("new")
		same(r, "the original", r.read("/etc/shipped"), "shipped")
		same(r, "reboots", r.reboots, reboots)
	}
}

func TestAnUpgradeDisturbsNoNode(t *testing.T) {
	r := newRig(t)
	mc := r.config("old", units(enabledUnit("app.service", fails+install))+","+coreKeys("ssh-ed25519 A"))
	r.must(store(r.agent.Host, content.CurrentConfigPath, mc))
	r.write(journalPath, `{"version":1,"verified":true}`)
	r.write(content.UnitPath("app.service"), fails+install)
	r.link(content.UnitDir+"/stale.target.wants/app.service", content.UnitPath("app.service"))
	r.write(content.SSHKeysPath, "ssh-ed25519 A\n")
	r.must(os.Chmod(r.root+content.SSHKeysPath, 0o600))
	r.boot()
	before := Report{Desired: "old", Current: "old", State: v1alpha1.StateDone, Drain: "uncordon-old", AppliedDrain: "uncordon-old"}
	r.report, r.muted = before, true
	r.run()
	same(r, "the report", r.report, before)
	same(r, "changes of state, and reboots", len(r.states)+r.reboots, 0)
	same(r, "the keys that sshd reads", r.keys(), []string{"ssh-ed25519 A"})
}

// A unit that crashes now and then is up at most looks.
func TestAUnitThatIsUpAtEveryLookMayStillFail(t *testing.T) {
	r := started(newRig(t))
	r.config("new", units(enabledUnit("app.service", service)))
	r.untilReboot("new")
	r.reboots++
	r.boot()
	for end := r.now.Add(timeout); !r.now.After(end); r.now = r.now.Add(timeout / 5) {
		r.tool("systemctl", "restart", "--", "app.service")
		r.step()
		r.step()
	}
	r.failsWith("new", degraded, "unit app.service keeps restarting")
}

func TestARollBackDoesNotWaitForAnAbsentAPIServer(t *testing.T) {
	r := started(newRig(t))
	want := r.disk()
	r.config("bad", units(killKubelet))
	r.untilReboot("bad")
	r.step()
	r.away = true
	r.run()
	same(r, "the kubelet runs", r.runs(kubeletUnit), true)
	r.away = false
	r.failsWith("bad", degraded, "unit kubelet.service keeps failing")
	same(r, "the disk", r.disk(), want)
	same(r, "reboots", r.reboots, 2)
}

func TestAConfigMayTakeAwayAUnitThatHasFailed(t *testing.T) {
	for name, members := range map[string]string{
		"dropped":           files(),
		"masked":            units(`{"name":"app.service","mask":true}`),
		"no longer enabled": units(`{"name":"app.service","contents":"[Install]\nWantedBy=multi-user.target"}`),
	} {
		t.Run(name, func(t *testing.T) {
			r := started(newRig(t))
			r.restarting(r.config("old", units(enabledUnit("app.service", "[Service]"+install))), "app.service")
			r.reach("old")
			r.write("/run/units/app.service", "failed failed exit-code 1 1\n")
			r.restarting(r.config("new", members), "app.service")
			r.reach("new")
		})
	}
}

func TestAUnitThatWasNotUpBeforeRollsNoOtherChangeBack(t *testing.T) {
	for name, c := range map[string]struct{ contents, state string }{
		"never started":  {"[Unit]\nRequires=absent.service", "inactive dead success 0 0"},
		"stuck starting": {fails + "Type=notify\nRestart=always", "activating start success 1 1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			broken := units(enabledUnit("app.service", c.contents+install))
			r.link(content.UnitDir+"/multi-user.target.wants/app.service", content.UnitPath("app.service"))
			r.write("/run/units/app.service", c.state+"\n")
			r.born(broken)
			r.config("new", broken+","+files("/etc/new=new"))
			r.reach("new")
			same(r, "reboots", r.reboots, 1)
		})
	}
}

func TestAConfigThatLetsNoPodStartIsRolledBack(t *testing.T) {
	for waited, text := range map[time.Duration]string{timeout * 4 / 5: "new", 2 * timeout: ""} {
		r := started(newRig(t))
		r.config("new", files("/etc/new=new"))
		r.untilReboot("new")
		r.step()
		r.reboots++
		r.boot()
		for end := r.now.Add(waited); !r.now.After(end); r.now = r.now.Add(timeout / 5) {
			r.stepGuard()
		}
		same(r, "the file", r.read("/etc/new"), text)
		if text == "" {
			r.failsWith("new", degraded, "the agent's Pod has not come back")
		} else {
			r.reach("new")
		}
	}
}

func TestAnUpdateThatIsHalfCommittedIsNotRolledBack(t *testing.T) {
	r := started(newRig(t))
	r.config("new", units(enabledUnit("app.service", "[Unit]\nRequires=shipped.service"+install)))
	r.trace = func(_, _ string) {
		if strings.Contains(r.read(content.CurrentConfigPath), `"name":"new"`) && r.reboots == 1 {
			r.must(os.Remove(r.root + "/usr/lib/systemd/system/shipped.service")) // So a second trial would fail.
			r.write("/run/reboot-requested", "a power cut")
			panic(killed{})
		}
	}
	r.reach("new")
	same(r, "the states", r.states, []string{working, v1alpha1.StateDone})
	same(r, "reboots", r.reboots, 2)
}
