package scope

import (
	"context"
	"sync"
	"time"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// readTimeout bounds a read that has outlived the call that began it.
const readTimeout = time.Minute

// Listing shares one batched read among callers, so that calls to the cloud do
// not grow with the number of Machines. Callers must not change the value.
type Listing[T any] struct {
	mu     sync.Mutex
	latest *reading[T]
}

type reading[T any] struct {
	// done closes once the other fields are set.
	done  chan struct{}
	ended time.Time
	value T
	err   sdk.Error
}

// Get returns the outcome of the read under way, or of one that ended within
// maxAge. Otherwise it begins one. It cannot prove that a thing is absent.
func (l *Listing[T]) Get(ctx context.Context, maxAge time.Duration, read func(context.Context) (T, sdk.Error)) (T, sdk.Error) {
	return l.share(ctx, read, func(r *reading[T]) bool { return !r.olderThan(maxAge) })
}

// Fresh returns the outcome of a read that began after this call, and so proves
// as much as one of the caller's own.
func (l *Listing[T]) Fresh(ctx context.Context, read func(context.Context) (T, sdk.Error)) (T, sdk.Error) {
	l.mu.Lock()
	earlier := l.latest
	l.mu.Unlock()
	// Those who arrive during one read share the next.
	if earlier != nil {
		if value, err := earlier.wait(ctx); ctx.Err() != nil && err != nil {
			return value, err
		}
	}
	return l.share(ctx, read, func(r *reading[T]) bool { return r != earlier })
}

func (l *Listing[T]) share(ctx context.Context, read func(context.Context) (T, sdk.Error), suits func(*reading[T]) bool) (T, sdk.Error) {
	l.mu.Lock()
	r := l.latest
	if r == nil || !suits(r) {
		r = &reading[T]{done: make(chan struct{})}
		l.latest = r
		// Other callers wait for it, so it must not end with this one.
		go r.run(context.WithoutCancel(ctx), read)
	}
	l.mu.Unlock()
	return r.wait(ctx)
}

func (r *reading[T]) wait(ctx context.Context) (T, sdk.Error) {
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, sdk.Transient("SlowRead", "the cloud has not answered a listing yet")
	}
}

func (r *reading[T]) run(ctx context.Context, read func(context.Context) (T, sdk.Error)) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	r.err = <-sdk.Go(ctx, func(ctx context.Context) (err sdk.Error) {
		r.value, err = read(ctx)
		return err
	})
	r.ended = time.Now()
	close(r.done)
}

func (r *reading[T]) olderThan(age time.Duration) bool {
	select {
	case <-r.done:
		return time.Since(r.ended) > age
	default:
		return false
	}
}
