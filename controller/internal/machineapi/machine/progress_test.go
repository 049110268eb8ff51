package machine

import (
	"slices"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestWhatIsOnlyProgress(t *testing.T) {
	status := func(phase string, conditions ...machinev1.Condition) machinev1.MachineStatus {
		return machinev1.MachineStatus{Phase: &phase, Conditions: conditions}
	}
	const provisioning, deleting = machinev1.PhaseProvisioning, machinev1.PhaseDeleting
	queued := condition.Pending(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonQueued, "queued")
	cloning := condition.Pending(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonInProgress, "cloning")
	full := condition.Blocked(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonInsufficientCapacity, "no room")
	exists := condition.True(machinev1.InstanceExistsCondition)
	draining := condition.Pending(machinev1.MachineDrained, v1alpha1.ReasonDraining, "pods")
	drained := condition.True(machinev1.MachineDrained)
	destroying := condition.Pending(v1alpha1.ConditionInstanceDeleted, v1alpha1.ReasonInProgress, "destroying")
	hooked := condition.Blocked(machinev1.MachineTerminable, machinev1.MachineHookPresent, "")
	noted := status(provisioning, cloning)
	noted.ProviderStatus = &runtime.RawExtension{Raw: []byte(`{"task":1}`)}

	for name, c := range map[string]struct {
		before, after machinev1.MachineStatus
		want          bool
	}{
		"the first status":                  {machinev1.MachineStatus{}, status(provisioning, queued), true},
		"a new stage":                       {status(provisioning, queued), status(provisioning, cloning, exists), true},
		"a drain is under way":              {status(deleting, exists), status(deleting, exists, draining), false},
		"a deletion waits for its actuator": {status(machinev1.PhaseRunning, exists), status(deleting, exists, drained), true},
		"it is too late for a hook":         {status(machinev1.PhaseRunning, exists), status(deleting, exists, drained, destroying), false},
		"a deletion goes on":                {status(deleting, exists, drained), status(deleting, exists, drained, destroying), true},
		"a blocker":                         {status(provisioning, queued), status(provisioning, full), false},
		"the end of a blocker":              {status(provisioning, full), status(provisioning, cloning), false},
		"the actuator's own record":         {status(provisioning, cloning), noted, false},
		"whose it is":                       {status(provisioning), status(provisioning, condition.True(v1alpha1.ConditionInstanceOwned)), false},
		"a pause":                           {status(provisioning), status(provisioning, condition.Pending(v1alpha1.ConditionActive, v1alpha1.ReasonPaused, "")), false},
		"a hook":                            {status(deleting), status(deleting, condition.Blocked(machinev1.MachineDrainable, machinev1.MachineHookPresent, "")), false},
		"a deletion reaches a hook":         {status(machinev1.PhaseRunning, hooked), status(deleting, drained, hooked), false},
		"a hook for later":                  {status(provisioning, queued, hooked), status(provisioning, cloning, hooked), true},
		"a step back":                       {status(provisioning, exists), status(provisioning, condition.Blocked(exists.Type, machinev1.InstanceNotCreatedReason, "")), false},
		"a drain that was given up":         {status(deleting), status(deleting, drainOver(v1alpha1.ReasonDrainTimedOut, "")), false},
		"provisioned":                       {status(provisioning), status(machinev1.PhaseProvisioned), false},
		"failed":                            {status(provisioning), status(machinev1.PhaseFailed), false},
	} {
		if got := isOnlyProgress(c.before, c.after); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// useUpTurns gives the turn of the rig's namespace to a write that never ends.
func (r *rig) useUpTurns() {
	r.reconciler.turns.join(types.NamespacedName{Namespace: "ns", Name: "stuck"})
}

func (r *rig) beingCloned(name string, edits ...func(*machinev1.Machine)) *machinev1.Machine {
	m := r.machine(name, edits...)
	r.cloud(func() {
		r.instances[name] = &actuatorv1.Instance{State: instance.Provisioning, Owner: &actuatorv1.Owner{Installation: "ours", Uid: string(m.UID)}}
	})
	return m
}

func TestTurnsGoInOrderWithinANamespace(t *testing.T) {
	var woken []string
	line := newTurns(func(key types.NamespacedName) { woken = append(woken, key.Name) })
	key := func(name string) types.NamespacedName { return types.NamespacedName{Namespace: "ns", Name: name} }
	got := []bool{line.join(key("a")), line.join(key("b")), line.join(key("c")), line.join(key("d")), line.join(types.NamespacedName{Name: "a"})}
	line.leave(key("never there"))
	line.leave(key("b"))
	line.leave(key("a"))
	got = append(got, line.join(key("d")), line.join(key("c")))
	line.leave(key("c"))
	line.leave(key("d"))
	if !slices.Equal(got, []bool{true, false, false, false, true, false, true}) || !slices.Equal(woken, []string{"c", "d"}) || line.lines["ns"] != nil {
		t.Errorf("the answers were %v, and %q were woken", got, woken)
	}
}

func TestNoMachineKeepsItsTurn(t *testing.T) {
	inRig(t, func(r *rig) {
		r.useUpTurns()
		gone, refused := r.beingCloned("gone"), r.beingCloned("refused")
		r.settle()
		r.edit(gone, func(m *machinev1.Machine) { m.Finalizers = nil })
		r.must(r.api.Delete(r.Context(), gone))
		r.reconciler.turns.leave(types.NamespacedName{Namespace: "ns", Name: "stuck"})
		r.statusRefusal = apierrors.NewConflict(machinev1.Resource("machines"), refused.Name, nil)
		for _, m := range []*machinev1.Machine{gone, refused} {
			_, err := r.reconciler.Reconcile(r.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(m)})
			r.must(err)
		}
		r.expect(len(r.reconciler.turns.places) == 0, "these are in line: %v", r.reconciler.turns.places)
	})
}

func TestOnlyProgressWaitsForItsTurn(t *testing.T) {
	inRig(t, func(r *rig) {
		r.useUpTurns()
		slow, quick := r.beingCloned("slow"), r.machine("quick")
		elsewhere := r.beingCloned("elsewhere", func(m *machinev1.Machine) { m.Namespace = "other" })
		r.settle()
		r.expectPhase(slow, "")
		r.expect(!r.reconciler.observedSinceStart(slow), "a health check may judge a status that is yet to be stored")
		r.expectPhase(quick, machinev1.PhaseProvisioned)
		r.expectPhase(elsewhere, machinev1.PhaseProvisioning)
		r.run(maxProgressWait)
		r.expectPhase(slow, machinev1.PhaseProvisioning)
		r.expect(r.reconciler.observedSinceStart(slow), "a health check may not judge a status that is stored")
	})
}

func TestProgressThatWaitsIsNotForgotten(t *testing.T) {
	inRig(t, func(r *rig) {
		r.useUpTurns()
		m := r.beingCloned("m")
		r.settle()
		r.expectPhase(m, "")
		r.cloud(func() { r.createRefusal = status.Error(codes.Unavailable, "no power") })
		r.settle()
		r.expectPhase(m, machinev1.PhaseProvisioning)
		r.expectCondition(m, machinev1.InstanceExistsCondition, yes, "")
	})
}

func TestAnInstanceThatIsYetToShowIsDeletedWithoutItsPlacement(t *testing.T) {
	inRig(t, func(r *rig) {
		r.useUpTurns()
		m := r.beingCloned("m", annotated(v1alpha1.TemplateAnnotation, "digest"))
		r.settle()
		r.takeChanges()
		r.edit(m, func(m *machinev1.Machine) { delete(m.Annotations, v1alpha1.PlacementAnnotation) })
		r.must(r.api.Delete(r.Context(), m))
		r.run(3 * settleTime)
		r.expectChanges("Delete m")
	})
}
