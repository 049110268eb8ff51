package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/host"
)

// rig is an Agent on a temporary root with the sandbox's tools, and plays its pool and its power switch.
type rig struct {
	*testing.T

	root    string
	agent   *Agent
	guard   *Guard
	kubelet KubeletReport
	report  Report
	states  []string
	configs map[string]*mcfgv1.MachineConfig
	now     time.Time
	reboots int
	// blocked keeps drains and uncordons from being carried out.
	blocked bool
	// noPod is set from a boot until its kubelet runs. muted keeps the kubelet's reports from arriving, and away is the API server.
	noPod, muted, away bool
	// trace, if it panics with killed, ends the agent as SIGKILL would.
	trace func(action, subject string)
}

type killed struct{}

const (
	timeout = 10 * time.Minute
	settle  = 10 * time.Second
	service = "[Service]\nRestart=always\n[Install]\nWantedBy=multi-user.target\n"
)

// newRig has grubby, rpm and a user core.
func newRig(t *testing.T) *rig {
	r := bareRig(t, "grubby", "rpm")
	r.write("/etc/passwd", fmt.Sprintf("core:x:%d:%d::/home/core:\n", os.Getuid(), os.Getgid()))
	r.write("/etc/group", fmt.Sprintf("core:x:%d:\n", os.Getgid()))
	r.write("/etc/shadow", "core:!shipped:::::::\n")
	return r
}

// newDebian has update-grub, dpkg and no user core.
func newDebian(t *testing.T) *rig {
	r := bareRig(t, "update-grub", "dpkg-query")
	r.write("/etc/default/grub", "GRUB_CMDLINE_LINUX=quiet\n")
	r.tool("update-grub")
	r.boot()
	return r
}

func bareRig(t *testing.T, tools ...string) *rig {
	r := &rig{T: t, root: t.TempDir(), configs: map[string]*mcfgv1.MachineConfig{}, now: time.Unix(1, 0), trace: func(_, _ string) {}}
	for _, tool := range append(tools, "systemctl", "chpasswd", "useradd") {
		script, err := os.ReadFile("../../../../e2e/internal/sandbox/nodetools/" + tool)
		r.must(err)
		r.write("/usr/bin/"+tool, string(script))
		r.must(os.Chmod(r.root+"/usr/bin/"+tool, 0o755))
	}
	for _, name := range []string{"/etc/passwd", "/var/log/calls", "/var/lib/packages"} {
		r.write(name, "")
	}
	r.write("/boot/arguments", "quiet\n")
	r.write("/usr/lib/systemd/system/shipped.service", service)
	r.write("/usr/lib/systemd/system/kubelet.service", service)
	r.link("/etc/systemd/system/multi-user.target.wants/kubelet.service", "/usr/lib/systemd/system/kubelet.service")
	r.boot()
	return r
}

func (r *rig) tool(name string, args ...string) {
	r.Helper()
	if out, err := exec.CommandContext(r.Context(), r.root+"/usr/bin/"+name, args...).CombinedOutput(); err != nil {
		r.Fatalf("%s %q: %v: %s", name, args, err, out)
	}
}

func (r *rig) link(name, target string) {
	r.must(errors.Join(os.MkdirAll(filepath.Dir(r.root+name), 0o755), os.Symlink(target, r.root+name)))
}

func (r *rig) runs(unit string) bool { return strings.HasPrefix(r.read("/run/units/"+unit), "active ") }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name, text string) {
	r.must(errors.Join(os.MkdirAll(filepath.Dir(r.root+name), 0o755), os.WriteFile(r.root+name, []byte(text), 0o644)))
}

func (r *rig) read(name string) string {
	data, _ := os.ReadFile(r.root + name)
	return string(data)
}

func (r *rig) boot() {
	r.must(errors.Join(os.RemoveAll(r.root+"/run"), os.Mkdir(r.root+"/run", 0o755)))
	r.write("/proc/cmdline", r.read("/boot/arguments"))
	r.write("/proc/sys/kernel/random/boot_id", fmt.Sprint("boot-", r.reboots))
	r.tool("systemctl", "start", "default.target")
	r.noPod, r.guard = true, nil
	r.restart()
}

func (r *rig) restart() { r.agent = r.newAgent() }

func (r *rig) newAgent() *Agent {
	h, err := host.Open(r.root, false)
	r.must(err)
	r.Cleanup(func() { r.must(h.Close()) })
	h.Trace = func(action, subject string) { r.trace(action, subject) }
	h.Sync = func(*os.File) error { return nil } // It is slow, and a kill loses nothing without it.
	return &Agent{
		Options: Options{Node: "node", Timeout: timeout, Settle: settle, Program: r.root + "/usr/bin/chpasswd"},
		Host:    h, Watch: func(_, _ []string) {}, Now: func() time.Time { return r.now },
		Fetch: func(_ context.Context, name string) (*mcfgv1.MachineConfig, error) {
			if mc, ok := r.configs[name]; ok {
				return mc, nil
			}
			return nil, errors.New("not found")
		},
		Kubelet: func(context.Context) (KubeletReport, error) {
			if r.away {
				return KubeletReport{}, errors.New("connection refused")
			}
			if r.runs(kubeletUnit) && !r.muted {
				r.kubelet = KubeletReport{BootID: fmt.Sprint("boot-", r.reboots), Ready: true, Heartbeat: r.now}
			}
			return r.kubelet, nil
		},
	}
}

