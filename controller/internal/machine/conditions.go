package machine

import (
	"cmp"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/progress"
)

// deriveConditions returns the conditions that the facts have news about.
func deriveConditions(m *machinev1.Machine, phase string, f facts) []machinev1.Condition {
	conditions := append([]machinev1.Condition{
		hookCondition(machinev1.MachineDrainable, "preDrain", m.Spec.LifecycleHooks.PreDrain),
		hookCondition(machinev1.MachineTerminable, "preTerminate", m.Spec.LifecycleHooks.PreTerminate),
	}, f.conditions...)
	if f.answer.instance == nil && f.answer.failure == nil {
		return conditions
	}
	if phase == machinev1.PhaseProvisioning && f.answer.refusesCreate(m) {
		f.answer.failure = actuator.Blocker(f.answer.failure.Reason, "%s; an earlier create may yet show up, so the Machine fails no sooner than %s",
			f.answer.failure.Message, f.settledAt.UTC().Format(time.RFC3339))
	}

	conditions = append(conditions, outcome(v1alpha1.ConditionInstanceReconciled, f.answer))
	if phase == machinev1.PhaseDeleting {
		if f.terminating {
			conditions = append(conditions, instanceDeleted(f))
		}
		return conditions
	}
	if exists, news := instanceExists(m, f); news {
		conditions = append(conditions, exists)
	}
	// Once true, InstanceProvisioned rides out every error: timeouts run from it.
	if f.answer.is(provisioned) {
		conditions = append(conditions, condition.True(v1alpha1.ConditionInstanceProvisioned))
	} else if phase == machinev1.PhaseProvisioning || f.condemns(m) {
		conditions = append(conditions, notProvisioned(m, f))
	}
	return conditions
}

func hookCondition(t machinev1.ConditionType, stage string, hooks []machinev1.LifecycleHook) machinev1.Condition {
	if len(hooks) == 0 {
		return condition.True(t)
	}
	names := make([]string, len(hooks))
	for i, hook := range hooks {
		names[i] = fmt.Sprintf("%s (owner %s)", hook.Name, hook.Owner)
	}
	return condition.Blocked(t, machinev1.MachineHookPresent, "held by "+stage+" hook "+condition.Some(names))
}

func outcome(t machinev1.ConditionType, a answer) machinev1.Condition {
	if a.failure != nil {
		return condition.Blocked(t, a.failure.Reason, a.failure.Message)
	}
	return condition.True(t)
}

func instanceExists(m *machinev1.Machine, f facts) (c machinev1.Condition, news bool) {
	const exists = machinev1.InstanceExistsCondition
	switch a := f.answer; {
	case a.instance != nil && !a.is(absent):
		return condition.True(exists), true
	case a.is(absent) && hadInstance(m):
		return condition.Blocked(exists, machinev1.InstanceMissingReason, "the actuator cannot find the instance"), true
	case hadInstance(m):
		c = condition.Blocked(exists, machinev1.ErrorCheckingProviderReason, a.failure.Message)
		c.Status = corev1.ConditionUnknown
		return c, true
	default:
		// A failed step does not unmake the instance, nor restart the provisioning timeout.
		news = a.is(absent) || a.failure.PlacementUsedUp || !condition.IsTrue(m.Status.Conditions, exists)
		return condition.Blocked(exists, machinev1.InstanceNotCreatedReason, "the instance has not been created"), news
	}
}

func notProvisioned(m *machinev1.Machine, f facts) machinev1.Condition {
	const t = v1alpha1.ConditionInstanceProvisioned
	switch a := f.answer; {
	case a.failure != nil:
		return outcome(t, a)
	case a.is(absent) && hadInstance(m):
		return condition.Blocked(t, machinev1.InstanceMissingReason, "the actuator cannot find the instance")
	case a.is(absent):
		return condition.Pending(t, v1alpha1.ReasonQueued, cmp.Or(progress.Text(f.progress), "queued"))
	default:
		return condition.Pending(t, v1alpha1.ReasonInProgress, cmp.Or(progress.Text(f.progress), a.instance.GetCloudState(), "provisioning"))
	}
}

func instanceDeleted(f facts) machinev1.Condition {
	const t = v1alpha1.ConditionInstanceDeleted
	switch a := f.answer; {
	case a.failure != nil:
		return outcome(t, a)
	case a.is(absent):
		return condition.Pending(t, v1alpha1.ReasonSettling, "nothing is there, but a create whose outcome is unknown may yet show up")
	default:
		return condition.Pending(t, v1alpha1.ReasonInProgress, cmp.Or(progress.Text(f.progress), "deleting the instance"))
	}
}

// WaitingOn returns the first condition that a Machine waits for, or the zero Condition.
func WaitingOn(m *machinev1.Machine) machinev1.Condition {
	if phaseOf(m) == machinev1.PhaseDeleting {
		return firstFalse(m.Status.Conditions, deletionSteps)
	}
	return firstFalse(m.Status.Conditions, creationSteps)
}

// RetryPace is the longest wait between tries at a blocker, unless the actuator asks for another.
func RetryPace(reason string) time.Duration {
	if reason == v1alpha1.ReasonInsufficientCapacity || reason == v1alpha1.ReasonInvalidConfiguration {
		return slowRetry
	}
	return maxBackoff
}
