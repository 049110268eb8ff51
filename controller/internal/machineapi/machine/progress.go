package machine

import (
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/write"
)

// In a burst, writes that only tell of progress would slow the very work that they tell of. So a namespace
// has this many at once, and then this many a second. What waits is often overtaken, and never written.
const (
	progressBurst, progressRate = 20, 10
	maxProgressWait             = 30 * time.Second
)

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

func isOrdinary(c machinev1.Condition) bool {
	switch c.Reason {
	case "", v1alpha1.ReasonQueued, v1alpha1.ReasonInProgress, v1alpha1.ReasonDraining, v1alpha1.ReasonDrainSkipped, machinev1.InstanceNotCreatedReason:
		return c.Status != corev1.ConditionUnknown
	}
	return false
}

// progressWait is how much longer the Machine's progress waits for its turn to be written.
func (p *pass) progressWait() time.Duration {
	if now := p.facts.now; p.memory.progressAt.IsZero() {
		turns, _ := p.progressTurns.LoadOrStore(p.machine.Namespace, rate.NewLimiter(progressRate, progressBurst))
		turn := turns.(*rate.Limiter).ReserveN(now, 1)
		wait := turn.DelayFrom(now)
		if wait > maxProgressWait {
			turn.CancelAt(now) // Or the line would outlast the burst.
		}
		p.memory.progressAt = now.Add(min(wait, maxProgressWait))
	}
	return p.memory.progressAt.Sub(p.facts.now)
}
