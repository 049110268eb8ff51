package e2e

import (
	"errors"
	"fmt"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/metal3"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

// strip deletes a Machine as an impatient person does, and leaves its instance behind.
func (w *world) strip(m *machinev1.Machine) {
	w.Helper()
	change(w, m, func() { m.Spec.LifecycleHooks.PreDrain = []machinev1.LifecycleHook{{Name: "Stuck", Owner: "someone"}} })
	w.delete(m)
	change(w, m, func() { m.Finalizers = nil })
	w.gone(m)
}

func (w *world) leaks(actuator string, machines ...*machinev1.Machine) {
	w.Helper()
	var want []string
	for _, m := range machines {
		want = append(want, m.Namespace+"/"+m.Name, *m.Spec.ProviderID)
	}
	await(w, &v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: actuator}}, func(a *v1alpha1.Actuator) error {
		var got []string
		for _, leak := range a.Status.Leaks {
			got = append(got, leak.Machine, leak.ProviderID)
		}
		return errors.Join(equal(actuator+"'s leaks", fmt.Sprint(got), fmt.Sprint(want)), equal("leakCount", int(a.Status.LeakCount), len(machines)),
			expect(len(a.Status.Scopes) > 0, "no scope has been listed"))
	})
}

func TestStrippedMachineIsReportedAsALeak(t *testing.T) {
	w := private(t)
	w.rack(metal3.Host{Name: "host"})
	stripped := map[string]*machinev1.Machine{}
	for name, spec := range map[string]any{"vsphere": w.VCenter.ProviderSpec(), "aws": w.aws().Spec(), "azure": w.azure().Spec(), "baremetal": metal3.ProviderSpec(), "libvirt": w.libvirt().Spec()} {
		stripped[name] = w.machine(name, spec)
	}
	w.all(5, inPhase(running))
	for name, m := range stripped {
		w.leaks(name)
		w.strip(m)
	}
	for name, m := range stripped {
		w.leaks(name, m)
	}
	w.must(holdsVMs(w.VCenter, 1))
	vm := stripped["vsphere"]
	w.pluginSays("status", 1, "leak/"+w.ns+"/"+vm.Name, *vm.Spec.ProviderID)
	w.must(contains(w.follow(w.why("actuator/vsphere", "Warning", "InstancesLeaked", vm.Name), "leaks"), *vm.Spec.ProviderID))

	// A restore from backup gives a Machine a new UID, and an instance can be deleted by hand.
	restored := stripped["aws"].DeepCopy()
	restored.ObjectMeta, restored.Spec.LifecycleHooks = metav1.ObjectMeta{Namespace: w.ns, Name: restored.Name, Labels: restored.Labels}, machinev1.LifecycleHooks{}
	create(w, restored)
	w.must(w.VCenter.DestroyVM(stripped["vsphere"].Name))
	controller := w.meter(w.Controller)
	w.leaks("aws")
	w.eventually(func() error {
		return controller.reports(`millwright_leaked_instances{actuator="vsphere"} 0`, `millwright_leaked_instances{actuator="azure"} 1`)
	})
}

func TestLeakIsFoundAfterARestartWithItsSetAtZero(t *testing.T) {
	w := private(t)
	w.relaunch("--installation-id", "another")
	foreign := w.machine("foreign", w.VCenter.ProviderSpec())
	await(w, foreign, inPhase(running))
	w.strip(foreign)
	w.leaks("vsphere", foreign)

	w.relaunch()
	set := create(w, sandbox.MachineSet(w.ns, w.name("set"), 2, w.VCenter.ProviderSpec()))
	machines := w.all(2, inPhase(running))
	w.leaks("vsphere")
	w.Controller.Kill()
	w.strip(&machines[0])
	w.must(w.Scale(w.Context(), set, 0))
	// With no record of the scope, only the set's template leads there.
	a := &v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: "vsphere"}}
	w.must(refresh(w, a))
	a.Status.Scopes = nil
	w.must(errors.Join(w.Client.Status().Update(w.Context(), a), w.Controller.Start()))
	w.all(0)
	w.leaks("vsphere", &machines[0])
	w.must(holdsVMs(w.VCenter, 2))
}