// config takes the members of an Ignition config's JSON.
func (r *rig) config(name, members string, arguments ...string) *mcfgv1.MachineConfig {
	mc := &mcfgv1.MachineConfig{Spec: mcfgv1.MachineConfigSpec{KernelArguments: arguments}}
	mc.Name, mc.Spec.Config.Raw = name, []byte(`{"ignition":{"version":"3.5.0"},`+members+`}`)
	r.configs[name] = mc
	return mc
}

// files takes path=text.
func files(entries ...string) string {
	var list []string
	for _, entry := range entries {
		name, text, _ := strings.Cut(entry, "=")
		list = append(list, fmt.Sprintf(`{"path":%q,"contents":{"source":"data:,%s"}}`, name, text))
	}
	return `"storage":{"files":[` + strings.Join(list, ",") + `]}`
}

func (r *rig) step() (wait time.Duration) {
	defer func() {
		if cause := recover(); cause == (killed{}) {
			r.restart()
		} else if cause != nil {
			panic(cause)
		}
	}()
	before := r.report
	if r.report, wait = r.agent.Step(r.Context(), before); r.report.State != before.State {
		r.states = append(r.states, r.report.State)
	}
	return wait
}

// stepGuard plays systemd for the guard, and reports whether that still runs.
func (r *rig) stepGuard() bool {
	if !r.runs(guardUnit) {
		return false
	}
	if r.guard == nil {
		r.guard = &Guard{Agent: *r.newAgent()}
		r.guard.Program, r.guard.Host.Trace = "", func(_, _ string) {}
	}
	done, err := r.guard.Step(r.Context())
	if r.must(err); done {
		r.guard = nil
		r.must(os.Remove(r.root + "/run/units/" + guardUnit))
	}
	return !done
}

// run goes on until the agent only waits for others, or for three timeouts.
func (r *rig) run() {
	r.Helper()
	r.runFor(3 * timeout)
}

func (r *rig) runFor(limit time.Duration) {
	r.Helper()
	end := r.now.Add(limit)
	for range 100 {
		wait := resync
		if r.noPod = r.noPod && (!r.runs(kubeletUnit) || r.away); !r.noPod {
			wait = r.step()
		}
		guarding := wait > atOnce && r.stepGuard()
		switch {
		case r.agent.Host.Exists("/run/reboot-requested"):
			r.reboots++
			r.boot()
		case r.report.Drain != r.report.AppliedDrain && !r.blocked:
			r.report.AppliedDrain = r.report.Drain
		case wait <= atOnce:
		case (guarding && r.noPod || wait == r.agent.poll()) && r.now.Before(end):
			r.now = r.now.Add(timeout / 5)
		default:
			return
		}
	}
	r.Fatalf("the agent does not come to rest: %+v", r.report)
}

func (r *rig) reach(name string) {
	r.Helper()
	r.report.Desired = name
	r.run()
	if s := r.report; s.State != v1alpha1.StateDone || s.Current != name || s.Reason+s.Action != "" || strings.HasPrefix(s.Drain, v1alpha1.DrainPrefix) {
		r.Fatalf("not done with %s: %+v", name, s)
	}
}

func (r *rig) failsWith(name, state, reason string) {
	r.Helper()
	r.report.Desired = name
	r.run()
	if s := r.report; s.State != state || !strings.Contains(s.Reason, reason) || strings.Contains(s.Reason, r.root) {
		r.Fatalf("not %s with %q: %+v", state, reason, s)
	}
}

// disk describes every file but the agent's own and those that change by themselves.
func (r *rig) disk() map[string]string {
	all := map[string]string{}
	r.must(filepath.WalkDir(r.root, func(full string, d fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(full, r.root); err == nil && !d.IsDir() {
			info, _ := d.Info()
			if target, _ := os.Readlink(full); target != "" {
				all[name] = "link " + target
			} else {
				all[name] = info.Mode().String() + " " + r.read(name)
			}
		}
		return err
	}))
	maps.DeleteFunc(all, func(name, _ string) bool {
		return strings.HasPrefix(name, content.StateDir) && !strings.HasSuffix(name, ".tmp") || name == "/var/log/calls" || strings.HasPrefix(name, "/run/") || strings.HasSuffix(name, "boot_id")
	})
	return all
}

func same[T any](r *rig, what string, got, want T) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
