package instance

import (
	"cmp"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	firstBackoff = 250 * time.Millisecond
	// confirmAfter is how far apart two Gets must find an instance absent, at least.
	confirmAfter = 2 * time.Second
	powerPoll    = time.Second
	// busyPoll is for work under way, when the actuator gives no hint.
	busyPoll = 2 * time.Second
	// A settled instance is polled at these rates: until its Watch has named it, while
	// it has no Watch, and while a Watch covers it.
	unlistedPoll, restPoll, resync = 10 * time.Second, 30 * time.Second, 5 * time.Minute
	// resyncEach stretches the longest resync of a large scope, so that rest costs no more as that grows.
	resyncEach = 300 * time.Millisecond
	// revalidate is how soon a template is noticed to have been mended in the cloud.
	revalidate = 30 * time.Second
)

// holdsFor is how long a Report holds. failures counts those in a row, this one included.
func holdsFor(req *request, r Report, m membership, failures int) time.Duration {
	jittered := func(limit time.Duration) time.Duration { return wait.Jitter(limit*2/3, 0.5) }
	watch, onlyRead := m.coverage(), r.Spared || req.whyPaused != ""
	switch failure := cmp.Or(r.PowerFailure, r.Failure); {
	case req.goal == Validated && failure != nil:
		return max(failure.RetryDelay, min(revalidate, req.recheck))
	case req.goal == Validated:
		return wait.Jitter(req.recheck*9/10, 0.2)
	case failure != nil && failure.Code == noCapacity && failure.RetryDelay > 0:
		return max(failure.RetryDelay, time.Second)
	case failure != nil && failure.Code == transient && failure.Reason != v1alpha1.ReasonUnknownError:
		return max(failure.RetryDelay, jittered(min(firstBackoff<<min(failures-1, 8), model.RetryPace(failure.Reason))))
	case failure != nil:
		return max(failure.RetryDelay, jittered(model.RetryPace(failure.Reason)))
	case req.power != r.Power && !r.Spared:
		return powerPoll
	case r.Instance.GetPollAfter() != nil:
		return min(max(r.Instance.GetPollAfter().AsDuration(), 100*time.Millisecond), resync)
	case r.Stamp != OwnStamp && !onlyRead && req.client.Can(actuatorv1.Capability_CAPABILITY_CLAIM) && r.Is(Provisioned):
		return busyPoll // The stamp is yet to show.
	case req.goal == Deleted || !r.Is(Provisioned):
		return busyPoll
	case watch == unlisted, r.Instance.GetNeedsUpdate() && !onlyRead:
		return jittered(unlistedPoll)
	case watch == listed:
		const least = resync * 2 / 3
		return least + rand.N(max(resync, time.Duration(len(m.watch.byName))*resyncEach)-least)
	default:
		return jittered(restPoll)
	}
}
