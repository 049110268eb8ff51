package sdk

import (
	"context"
	"sync"
)

// turns lets one call at a time run for each Machine. A call that outlives its
// deadline would otherwise race with its own retry.
type turns struct {
	// running maps a Machine's UID to a channel that closes when its call ends.
	running sync.Map
}

// take waits for the Machine's turn, and returns the function that ends it.
func (t *turns) take(ctx context.Context, uid string) (func(), Error) {
	mine := make(chan struct{})
	for ctx.Err() == nil {
		other, busy := t.running.LoadOrStore(uid, mine)
		if !busy {
			return func() {
				t.running.Delete(uid)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return nil, Transient("DeadlineExceeded", "the call ended before its turn came: %v", ctx.Err())
}
