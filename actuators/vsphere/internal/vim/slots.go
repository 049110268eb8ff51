package vim

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// A Machine near the front of the queue asks often, so that slots are not idle.
	frontPoll = 250 * time.Millisecond
	backPoll  = 10 * time.Second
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
	starting map[string]bool
}

type waiter struct {
	uid string
	due time.Time
}

func newSlots(limit int) *slots {
	return &slots{limit: limit, vcenters: map[string]*queue{}, running: map[*Session]runningClones{}}
}

// TakeSlot gives a Machine the right to begin a clone, which it must end with
// [Session.LeaveQueue]. Failing that, it says when to ask again.
func (s *Session) TakeSlot(uid string) (ok bool, askAgain time.Duration) {
	return s.slots.take(s.ID(), uid, time.Now())
}

// LeaveQueue gives up a Machine's place or slot. A running clone still counts.
func (s *Session) LeaveQueue(uid string) { s.slots.leave(s.ID(), uid) }

func (s *slots) take(vcenter, uid string, now time.Time) (bool, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.vcenters[vcenter]
	if q == nil {
		q = &queue{starting: map[string]bool{}}
		s.vcenters[vcenter] = q
	}
	busy := maps.Clone(q.starting)
	for clones := range maps.Values(s.running) {
		if clones.vcenter == vcenter {
			for _, other := range clones.uids {
				busy[other] = true
			}
		}
	}

	q.waiting = slices.DeleteFunc(q.waiting, func(w waiter) bool { return now.Sub(w.due) > dropOut })
	place, ahead := 0, 0
	for ; place < len(q.waiting) && q.waiting[place].uid != uid; place++ {
		if now.Sub(q.waiting[place].due) <= passOver {
			ahead++
		}
	}
	if place == len(q.waiting) {
		q.waiting = append(q.waiting, waiter{uid: uid})
	}
	if len(busy)+ahead < s.limit {
		q.waiting, q.starting[uid] = slices.Delete(q.waiting, place, place+1), true
		return true, 0
	}
	// Each full set of Machines ahead means one more clone's time to wait.
	wait := min(max(frontPoll, time.Duration(ahead/s.limit)*time.Second), backPoll)
	q.waiting[place].due = now.Add(wait)
	return false, wait
}

func (s *slots) leave(vcenter, uid string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.vcenters[vcenter]; q != nil {
		delete(q.starting, uid)
		q.waiting = slices.DeleteFunc(q.waiting, func(w waiter) bool { return w.uid == uid })
	}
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
