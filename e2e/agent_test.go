package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

// loneAgent is a Node in no pool, so a test sets its desired config.
type loneAgent struct {
	*sandbox.Node

	w      *world
	object *corev1.Node
}

func newLoneAgent(w *world, o sandbox.NodeOptions) *loneAgent {
	o.Name = w.name("node")
	n, err := w.AddNode(w.Context(), o)
	w.must(err)
	w.Cleanup(n.Stop)
	a := &loneAgent{n, w, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: o.Name}}}
	a.reports(v1alpha1.StateDone, "")
	return a
}

// ignitionOf takes the members of an Ignition config's JSON.
func ignitionOf(members string) string { return `{"ignition":{"version":"3.5.0"},` + members + `}` }

func (a *loneAgent) desire(suffix, members, restarts string, arguments ...string) {
	mc := &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: a.w.name(suffix)}, Spec: mcfgv1.MachineConfigSpec{KernelArguments: arguments}}
	mc.Spec.Config.Raw = []byte(ignitionOf(members))
	if restarts != "" {
		mc.Annotations = map[string]string{v1alpha1.RestartsAnnotation: restarts}
	}
	create(a.w, mc)
	change(a.w, a.object, func() { a.object.Annotations[v1alpha1.DesiredConfigAnnotation] = mc.Name })
}

// reports waits for a state. Done means with the desired config, and uncordoned.
func (a *loneAgent) reports(state, reason string) {
	a.w.Helper()
	await(a.w, a.object, func(n *corev1.Node) error {
		at := n.Annotations
		settled := at[v1alpha1.CurrentConfigAnnotation] == at[v1alpha1.DesiredConfigAnnotation] && !n.Spec.Unschedulable
		return expect(at[v1alpha1.ConfigStateAnnotation] == state && strings.Contains(at[v1alpha1.ConfigReasonAnnotation], reason) &&
			(settled || state != v1alpha1.StateDone), "not %s with %q: %v", state, reason, at)
	})
}

func (a *loneAgent) done(reboots int) {
	a.w.Helper()
	a.reports(v1alpha1.StateDone, "")
	a.w.must(equal("reboots", a.Reboots(), reboots))
}

// shows gives a path's mode, and its text or target.
func (a *loneAgent) shows(name string) string {
	info, err := os.Lstat(a.Root + name)
	if err != nil {
		return "absent"
	}
	if target, err := os.Readlink(a.Root + name); err == nil {
		return "link " + target
	}
	data, _ := os.ReadFile(a.Root + name)
	return fmt.Sprintf("%o %s", info.Mode().Perm(), data)
}

func (a *loneAgent) has(paths map[string]string) {
	a.w.Helper()
	for name, want := range paths {
		a.w.must(equal(name, a.shows(name), want))
	}
}

func agentFiles(text string, paths ...string) string {
	var list []string
	for _, name := range paths {
		list = append(list, fmt.Sprintf(`{"path":%q,"contents":{"source":"data:,%s"}}`, name, text))
	}
	return `"storage":{"files":[` + strings.Join(list, ",") + `]}`
}

func TestAgentFinishesAfterSIGKILL(t *testing.T) {
	w := shared(t)
	a := newLoneAgent(w, sandbox.NodeOptions{})
	var paths []string
	for i := range 60 {
		paths = append(paths, fmt.Sprintf("/etc/many/%03d", i))
	}
	random := rand.New(rand.NewPCG(5, 5))
	old := "absent"
	for round := range 4 {
		text := strings.Repeat(fmt.Sprint(round), 1000)
		a.desire(fmt.Sprint("round", round), agentFiles(text, paths...), "")
		// Eventually is too slow to land among the writes.
		mark, deadline, tick := paths[random.IntN(len(paths))], time.Now().Add(patience), time.Tick(time.Millisecond)
		for a.shows(mark) != "644 "+text {
			w.must(expect((<-tick).Before(deadline), "%s is never written", mark))
		}
		a.KillAgent()
		for _, name := range paths {
			got := a.shows(name)
			w.must(expect(got == old || got == "644 "+text, "%s is neither old nor new: %q", name, got))
		}
		w.must(a.StartAgent())
		a.reports(v1alpha1.StateDone, "")
		old = "644 " + text
		for _, name := range paths {
			a.has(map[string]string{name: old})
		}
		w.must(expect(a.Reboots() > round, "round %d had no reboot", round))
		w.must(filepath.WalkDir(a.Root, func(name string, _ fs.DirEntry, err error) error {
			return errors.Join(err, expect(!strings.HasSuffix(name, ".tmp"), "%s is left over", name))
		}))
	}
	w.must(equal("Degraded reports", len(w.logLines(a.Name, `"state":"Degraded"`)), 0))
}

