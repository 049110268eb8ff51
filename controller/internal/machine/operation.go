package machine

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// maxDescription keeps a printer column readable; conditions have the whole text.
const maxDescription = 200

// The conditions that a Machine waits for, in the order that it does.
var (
	creationSteps = []machinev1.ConditionType{
		v1alpha1.ConditionInstanceReconciled, v1alpha1.ConditionInstanceProvisioned, machinev1.InstanceExistsCondition,
		v1alpha1.ConditionPowerCycled, v1alpha1.ConditionNodeLinked,
	}
	deletionSteps = []machinev1.ConditionType{
		machinev1.MachineDrainable, machinev1.MachineDrained, machinev1.MachineTerminable, v1alpha1.ConditionInstanceDeleted,
	}
)

// deriveOperation sums a status up in one line: the first thing that it waits for.
func deriveOperation(s machinev1.MachineStatus, f facts) *machinev1.LastOperation {
	kind, steps := "Create", creationSteps
	if *s.Phase == machinev1.PhaseDeleting {
		kind, steps = "Delete", deletionSteps
	}
	state, description := "Processing", ""
	switch waiting := firstFalse(s.Conditions, steps); {
	case *s.Phase == machinev1.PhaseFailed:
		state, description = "Failed", ptr.Deref(s.ErrorMessage, "")
	case waiting.Severity == machinev1.ConditionSeverityWarning:
		state, description = "Blocked", waiting.Message
	case waiting.Type != "":
		description = waiting.Message
	case *s.Phase != machinev1.PhaseRunning:
	case f.answer.instance == nil && s.LastOperation != nil && ptr.Deref(s.LastOperation.State, "") == "Successful":
		return s.LastOperation // No news of its power.
	case f.answer.instance.GetPower() == actuatorv1.Power_POWER_OFF:
		state, description = "Successful", "the instance is powered off"
	default:
		state = "Successful"
	}

	op := &machinev1.LastOperation{Type: &kind, State: &state, Description: new(condition.Clip(description, maxDescription))}
	if s.LastOperation != nil {
		op.LastUpdated = s.LastOperation.LastUpdated
	}
	if !same(op, s.LastOperation) {
		op.LastUpdated = new(metav1.NewTime(f.now).Rfc3339Copy())
	}
	return op
}

func firstFalse(conditions []machinev1.Condition, steps []machinev1.ConditionType) machinev1.Condition {
	for _, t := range steps {
		if c := condition.Get(conditions, t); c.Status == corev1.ConditionFalse {
			return c
		}
	}
	return machinev1.Condition{}
}
