package machine

import (
	"cmp"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/write"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// maxProgressWait is how long progress waits for its turn at most. In a burst, much of it is overtaken and never written.
const maxProgressWait = 30 * time.Second

// progressConditions are those that change in the ordinary course of a create or a deletion.
var progressConditions = []machinev1.ConditionType{
	machinev1.MachineDrainable, machinev1.MachineTerminable, v1alpha1.ConditionInstanceReconciled, machinev1.InstanceExistsCondition,
	v1alpha1.ConditionInstanceProvisioned, machinev1.MachineDrained, v1alpha1.ConditionInstanceDeleted,
}

// isOnlyProgress reports whether a new status has no obstacle, nor the end of one, and nothing that a later step goes by.
func isOnlyProgress(before, after machinev1.MachineStatus) bool {
	if phase := ptr.Deref(after.Phase, ""); phase != machinev1.PhaseProvisioning && phase != machinev1.PhaseDeleting {
		return false
	}
	// A hook that was there all along holds a deletion only now, and its owner may wait to see that.
	if *after.Phase == machinev1.PhaseDeleting && model.WaitingOn(after).Reason == machinev1.MachineHookPresent {
		return false
	}
	// The stored phase is what refuses a new hook, so it must not lag behind an actuator that is at work.
	if !write.Same(before.Phase, after.Phase) && condition.Get(after.Conditions, v1alpha1.ConditionInstanceDeleted).Type != "" {
		return false
	}
	for _, c := range slices.Concat(before.Conditions, after.Conditions) {
		was, is := condition.Get(before.Conditions, c.Type), condition.Get(after.Conditions, c.Type)
		advances := slices.Contains(progressConditions, c.Type) && was.Status != corev1.ConditionTrue && isOrdinary(was) && isOrdinary(is)
		if was != is && !advances {
			return false
		}
	}
	before.Phase, before.Conditions, before.LastOperation, before.LastUpdated = after.Phase, after.Conditions, after.LastOperation, after.LastUpdated
	return write.Same(&before, &after)
}

// isOrdinary leaves out a drain that is under way, as its passes are too slow to hold a turn.
func isOrdinary(c machinev1.Condition) bool {
	switch c.Reason {
	case "", v1alpha1.ReasonQueued, v1alpha1.ReasonInProgress, v1alpha1.ReasonDrainSkipped, machinev1.InstanceNotCreatedReason:
		return c.Status != corev1.ConditionUnknown
	}
	return false
}

// isUntouched also goes by what waits to be stored.
func (p *pass) isUntouched() bool { return model.IsUntouched(p.machine) && !p.memory.existsUnstored }

// awaitTurn reports whether the Machine's progress is to be written by a later pass.
func (p *pass) awaitTurn() bool {
	p.memory.progressSince = cmp.Or(p.memory.progressSince, p.facts.now)
	left := maxProgressWait - p.facts.now.Sub(p.memory.progressSince)
	if p.waitsInLine = left > 0 && !p.turns.join(p.key()); p.waitsInLine {
		p.again.In(left)
	}
	return p.waitsInLine
}
