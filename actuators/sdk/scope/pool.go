package scope

import (
	"io"
	"sync"
	"time"
)

// idleAfter is longer than the controller leaves a scope alone, so only what no Machine uses is dropped.
const idleAfter = 15 * time.Minute

// Pool keeps one value for each key that is in use, such as a client for each credential.
// A value that is an [io.Closer] is closed when it is dropped, which must be quick.
type Pool[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	value V
	used  time.Time
}

// Get returns the value of a key. build must be quick, and make no call.
func (p *Pool[K, V]) Get(key K, build func() V) V {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.entries[key]
	if e == nil {
		p.dropIdle()
		if p.entries == nil {
			p.entries = map[K]*entry[V]{}
		}
		e = &entry[V]{value: build()}
		p.entries[key] = e
	}
	e.used = time.Now()
	return e.value
}

func (p *Pool[K, V]) dropIdle() {
	for key, e := range p.entries {
		if time.Since(e.used) <= idleAfter {
			continue
		}
		delete(p.entries, key)
		if closer, ok := any(e.value).(io.Closer); ok {
			_ = closer.Close() // Nobody is left to tell.
		}
	}
}
