package vim

import (
	"maps"
	"slices"
	"sync"
	"time"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	// With no observer to call it, a Machine near the front asks often, so that slots are not idle.
	frontPoll = 250 * time.Millisecond
	backPoll  = 30 * time.Second
	// A Machine that is this late in asking again is passed over, and then dropped.
	passOver = 2 * time.Second
	dropOut  = time.Minute
)

// slots caps the clones in flight in each vCenter, over all accounts. Machines
// take their turns in order.
type slots struct {
	limit int

	mu       sync.Mutex
	vcenters map[string]*queue
	// running holds the UIDs of the Machines whose clones each session follows.
	running map[*Session]runningClones
}

type runningClones struct {
	vcenter string
	uids    []string
}

type queue struct {
	waiting []waiter
	// starting are the Machines that have a slot, and no task yet.
	starting  map[string]bool
	observers int
}

type waiter struct {
	owner *actuatorv1.Owner
	due   time.Time
}

func (w waiter) passedOver(now time.Time) bool { return now.Sub(w.due) > passOver }

func newSlots(limit int) *slots {
	return &slots{limit: limit, vcenters: map[string]*queue{}, running: map[*Session]runningClones{}}
}

// TakeSlot gives a Machine the right to begin a clone, which it must end with
// [Session.LeaveQueue]. Failing that, it says when to ask again.
func (s *Session) TakeSlot(owner *actuatorv1.Owner) (ok bool, askAgain time.Duration) {
	return s.slots.take(s.ID(), owner, time.Now())
}

// LeaveQueue gives up a Machine's place or slot. A running clone still counts.
func (s *Session) LeaveQueue(uid string) { s.slots.leave(s.ID(), uid) }

func (s *slots) take(vcenter string, owner *actuatorv1.Owner, now time.Time) (bool, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q, uid := s.queue(vcenter), owner.GetUid()
	q.waiting = slices.DeleteFunc(q.waiting, func(w waiter) bool { return now.Sub(w.due) > dropOut })
	place, ahead := 0, 0
	for ; place < len(q.waiting) && q.waiting[place].owner.GetUid() != uid; place++ {
		if !q.waiting[place].passedOver(now) {
			ahead++
		}
	}
	if place == len(q.waiting) {
		q.waiting = append(q.waiting, waiter{owner: owner})
	}
	if ahead < s.free(vcenter) {
		q.waiting, q.starting[uid] = slices.Delete(q.waiting, place, place+1), true
		return true, 0
	}
	wait := backPoll
	if q.observers == 0 {
		// Each full set of Machines ahead means one more clone's time to wait.
		wait = min(max(frontPoll, time.Duration(ahead/s.limit)*time.Second), backPoll)
	}
	q.waiting[place].due = now.Add(wait)
	return false, wait
}

// call returns the Machines whose turn it is, which are then due at once. It
// also reports whether any Machine waits.
func (s *slots) call(vcenter string, now time.Time) (called []*actuatorv1.Owner, waiting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q, free := s.queue(vcenter), s.free(vcenter)
	for i := range q.waiting {
		w := &q.waiting[i]
		if w.passedOver(now) {
			continue
		}
		if waiting = true; len(called) >= free {
			break
		}
		if w.due.After(now) {
			w.due = now
		}
		called = append(called, w.owner)
	}
	return called, waiting
}

// observe promises that the queue's Machines will be called, until stop.
func (s *slots) observe(vcenter string) (stop func()) {
	add := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.queue(vcenter).observers += n
	}
	add(1)
	return func() { add(-1) }
}

func (s *slots) leave(vcenter, uid string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queue(vcenter)
	delete(q.starting, uid)
	q.waiting = slices.DeleteFunc(q.waiting, func(w waiter) bool { return w.owner.GetUid() == uid })
}

func (s *slots) queue(vcenter string) *queue {
	if s.vcenters[vcenter] == nil {
		s.vcenters[vcenter] = &queue{starting: map[string]bool{}}
	}
	return s.vcenters[vcenter]
}

func (s *slots) free(vcenter string) int {
	busy := maps.Clone(s.queue(vcenter).starting)
	for clones := range maps.Values(s.running) {
		if clones.vcenter == vcenter {
			for _, uid := range clones.uids {
				busy[uid] = true
			}
		}
	}
	return s.limit - len(busy)
}

func (s *slots) setRunning(session *Session, uids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(uids) == 0 {
		delete(s.running, session)
	} else {
		s.running[session] = runningClones{session.ID(), uids}
	}
}
