package machine

import (
	"container/list"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// turns lets one Machine of each namespace at a time write its progress. So such writes keep up
// while the API server is quick, and give way to the work that they tell of once it is not.
type turns struct {
	// wake asks for a pass.
	wake func(types.NamespacedName)

	mu sync.Mutex
	// lines has the names in each namespace, and it is the turn of the first.
	lines  map[string]*list.List
	places map[types.NamespacedName]*list.Element
}

func newTurns(wake func(types.NamespacedName)) *turns {
	return &turns{wake: wake, lines: map[string]*list.List{}, places: map[types.NamespacedName]*list.Element{}}
}

// join reports whether it is a Machine's turn. If not, that gets a pass when it is.
func (t *turns) join(key types.NamespacedName) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines[key.Namespace] == nil {
		t.lines[key.Namespace] = list.New()
	}
	line := t.lines[key.Namespace]
	if t.places[key] == nil {
		t.places[key] = line.PushBack(key)
	}
	return t.places[key] == line.Front()
}

// leave gives up a Machine's turn or its place, if it has one.
func (t *turns) leave(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	place, line := t.places[key], t.lines[key.Namespace]
	if place == nil {
		return
	}
	hadTurn := place == line.Front()
	line.Remove(place)
	delete(t.places, key)
	if line.Len() == 0 {
		delete(t.lines, key.Namespace)
	} else if hadTurn {
		t.wake(line.Front().Value.(types.NamespacedName))
	}
}
