// Package scope holds what the Machines of one cloud account share: a pause when
// the cloud throttles, one batched read, and the clients and logins made from a Secret.
// The zero value of each type is ready to use, and safe for concurrent use.
package scope

import (
	"sync"
	"time"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// Pause holds back every call to a scope after one was throttled.
type Pause struct {
	mu    sync.Mutex
	until time.Time
	cause sdk.Error
}

// Begin pauses the scope, and returns cause with the delay to ask for.
func (p *Pause) Begin(delay time.Duration, cause sdk.Error) sdk.Error {
	sdk.CountThrottle()
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(delay); until.After(p.until) {
		p.until, p.cause = until, cause
	}
	return cause.WithRetryDelay(time.Until(p.until))
}

// Check returns nil if a call may go out, and else the throttle's own error.
func (p *Pause) Check() sdk.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := time.Until(p.until); left > 0 {
		return p.cause.WithRetryDelay(left)
	}
	return nil
}
