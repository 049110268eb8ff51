package actuator

import (
	"container/list"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// MaxCalls is how many passes may be calling one actuator at a time.
const MaxCalls = 32

const (
	// tendEvery is how long a place may stay empty, when the Machine that was woken for it does not come.
	tendEvery = 250 * time.Millisecond
	// stallAfter is how long a line may stand still before those in it are told.
	stallAfter = time.Second
	// longWait is how long it takes to be told in a line that moves.
	longWait = time.Minute
)

// gate keeps a slow actuator from taking up every worker. A Machine that finds
// it full neither waits in its worker nor polls; it is woken when its turn comes.
type gate struct {
	mu      sync.Mutex
	inside  int
	movedAt time.Time
	line    list.List // of *waiter
	// waiters also has those that were woken, and have yet to come.
	waiters map[types.NamespacedName]*waiter
}

type waiter struct {
	wake  func()
	since time.Time
	// place is nil once it has been woken for its turn.
	place *list.Element
	// told is set once it has been woken for a stall, or a long wait.
	told bool
}

// enter returns the function that leaves. If that is nil, the caller now stands in
// line, and is woken for its turn, or once if the line stalls or the wait is long.
func (g *gate) enter(key types.NamespacedName, wake func()) (leave func(), stalled bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.waiters[key]
	if g.inside < MaxCalls {
		if w != nil && w.place != nil {
			g.line.Remove(w.place)
		}
		delete(g.waiters, key)
		g.inside, g.movedAt = g.inside+1, time.Now()
		return g.leave, false
	}
	if g.waiters == nil {
		g.waiters = map[types.NamespacedName]*waiter{}
		time.AfterFunc(tendEvery, g.tend)
	}
	if w == nil {
		w = &waiter{wake: wake, since: time.Now()}
		g.waiters[key], w.place = w, g.line.PushBack(w)
	} else if w.place == nil { // A newcomer took the place that it was woken for.
		w.place = g.line.PushFront(w)
	}
	return nil, w.told || g.stalled()
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	g.admit(1)
}

func (g *gate) stalled() bool { return time.Since(g.movedAt) > stallAfter }

func (g *gate) admit(n int) {
	for range min(n, g.line.Len()) {
		w := g.line.Remove(g.line.Front()).(*waiter)
		w.place = nil
		w.wake()
	}
}

// tend runs for as long as there is a line.
func (g *gate) tend() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.line.Len() == 0 {
		g.waiters = nil
		return
	}
	g.admit(MaxCalls - g.inside)
	stalled, longAgo := g.stalled(), time.Now().Add(-longWait)
	for e := g.line.Front(); e != nil; e = e.Next() {
		if w := e.Value.(*waiter); !w.told && (stalled || w.since.Before(longAgo)) {
			w.told = true
			w.wake()
		}
	}
	time.AfterFunc(tendEvery, g.tend)
}
