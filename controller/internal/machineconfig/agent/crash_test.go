package agent

import (
	"os"
	"strings"
	"testing"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

// midway returns a rig that has config "old", and the disk as it was shipped.
func midway(t *testing.T) (*rig, map[string]string) {
	r := newRig(t)
	r.write("/etc/shipped", "shipped")
	r.write("/etc/taken", "shipped")
	r.must(os.Chmod(r.root+"/etc/taken", 0o600))
	r.must(os.Symlink("shipped", r.root+"/etc/link"))
	shipped := r.disk()
	r.config("none", files())
	r.config("old", files("/etc/changed=old", "/etc/dropped=old", "/etc/shipped=old"), "a=1")
	r.config("new", files("/etc/changed=new", "/etc/dropped/below=new", "/etc/link=new", "/etc/taken=new")+`,
		"systemd":{"units":[{"name":"new.service","enabled":true,"contents":"[Install]\nWantedBy=multi-user.target"}]},
		"passwd":{"users":[{"name":"core","passwordHash":"new"}]}`, "a=2", "quiet")
	r.reach("old")
	return r, shipped
}

// atEveryStep runs a scene once for each change that it makes, killing the agent just before that change.
func atEveryStep(t *testing.T, scene func(r *rig, shipped map[string]string, arm, disarm func())) {
	for n, reached := 0, true; reached; n++ {
		r, shipped := midway(t)
		steps := 0
		reached = false
		scene(r, shipped, func() {
			r.trace = func(action, subject string) {
				if strings.Contains(subject, " is-enabled ") || strings.Contains(subject, " show ") || strings.Contains(subject, " --info=") || action == "write" {
					return // The disk is the same at the next step.
				}
				if steps++; steps == n+1 {
					reached = true
					t.Cleanup(func() {
						if t.Failed() && reached {
							t.Logf("step %d: %s %s", n, action, subject)
						}
					})
					if text := r.read("/etc/changed"); text != "old" && text != "new" {
						t.Errorf("/etc/changed holds %q", text)
					}
					panic(killed{})
				}
			}
		}, func() { r.trace = func(_, _ string) {} })
		if !reached && n < 15 {
			t.Fatalf("there were only %d steps", n)
		}
	}
}

func TestAnUpdateSurvivesAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	clean, _ := midway(t)
	clean.reach("new")
	same(clean, "the command line", clean.read("/proc/cmdline"), "quiet a=2 quiet\n")
	want := clean.disk()
	atEveryStep(t, func(r *rig, shipped map[string]string, arm, disarm func()) {
		r.states = nil
		arm()
		r.reach("new")
		disarm()
		same(r, "the disk", r.disk(), want)
		same(r, "the states", r.states, []string{v1alpha1.StateWorking, v1alpha1.StateDone})
		same(r, "reboots", r.reboots, 2)
		r.reach("none")
		same(r, "the originals", r.disk(), shipped)
	})
}

func TestARollBackSurvivesAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	atEveryStep(t, func(r *rig, _ map[string]string, arm, _ func()) {
		// The last write of all fails.
		r.write("/usr/bin/grubby", strings.Replace(r.read("/usr/bin/grubby"), "\n", "\ncase $* in *a=2*) exit 7; esac\n", 1))
		want := r.disk()
		arm()
		r.failsWith("new", v1alpha1.StateDegraded, "exit status 7")
		same(r, "the disk", r.disk(), want)
		r.reach("old")
		same(r, "reboots", r.reboots, 1)
	})
}