func TestAgentAppliesEverythingAndRestoresTheOriginals(t *testing.T) {
	w := shared(t)
	const units = "/etc/systemd/system/"
	a := newLoneAgent(w, sandbox.NodeOptions{Prepare: func(root string) error {
		return errors.Join(os.WriteFile(root+"/etc/motd", []byte("shipped"), 0o600), os.Symlink("/etc/motd", root+"/etc/issue"),
			os.MkdirAll(root+units+"multi-user.target.wants", 0o755),
			os.Symlink("/usr/lib/systemd/system/sshd.service", root+units+"multi-user.target.wants/sshd.service"))
	}})
	want := map[string]string{
		"/etc/motd":                    "644 ours",
		"/etc/issue":                   "644 ours",
		"/etc/new":                     "644 ours",
		units + "app.service":          "644 [Install]\nWantedBy=multi-user.target",
		units + "app.service.d":        "755 ",
		units + "app.service.d/a.conf": "644 [Service]",
		units + "chronyd.service":      "link /dev/null",
		units + "multi-user.target.wants/app.service":  "link " + units + "app.service",
		units + "multi-user.target.wants/sshd.service": "absent",
		"/home/core/.ssh/authorized_keys.d/ignition":   "600 ssh-ed25519 AAAA\n",
	}
	shipped := map[string]string{}
	for name := range want {
		shipped[name] = a.shows(name)
	}
	a.desire("all", agentFiles("ours", "/etc/motd", "/etc/issue", "/etc/new")+`,"systemd":{"units":[
		{"name":"app.service","enabled":true,"contents":"[Install]\nWantedBy=multi-user.target","dropins":[{"name":"a.conf","contents":"[Service]"}]},
		{"name":"chronyd.service","mask":true},{"name":"sshd.service","enabled":false}]},
		"passwd":{"users":[{"name":"core","passwordHash":"$6$sesame","sshAuthorizedKeys":["ssh-ed25519 AAAA"]}]}`, "")
	a.done(1)
	a.has(want)
	a.has(map[string]string{"/home/core/.ssh": "700 ", "/home/core/.ssh/authorized_keys.d": "700 ", "/etc/machine-config-daemon/orig": "700 "})
	w.must(contains(a.shows("/etc/shadow"), "core:$6$sesame:"))
	w.must(expect(!strings.Contains(fmt.Sprint(a.Calls(), w.Logs(1<<30)), "sesame"), "the password's hash is in a command or a log"))

	link := a.Root + units + "multi-user.target.wants/app.service"
	w.must(os.Remove(link))
	a.reports(v1alpha1.StateDegraded, "unit app.service is disabled")
	w.must(os.Symlink(units+"app.service", link))

	w.delete(&mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: w.name("all")}})
	a.desire("none", agentFiles(""), "")
	a.done(2)
	a.has(shipped)
	w.must(contains(a.shows("/etc/shadow"), "core:*:"))
}

func TestAgentSetsKernelArguments(t *testing.T) {
	t.Parallel()
	for tool, system := range map[string]sandbox.System{"grubby": sandbox.Fedora, "rpm-ostree": sandbox.CoreOS, "update-grub": sandbox.Debian} {
		t.Run(tool, func(t *testing.T) {
			a := newLoneAgent(shared(t), sandbox.NodeOptions{System: system, KernelArguments: []string{"console=tty0", "quiet"}})
			a.desire("one", agentFiles(""), "", "console=ttyS0 quiet", "size=1G", "pages=4", "size=2M", "pages=4")
			a.done(1)
			a.has(map[string]string{"/proc/cmdline": "644 ro console=tty0 quiet console=ttyS0 quiet size=1G pages=4 size=2M pages=4\n"})
			a.desire("two", agentFiles(""), "", "nosmt")
			a.done(2)
			a.has(map[string]string{"/proc/cmdline": "644 ro console=tty0 quiet nosmt\n"})
		})
	}
}

func TestAgentRestartsUnitsInPlaceOfAReboot(t *testing.T) {
	w := shared(t)
	a := newLoneAgent(w, sandbox.NodeOptions{})
	a.desire("one", agentFiles("one", "/etc/chrony.conf", "/etc/containers/policy.json")+`,"systemd":{"units":[{"name":"app.service","contents":"[Service]"}]}`,
		`{"/etc/chrony.conf":["chronyd.service"],"/etc/systemd/system/app.service":["app.service"]}`)
	a.done(0)
	a.desire("none", agentFiles(""), "")
	a.done(0)
	w.must(equal("the drain", a.object.Annotations[v1alpha1.DesiredDrainAnnotation], ""))
	calls := slices.DeleteFunc(a.Calls(), func(call string) bool {
		return strings.HasPrefix(call, "systemctl is-") || strings.HasPrefix(call, "systemctl show") || strings.Contains(call, "guard")
	})
	w.must(equal("the calls", strings.ReplaceAll(strings.Join(calls, ", "), "systemctl ", ""),
		"daemon-reload, restart -- app.service, restart -- chronyd.service, reload-or-restart -- crio.service, "+
			"daemon-reload, stop -- app.service, reset-failed -- app.service, restart -- chronyd.service, reload-or-restart -- crio.service"))
}

func TestAgentReportsDriftAndObeysForce(t *testing.T) {
	w := shared(t)
	a := newLoneAgent(w, sandbox.NodeOptions{})
	const name = "/etc/app/app.conf"
	a.desire("one", agentFiles("one", name), "")
	a.done(1)
	began := time.Now()
	w.must(os.Chmod(a.Root+name, 0o600))
	a.reports(v1alpha1.StateDegraded, name+" has mode -rw-------")
	w.must(os.Chmod(a.Root+name, 0o644))
	a.done(1)
	w.must(os.Rename(a.Root+"/etc/app", a.Root+"/etc/moved"))
	a.reports(v1alpha1.StateDegraded, name+" is missing")
	w.must(os.Rename(a.Root+"/etc/moved", a.Root+"/etc/app"))
	a.done(1)
	w.must(expect(time.Since(began) < time.Minute, "only the resync found the drift"))

	w.must(os.WriteFile(a.Root+name, []byte("edited"), 0o644))
	a.reports(v1alpha1.StateDegraded, name+" has other contents")
	a.has(map[string]string{name: "644 edited"})
	w.must(os.WriteFile(a.Root+"/run/machine-config-daemon-force", nil, 0o644))
	a.done(2)
	a.has(map[string]string{name: "644 one"})
}
