package model

import (
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
)

// DrainNotBegun begins the message of a Drained whose time does not count toward a timeout.
const DrainNotBegun = "yet to begin: "

// The conditions that a Machine waits for, in the order that it does.
var (
	creationSteps = []machinev1.ConditionType{
		v1alpha1.ConditionInstanceReconciled, v1alpha1.ConditionInstanceProvisioned, machinev1.InstanceExistsCondition,
		v1alpha1.ConditionInstanceOwned, v1alpha1.ConditionPowerCycled, v1alpha1.ConditionNodeLinked, machinev1.IPAddressClaimedCondition,
	}
	deletionSteps = []machinev1.ConditionType{
		v1alpha1.ConditionActive, machinev1.MachineDrainable, machinev1.MachineDrained, machinev1.MachineTerminable, v1alpha1.ConditionInstanceDeleted,
	}
)

// WaitingOn returns the first condition that a Machine waits for, or the zero Condition.
func WaitingOn(s machinev1.MachineStatus) machinev1.Condition {
	steps := creationSteps
	if s.Phase != nil && *s.Phase == machinev1.PhaseDeleting {
		steps = deletionSteps
	}
	for _, t := range steps {
		if c := condition.Get(s.Conditions, t); c.Status == corev1.ConditionFalse {
			return c
		}
	}
	return machinev1.Condition{}
}

// ProblemOf returns the condition that says what is wrong with a Machine's instance, unless the
// Machine waits for something that this cannot explain. Otherwise it returns the zero Condition.
func ProblemOf(s machinev1.MachineStatus) machinev1.Condition {
	if waiting := WaitingOn(s); waiting.Type != "" && (waiting.Type != v1alpha1.ConditionNodeLinked || waiting.Reason != v1alpha1.ReasonWaitingForNode) {
		return machinev1.Condition{}
	}
	return condition.Get(s.Conditions, v1alpha1.ConditionInstanceHealthy)
}

// RetryPace is the longest wait between tries at a blocker, unless the actuator asks for another.
func RetryPace(reason string) time.Duration {
	switch reason {
	case v1alpha1.ReasonInsufficientCapacity, v1alpha1.ReasonInvalidConfiguration, v1alpha1.ReasonUnknownError:
		return 30 * time.Second
	}
	return 10 * time.Second
}
