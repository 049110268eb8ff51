package machine

import (
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	absent       = actuatorv1.InstanceState_INSTANCE_STATE_ABSENT
	provisioning = actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONING
	provisioned  = actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONED

	invalidConfig = actuatorv1.ErrorCode_ERROR_CODE_INVALID_CONFIG
	transient     = actuatorv1.ErrorCode_ERROR_CODE_TRANSIENT
	noCapacity    = actuatorv1.ErrorCode_ERROR_CODE_INSUFFICIENT_CAPACITY
	unauthorized  = actuatorv1.ErrorCode_ERROR_CODE_UNAUTHORIZED
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 10 * time.Second
	slowRetry    = 30 * time.Second
	// busyPoll is for work under way, when the actuator gives no hint.
	busyPoll = 2 * time.Second
	// A settled instance is polled at the first rate, or the second while a Watch covers it.
	restPoll = 30 * time.Second
	resync   = 5 * time.Minute
)

// call is the RPC that gave an answer.
type call int

const (
	noCall call = iota
	placeCall
	createCall
	getCall
	deleteCall
)

// answer is the outcome of one attempt to work on an instance. The zero answer
// is no news. Only a Get can have both an instance and a failure: the failure is
// then about the providerSpec, or from the Update that followed.
type answer struct {
	call     call
	asked    time.Time
	instance *actuatorv1.Instance
	failure  *actuator.Failure
	coverage actuator.Coverage
}

func refusal(err error) answer {
	return answer{failure: actuator.Blocker(v1alpha1.ReasonWriteRefused, "the API server refused a write: %s", condition.Cause(err))}
}

func (a answer) is(state actuatorv1.InstanceState) bool { return a.instance.GetState() == state }

func (a answer) failedWith(code actuatorv1.ErrorCode) bool {
	return a.failure != nil && a.failure.Code == code
}

// refusesCreate reports whether the answer says that a Machine's instance can never be made.
func (a answer) refusesCreate(m *machinev1.Machine) bool {
	return a.failedWith(invalidConfig) && (a.call == placeCall || a.call == createCall) && !hadInstance(m)
}

// nextIn is how long the answer holds. failures counts those in a row, this one included.
func (a answer) nextIn(failures int) time.Duration {
	jittered := func(limit time.Duration) time.Duration { return wait.Jitter(limit*2/3, 0.5) }
	switch {
	case a.failedWith(noCapacity) && a.failure.RetryDelay > 0:
		return max(a.failure.RetryDelay, time.Second)
	case a.failedWith(noCapacity), a.failedWith(invalidConfig):
		return max(a.failure.RetryDelay, jittered(slowRetry))
	case a.failedWith(unauthorized):
		return max(a.failure.RetryDelay, jittered(maxBackoff))
	case a.failure != nil:
		return max(a.failure.RetryDelay, jittered(min(firstBackoff<<min(failures-1, 8), maxBackoff)))
	case a.call == getCall && a.is(absent):
		return confirmAfter
	case a.instance.GetPollAfter() != nil:
		return min(max(a.instance.GetPollAfter().AsDuration(), 100*time.Millisecond), resync)
	case a.call == deleteCall || !a.is(provisioned):
		return busyPoll
	case a.coverage == actuator.Listed:
		return jittered(resync)
	case a.coverage == actuator.Unlisted:
		return jittered(maxBackoff)
	default:
		return jittered(restPoll)
	}
}

// hadInstance reports whether a Machine was ever provisioned, and so must never
// be created again. The phase counts too: kubectl replace drops a provider ID.
func hadInstance(m *machinev1.Machine) bool {
	return phaseOf(m) == machinev1.PhaseProvisioned || phaseOf(m) == machinev1.PhaseRunning || actuator.ProviderID(m) != ""
}

func phaseOf(m *machinev1.Machine) string { return ptr.Deref(m.Status.Phase, "") }
