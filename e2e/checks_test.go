package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	"github.com/millwright-dev/millwright/e2e/internal/vcenter"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	provisioning = machinev1.PhaseProvisioning
	provisioned  = machinev1.PhaseProvisioned
	running      = machinev1.PhaseRunning
	failed       = machinev1.PhaseFailed
	deleting     = machinev1.PhaseDeleting

	stateAbsent       = actuatorv1.InstanceState_INSTANCE_STATE_ABSENT
	stateProvisioning = actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONING
	stateDeleting     = actuatorv1.InstanceState_INSTANCE_STATE_DELETING

	invalidConfig = actuatorv1.ErrorCode_ERROR_CODE_INVALID_CONFIG
	transient     = actuatorv1.ErrorCode_ERROR_CODE_TRANSIENT
	noCapacity    = actuatorv1.ErrorCode_ERROR_CODE_INSUFFICIENT_CAPACITY
	unauthorized  = actuatorv1.ErrorCode_ERROR_CODE_UNAUTHORIZED
)

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func equal[T comparable](what string, got, want T) error {
	return expect(got == want, "%s is %v, not %v", what, got, want)
}

func contains(text, part string) error {
	return expect(strings.Contains(text, part), "%q does not contain %q", text, part)
}

// refused holds for an error that says some text.
func refused(err error, text string) error { return contains(fmt.Sprint(err), text) }

func phase(m *machinev1.Machine) string { return ptr.Deref(m.Status.Phase, "") }

func progress(m *machinev1.Machine) string {
	return ptr.Deref(ptr.Deref(m.Status.LastOperation, machinev1.LastOperation{}).Description, "")
}

func inPhase(want string) func(*machinev1.Machine) error {
	return func(m *machinev1.Machine) error {
		return expect(phase(m) == want, "%s is %q, not %s: %s", m.Name, phase(m), want, progress(m))
	}
}

// showing checks the Progress column.
func showing(text string) func(*machinev1.Machine) error {
	return func(m *machinev1.Machine) error { return contains(progress(m), text) }
}

func failedWith(reason machinev1.MachineStatusError, text string) func(*machinev1.Machine) error {
	return func(m *machinev1.Machine) error {
		return errors.Join(inPhase(failed)(m), equal("errorReason", ptr.Deref(m.Status.ErrorReason, ""), reason), contains(ptr.Deref(m.Status.ErrorMessage, ""), text))
	}
}

func hasCondition(list []machinev1.Condition, t machinev1.ConditionType, status corev1.ConditionStatus, reason, text string) error {
	for _, c := range list {
		if c.Type == t {
			return expect(c.Status == status && c.Reason == reason && strings.Contains(c.Message, text),
				"%s is %s %q %q, not %s %q with %q", t, c.Status, c.Reason, c.Message, status, reason, text)
		}
	}
	return fmt.Errorf("there is no condition %s", t)
}

func isTrue(t machinev1.ConditionType) func(*machinev1.Machine) error {
	return func(m *machinev1.Machine) error {
		return hasCondition(m.Status.Conditions, t, corev1.ConditionTrue, "", "")
	}
}

func isFalse(t machinev1.ConditionType, reason, text string) func(*machinev1.Machine) error {
	return func(m *machinev1.Machine) error {
		return hasCondition(m.Status.Conditions, t, corev1.ConditionFalse, reason, text)
	}
}

func blockedBy(reason, text string) func(*machinev1.Machine) error {
	return isFalse(v1alpha1.ConditionInstanceReconciled, reason, text)
}

var unblocked = isTrue(v1alpha1.ConditionInstanceReconciled)

func holdsVMs(vc *vcenter.Server, n int) error { return equal("the number of VMs", len(vc.VMs()), n) }

// always gives one answer to every call of a method.
func always(method string, in *actuatorv1.Instance, err error) scripted.Script {
	return func(_ context.Context, call scripted.Call) (*actuatorv1.Instance, error) {
		if call.Method == method {
			return in, err
		}
		return nil, nil
	}
}

func coded(code actuatorv1.ErrorCode, message string) error {
	return scripted.Fail(&actuatorv1.ActuatorError{Code: code, Message: message})
}
