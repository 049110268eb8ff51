package instance

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	// percentEvery is how often a percentage alone is worth a write.
	percentEvery = 5 * time.Second
	// Events bring this many calls at once, and then this many a second.
	wakeBurst, wakeRate = 20, 4
)

// entry is what is remembered of one Machine or template. Losing it only ever means
// asking again or waiting longer. The mutex of the Queues guards it.
type entry struct {
	tracker *Tracker
	key     types.NamespacedName
	uid     types.UID

	// request is nil while no call is wanted. since is when its inputs last changed.
	request *request
	since   time.Time
	// report answers the request, and holds until next.
	report   Report
	next     time.Time
	failures int
	unknown  unknownRun

	// At most one of these is set: the next call is not due yet, waits its turn, or is under way.
	timer   *time.Timer
	turn    *turn
	calling bool

	// wokenFor is when a Watch event may bring its call, and zero if there has been none.
	wokenFor   time.Time
	wakes      *rate.Limiter
	membership membership

	// absentSince is when an unbroken run of Gets first found nothing.
	absentSince time.Time
	// createUnknownAt is when a Create last ended with its outcome unknown.
	createUnknownAt time.Time
	// createdAt is when a Create was last acknowledged, and zero once a read has caught up with it.
	createdAt time.Time
	// usedUp is set while the placement needs a successor.
	usedUp bool

	progress   *actuatorv1.Progress
	progressAt time.Time
	warnings   []string
}

// answers reports whether the entry's request has the same inputs as another.
func (e *entry) answers(req *request) bool {
	return e.request != nil && req != nil && e.request.inputs == req.inputs
}

// want takes in a pass's request. With the same inputs it changes nothing: passes also
// run for Nodes and for our own writes, which must not defeat a back-off.
func (e *entry) want(req *request, now time.Time) {
	// A successor may be the very placement that was used up, and is then stored already.
	stored := req != nil && !req.storedAsUsedUp && e.report.Placement != nil && *e.report.Placement == req.placement
	if !e.answers(req) || stored {
		e.report, e.since, e.next, e.absentSince = Report{}, now, now, time.Time{}
		e.stop()
	}
	if e.request = req; stored {
		e.usedUp = false
	}
}

func (e *entry) stop() {
	if e.timer != nil {
		e.timer.Stop()
	}
	if e.turn != nil {
		e.turn.cancelled = true
	}
	e.timer, e.turn = nil, nil
}

// dueAt is when the next call may be made, if one may. None follows a Report that no pass has seen.
func (e *entry) dueAt() (_ time.Time, wanted bool) {
	if e.request == nil || e.calling || e.report.Fresh || e.report.isFinal() {
		return time.Time{}, false
	}
	failure := cmp.Or(e.report.PowerFailure, e.report.Failure)
	if throttled := failure != nil && failure.RetryDelay > 0; !e.wokenFor.IsZero() && e.wokenFor.Before(e.next) && !throttled {
		return e.wokenFor, true
	}
	return e.next, true
}

// handicap puts deletion and power ahead of other calls, and retries and resyncs behind them.
// Work that has begun goes before a new placement, or the cloud would stand idle while a burst is placed.
func (e *entry) handicap() time.Duration {
	switch req := e.request; {
	case e.report.Failure != nil, req.goal == Validated:
		return time.Minute
	case req.goal == Deleted, req.power != e.report.Power:
		return -time.Minute
	case e.report.Is(Provisioned) && e.wokenFor.IsZero():
		return time.Minute
	case !req.placed():
		return 10 * time.Second
	}
	return 0
}

// record takes in a call that has ended. If the inputs changed meanwhile, only what it may have made counts.
func (e *entry) record(c *call, now time.Time) {
	r := c.report
	if c.sentCreate && r.Failure != nil {
		e.usedUp = r.Failure.PlacementUsedUp
		if r.failedWith(transient) {
			e.createUnknownAt = now
		} else if r.LeftNothing() {
			e.createUnknownAt = time.Time{}
		}
	}
	if c.sentCreate && r.Instance != nil {
		e.createdAt = now
	} else if c.found || c.sentCreate && (e.usedUp || r.failedWith(invalidConfig)) {
		e.createdAt = time.Time{}
	}
	if !e.answers(c.request) {
		return
	}

	r.Failure, r.PowerFailure = e.unknown.judge(r.Failure, now), e.unknown.judge(r.PowerFailure, now)
	if r.Failure != nil || r.PowerFailure != nil {
		e.failures++
	} else if r.Placement == nil {
		e.failures = 0
	}
	e.next = now.Add(holdsFor(c.request, r, e.membership, e.failures))
	settleTime := c.client.Info.GetSettleTime().AsDuration()
	if r.SettleFrom = e.createUnknownAt; r.Goal == Deleted && e.createdAt.After(r.SettleFrom) {
		r.SettleFrom = e.createdAt
	}
	r.SettledAt = r.SettleFrom.Add(settleTime)
	if !r.settled() && r.SettledAt.Before(e.next) && (r.RefusesCreate() || r.Goal == Deleted && r.Is(Absent)) {
		e.next = r.SettledAt
	}

	if r.Goal != Observed || !r.Is(Absent) {
		e.absentSince = time.Time{}
	} else {
		e.absentSince = cmp.Or(e.absentSince, now)
		// The longer it has been absent, the less often it is asked about.
		e.next = now.Add(min(max(now.Sub(e.absentSince)/2, confirmAfter), restPoll))
		confirmAt := e.absentSince.Add(max(settleTime, confirmAfter))
		if r.StayedAbsent = !r.Asked.Before(confirmAt); !r.StayedAbsent && confirmAt.Before(e.next) {
			e.next = confirmAt
		}
	}

	if next := r.Instance.GetProgress(); !sameButPercent(e.progress, next) || now.Sub(e.progressAt) >= percentEvery {
		e.progress, e.progressAt = next, now
	}
	if len(r.Warnings) == 0 || slices.Equal(r.Warnings, e.warnings) {
		r.Warnings = nil
	} else {
		e.warnings = r.Warnings
	}
	r.Progress, r.Fresh = e.progress, true
	e.report = r
}

func sameButPercent(a, b *actuatorv1.Progress) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.GetStage() == b.GetStage() && a.GetMessage() == b.GetMessage() && a.GetStep() == b.GetStep() && a.GetSteps() == b.GetSteps()
}
