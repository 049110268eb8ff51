package machine

import (
	"cmp"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// deriveConditions returns the conditions that the facts have news about.
func deriveConditions(m *machinev1.Machine, phase string, f facts) []machinev1.Condition {
	conditions := append([]machinev1.Condition{
		hookCondition(machinev1.MachineDrainable, "preDrain", m.Spec.LifecycleHooks.PreDrain),
		hookCondition(machinev1.MachineTerminable, "preTerminate", m.Spec.LifecycleHooks.PreTerminate),
	}, f.conditions...)
	if f.owned.Type != "" {
		conditions = append(conditions, f.owned)
	}
	if !f.report.HasNews() {
		if f.report.Overdue && phase == machinev1.PhaseProvisioning {
			conditions = append(conditions, condition.Pending(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonQueued, "waiting for the actuator"))
		}
		return conditions
	}
	if phase == machinev1.PhaseProvisioning && f.report.RefusesCreate() {
		f.report.Failure = model.Blocker(f.report.Failure.Reason, "%s; an earlier create may yet show up, so the Machine fails no sooner than %s",
			f.report.Failure.Message, f.report.SettledAt.UTC().Format(time.RFC3339))
	}

	conditions = append(conditions, outcome(v1alpha1.ConditionInstanceReconciled, f.report))
	if problem := f.report.Instance.GetProblem(); problem != nil {
		conditions = append(conditions, condition.Blocked(v1alpha1.ConditionInstanceHealthy, v1alpha1.ReasonInstanceProblem, model.ProblemText(problem)))
	}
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
	if f.report.Is(instance.Provisioned) {
		conditions = append(conditions, condition.True(v1alpha1.ConditionInstanceProvisioned))
	} else if phase == machinev1.PhaseProvisioning || f.report.IsTerminal() {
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
	return condition.Blocked(t, machinev1.MachineHookPresent, "held by "+stage+" hook "+condition.JoinFew(names))
}

func outcome(t machinev1.ConditionType, r instance.Report) machinev1.Condition {
	if r.Failure != nil {
		return blocked(t, r.Failure.Reason, r.Failure.Message)
	}
	return condition.True(t)
}

// blocked warns of all but a pause, which a person has asked for.
func blocked(t machinev1.ConditionType, reason, message string) machinev1.Condition {
	if reason == v1alpha1.ReasonPaused {
		return condition.Pending(t, reason, message)
	}
	return condition.Blocked(t, reason, message)
}

func instanceExists(m *machinev1.Machine, f facts) (c machinev1.Condition, news bool) {
	const exists = machinev1.InstanceExistsCondition
	switch r := f.report; {
	case r.Instance != nil && !r.Is(instance.Absent):
		if c = condition.True(exists); r.Is(instance.Provisioned) && r.Instance.GetPower() == powerOff {
			c.Reason = v1alpha1.ReasonPoweredOff
		}
		return c, true
	case model.Phase(m) == machinev1.PhaseFailed:
		return c, false
	case r.Is(instance.Absent) && f.nodeAlive:
		return condition.Blocked(exists, machinev1.InstanceMissingReason, "the actuator cannot find the instance, but its Node is alive"), true
	case r.Is(instance.Absent) && model.WasProvisioned(m):
		return condition.Blocked(exists, machinev1.InstanceMissingReason, "the actuator cannot find the instance"), true
	case model.WasProvisioned(m):
		c = condition.Blocked(exists, machinev1.ErrorCheckingProviderReason, r.Failure.Message)
		c.Status = corev1.ConditionUnknown
		return c, true
	default:
		// A failed step does not unmake the instance, nor restart the provisioning timeout.
		news = r.Is(instance.Absent) || r.Failure.PlacementUsedUp || !condition.IsTrue(m.Status.Conditions, exists) && !condition.IsTrue(f.conditions, exists)
		return condition.Blocked(exists, machinev1.InstanceNotCreatedReason, "the instance has not been created"), news
	}
}

func notProvisioned(m *machinev1.Machine, f facts) machinev1.Condition {
	const t = v1alpha1.ConditionInstanceProvisioned
	switch r, claimed := f.report, condition.Get(f.conditions, machinev1.IPAddressClaimedCondition); {
	case r.Failure != nil:
		return outcome(t, r)
	case claimed.Status == corev1.ConditionFalse && len(r.Instance.GetAddressRequests()) > 0 && !model.WasProvisioned(m):
		claimed.Type = t // The provisioning timeout runs only for work that is in progress.
		return claimed
	case r.Is(instance.Absent) && model.WasProvisioned(m):
		return condition.Blocked(t, machinev1.InstanceMissingReason, "the actuator cannot find the instance")
	case r.Is(instance.Absent):
		return condition.Pending(t, v1alpha1.ReasonQueued, cmp.Or(model.ProgressText(f.report.Progress), "queued"))
	default:
		return condition.Pending(t, v1alpha1.ReasonInProgress, cmp.Or(model.ProgressText(f.report.Progress), r.Instance.GetCloudState(), "provisioning"))
	}
}

func instanceDeleted(f facts) machinev1.Condition {
	c := deletionProgress(f)
	if f.invalidAbandon != nil {
		return condition.Blocked(c.Type, v1alpha1.ReasonInvalidAnnotation, fmt.Sprintf("%v; meanwhile: %s", f.invalidAbandon, c.Message))
	}
	return c
}

func deletionProgress(f facts) machinev1.Condition {
	const t = v1alpha1.ConditionInstanceDeleted
	switch r := f.report; {
	case r.Failure != nil:
		return outcome(t, r)
	case r.Is(instance.Absent):
		return condition.Pending(t, v1alpha1.ReasonSettling, "nothing is there, but a create whose outcome is unknown may yet show up")
	default:
		return condition.Pending(t, v1alpha1.ReasonInProgress, cmp.Or(model.ProgressText(f.report.Progress), "deleting the instance"))
	}
}
