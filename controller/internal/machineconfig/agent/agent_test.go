package agent

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
)

const (
	degraded = v1alpha1.StateDegraded
	working  = v1alpha1.StateWorking
)

func TestAFailedWriteIsRetriedWithBackOff(t *testing.T) {
	r, _ := midway(t)
	chpasswd := r.read("/usr/bin/chpasswd")
	r.write("/usr/bin/chpasswd", "#!/bin/sh\nexit 1\n")
	r.config("bad", files("/etc/changed=new")+`,"passwd":{"users":[{"name":"core","passwordHash":"new"}]}`)
	want := r.disk()
	r.states = nil
	r.failsWith("bad", degraded, "chpasswd --encrypted: exit status 1")
	report := r.report
	same(r, "the drain", report.Drain, "drain-bad")
	for _, seconds := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
		wait := time.Duration(seconds) * time.Second
		same(r, "the wait", r.step(), wait)
		r.now = r.now.Add(wait)
		r.run()
		same(r, "the report", r.report, report)
		same(r, "the disk", r.disk(), want)
	}
	r.restart()
	r.run()
	same(r, "the states", r.states, []string{working, degraded})
	r.write("/usr/bin/chpasswd", chpasswd)
	r.now = r.now.Add(time.Minute)
	r.reach("bad")
}

func TestAFailedRestartIsRolledBack(t *testing.T) {
	r := newRig(t)
	const dropin = content.UnitDir + "/shipped.service.d/a.conf"
	r.config("none", files())
	r.config("bad", files(dropin+"=%5BService%5D%0AType%3Dnotify%0AExecStart%3D%2Fbin%2Ffalse")).Annotations = map[string]string{v1alpha1.RestartsAnnotation: `{"` + dropin + `":["shipped.service"]}`}
	r.reach("none")
	want := r.disk()
	r.failsWith("bad", degraded, "Job for shipped.service failed")
	same(r, "the disk", r.disk(), want)
	same(r, "restarts", strings.Count(r.read("/var/log/calls"), "restart -- shipped.service"), 2)
	r.reach("none")
	same(r, "drains", r.report.Drain, "")
}

// untilReboot stops where the agent has written a config, and is about to reboot.
func (r *rig) untilReboot(name string) {
	r.report.Desired = name
	for range 10 {
		r.step()
		if r.report.AppliedDrain = r.report.Drain; r.report.Action == v1alpha1.ActionRebooting {
			return
		}
	}
	r.Fatalf("no reboot: %+v", r.report)
}

func TestAFailedCheckAfterTheRebootIsNoRebootLoop(t *testing.T) {
	r, _ := midway(t)
	want := r.disk()
	r.untilReboot("new")
	r.write("/etc/changed", "by a boot script")
	r.failsWith("new", degraded, "/etc/changed has other contents")
	r.now = r.now.Add(time.Hour)
	r.failsWith("new", degraded, "after the reboot")
	same(r, "reboots", r.reboots, 2)
	r.reach("old")
	same(r, "the disk", r.disk(), want)
	same(r, "reboots", r.reboots, 3)
}

func TestARebootIsAskedForAgain(t *testing.T) {
	r, _ := midway(t)
	r.untilReboot("new")
	r.write("/var/log/calls", "")
	r.step()
	r.now = r.now.Add(r.step())
	same(r, "calls", r.read("/var/log/calls"), "systemctl reboot\n")
	r.step()
	same(r, "calls", r.read("/var/log/calls"), "systemctl reboot\nsystemctl reboot\n")
}

func TestThePoolChangesItsMind(t *testing.T) {
	r, _ := midway(t)
	want := r.disk()
	r.report.Desired = "new"
	r.step()
	r.report.AppliedDrain, r.blocked = r.report.Drain, true
	for _, name := range []string{"old", "new"} { // The echo of the first drain-new is now stale.
		r.report.Desired = name
		r.run()
		same(r, "the state", r.report.State, working)
		same(r, "the disk", r.disk(), want)
	}
	r.blocked = false
	r.reach("old")
	same(r, "reboots", r.reboots, 1)

	r.states = nil
	r.untilReboot("new")
	delete(r.configs, "new")
	r.reach("old")
	same(r, "the states", r.states, []string{working, v1alpha1.StateDone})
	same(r, "the disk", r.disk(), want)
}

func TestDriftBlocksAnUpdateUnlessItIsTheUpdate(t *testing.T) {
	r, _ := midway(t)
	r.write("/etc/changed", "edited")
	r.failsWith("new", degraded, "/etc/changed has other contents")
	r.write("/etc/changed", "new")
	r.write("/proc/cmdline", "quiet")
	r.failsWith("old", degraded, "/etc/changed has other contents; /proc/cmdline lacks a=1")
	r.reach("new")
}

func TestAnIrreconcilableConfigTouchesNothing(t *testing.T) {
	r, _ := midway(t)
	r.config("groups", `"passwd":{"groups":[{"name":"g"}]}`)
	r.failsWith("groups", v1alpha1.StateUnreconcilable, "passwd.groups")
	same(r, "the drain", r.report.Drain, "uncordon-old")
	r.reach("old")
}

func TestFirstBoot(t *testing.T) {
	for argument, reboots := range map[string]int{"quiet": 0, "missing": 1} {
		r := newRig(t)
		born, err := json.Marshal(r.config("born", files("/etc/born=born"), argument))
		r.must(err)
		delete(r.configs, "born")
		r.write("/etc/born", "born")
		r.write(content.CurrentConfigPath, string(born))
		r.write(content.NodeAnnotationsPath, `{"`+v1alpha1.FirstConfigAnnotation+`":"born"}`)
		r.report.Desired = "overwritten"
		r.run()
		same(r, "the report", []string{r.report.State, r.report.Current, r.report.Desired, r.report.First}, []string{v1alpha1.StateDone, "born", "born", "born"})
		same(r, "reboots", r.reboots, reboots)

		r.config("next", files())
		r.reach("next")
		same(r, "the first boot's file", r.agent.Host.Exists("/etc/born"), false)
		r.report = Report{} // The Node is made anew.
		r.run()
		same(r, "the report", r.report, Report{Desired: "next", Current: "next", First: "born", State: v1alpha1.StateDone})
	}
}

func TestTheAPIStandsInForAMissingCurrentConfig(t *testing.T) {
	r, _ := midway(t)
	r.must(os.Remove(r.root + content.CurrentConfigPath))
	r.restart()
	r.reach("none")
	same(r, "the dropped file", r.agent.Host.Exists("/etc/dropped"), false)
}

func TestAJournalFromALaterReleaseIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.write(journalPath, `{"version":2}`)
	r.failsWith("", degraded, "has version 2")
	same(r, "the journal", r.read(journalPath), `{"version":2}`)
}
