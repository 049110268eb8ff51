package vim

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// memo shares the results of reads among callers. It keeps no failure.
type memo[V any] struct {
	flights singleflight.Group
	mu      sync.Mutex
	entries map[string]memoEntry[V]
}

type memoEntry[V any] struct {
	value        V
	began, ended time.Time
}

// get returns the result of a read that began no earlier than notBefore.
func (m *memo[V]) get(ctx context.Context, key string, notBefore time.Time, read func(context.Context) (V, error)) (V, error) {
	return m.find(ctx, key, func(e memoEntry[V]) bool { return !e.began.Before(notBefore) }, read)
}

// after returns the result of work that ended after the given time.
func (m *memo[V]) after(ctx context.Context, since time.Time, work func(context.Context) (V, error)) (V, error) {
	return m.find(ctx, "", func(e memoEntry[V]) bool { return e.ended.After(since) }, work)
}

func (m *memo[V]) find(ctx context.Context, key string, fresh func(memoEntry[V]) bool, read func(context.Context) (V, error)) (none V, _ error) {
	lookUp := func() (V, bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		entry, ok := m.entries[key]
		return entry.value, ok && fresh(entry)
	}
	for {
		if value, ok := lookUp(); ok {
			return value, nil
		}
		flight := m.flights.DoChan(key, func() (any, error) {
			if _, ok := lookUp(); ok { // Another flight landed just now.
				return nil, nil
			}
			began := time.Now()
			// Others wait for this read, so it outlives the caller that began it.
			value, err := read(context.WithoutCancel(ctx))
			if err == nil {
				m.put(key, memoEntry[V]{value, began, time.Now()})
			}
			return nil, err
		})
		select {
		case result := <-flight:
			if result.Err != nil {
				return none, result.Err
			}
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

func (m *memo[V]) put(key string, entry memoEntry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[string]memoEntry[V]{}
	}
	m.entries[key] = entry
}
