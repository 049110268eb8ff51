package e2e

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

// impatientFleet has two hosts, whose agents soon give up on a config.
func (w *world) impatientFleet() *fleet {
	f := w.fleet("p", 0)
	for i := range 2 {
		f.hosts = append(f.hosts, w.boot(sandbox.NodeOptions{
			Name: fmt.Sprint(f.pool.Name, "-", i), Labels: sandbox.RoleLabels(f.pool.Name), System: sandbox.Debian, ConfirmTimeout: 3 * time.Second,
		}))
	}
	f.arrives("base")
	return f
}

func TestConfigThatBreaksANodeIsRolledBackAndGoesNoFurther(t *testing.T) {
	t.Parallel()
	const deadKubelet = `"systemd":{"units":[{"name":"kubelet.service","dropins":[{"name":"a.conf","contents":"[Service]\nExecStart=/bin/false"}]}]}`
	for name, c := range map[string]struct {
		members, restart, reason string
		reboots                  int
	}{
		"dead kubelet":    {deadKubelet, "", "unit kubelet.service keeps failing", 2},
		"dead at restart": {deadKubelet, "kubelet", "unit kubelet.service keeps failing", 0},
		"lost kubelet":    {agentFiles("", "/etc/kubernetes/kubelet.conf"), "", "kubelet.service has not reported since the reboot", 2},
		"failed unit": {`"systemd":{"units":[{"name":"app.service","enabled":true,"contents":"[Service]\nExecStart=/bin/false\n[Install]\nWantedBy=multi-user.target"}]}`,
			"", "unit app.service has failed", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := shared(t).impatientFleet()
			mostDown := f.mostDown()
			mc := f.config("bad", ignitionOf(c.members), func(mc *mcfgv1.MachineConfig) {
				if c.restart != "" {
					mc.Annotations = map[string]string{v1alpha1.RestartUnitsAnnotation: c.restart}
				}
			})
			await(f.world, f.pool, poolSays(mcfgv1.MachineConfigPoolNodeDegraded, v1alpha1.ReasonNodeFailed, c.reason),
				poolSays(poolUpdated, v1alpha1.ReasonNodeFailed, "halted by "+f.hosts[0].Name))
			f.delete(mc)
			f.arrives("base")
			f.must(errors.Join(equal("reboots", f.hosts[0].Reboots(), c.reboots), equal("reboots of the next node", f.hosts[1].Reboots(), 0),
				equal("the most Nodes down", mostDown(), 1), lacksFile(f.hosts[0], "/usr/local/bin/millwright-guard"),
				lacksFile(f.hosts[0], "/etc/systemd/system/kubelet.service.d"), lacksFile(f.hosts[0], "/etc/systemd/system/app.service")))
		})
	}
}

func TestReadyFromBeforeTheRebootDoesNotCount(t *testing.T) {
	f := shared(t).fleet("p", 2)
	release := f.hosts[0].MuteKubelet()
	f.config("new", sandbox.OneFile("/etc/new", "new", 0o644))
	f.eventually(func() error {
		log, err := os.ReadFile(f.Dir + "/millwright-agent-" + f.hosts[0].Name + ".log")
		return errors.Join(err, contains(string(log), "has not reported since the reboot"))
	})
	n := f.object(0)
	f.must(errors.Join(schedulable(false)(n), equal("Ready", n.Status.Conditions[0].Status, corev1.ConditionTrue),
		equal("the state", n.Annotations[v1alpha1.ConfigStateAnnotation], v1alpha1.StateWorking), lacksFile(f.hosts[1], "/etc/new")))
	release()
	f.arrives("base", "new")
}

func TestUnitThatNoHostHasIsAWarningAndTheRolloutGoesOn(t *testing.T) {
	f := shared(t).fleet("p", 2)
	f.config("absent", ignitionOf(`"systemd":{"units":[{"name":"absent.service","enabled":true}]}`))
	f.arrives("absent", "base")
	await(f.world, f.pool, poolSays(mcfgv1.MachineConfigPoolNodeDegraded, v1alpha1.ReasonAsExpected, f.hosts[1].Name+": unit absent.service"))
}
