package actuator

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// MaxCalls is how many passes may be calling one actuator at a time.
const MaxCalls = 32

// gate keeps a slow actuator from taking up every worker. A Machine that finds
// it full does not wait in its worker; it is woken when its turn comes.
type gate struct {
	mu      sync.Mutex
	inside  int
	line    []waiter
	waiting map[types.NamespacedName]bool
}

type waiter struct {
	key  types.NamespacedName
	wake func()
}

// enter returns the function that leaves, or nil if the caller now stands in
// line. A woken caller may no longer want its turn, so those in line must also
// come back by themselves now and then.
func (g *gate) enter(key types.NamespacedName, wake func()) (leave func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside < MaxCalls {
		g.inside++
		if g.waiting[key] {
			delete(g.waiting, key)
			g.line = slices.DeleteFunc(g.line, func(w waiter) bool { return w.key == key })
		}
		return g.leave
	}
	if g.waiting == nil {
		g.waiting = map[types.NamespacedName]bool{}
	}
	if !g.waiting[key] {
		g.waiting[key] = true
		g.line = append(g.line, waiter{key, wake})
	}
	return nil
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	if len(g.line) > 0 {
		next := g.line[0]
		g.line = g.line[1:]
		delete(g.waiting, next.key)
		next.wake()
	}
}
