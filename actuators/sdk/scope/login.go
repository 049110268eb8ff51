package scope

import (
	"context"
	"sync"
	"time"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Refused credentials get this many tries in a period, so that they lock no account.
const (
	refusalsAllowed = 2
	refusalPeriod   = 3 * time.Minute
)

// Session is a connection that can be lost. Close may be called more than once.
type Session interface {
	IsConnected() bool
	Close() error
}

// Login shares one session among all who use the same credentials. Keep one for
// each in a [Pool], so that changed credentials are tried at once.
type Login[S Session] struct {
	opening Listing[S]

	mu       sync.Mutex
	session  *S
	refusals int
	refusal  sdk.Error
	refused  time.Time
}

// Get returns the session, and opens one if there is none. After open has
// failed twice as UNAUTHORIZED, that error stands for three minutes.
func (l *Login[S]) Get(ctx context.Context, open func(context.Context) (S, sdk.Error)) (S, sdk.Error) {
	if session, known, err := l.known(); known {
		return session, err
	}
	// A negative age joins a login that is under way, and none that has ended.
	return l.opening.Get(ctx, -1, func(ctx context.Context) (S, sdk.Error) {
		if session, known, err := l.known(); known {
			return session, err
		}
		session, err := open(ctx)
		l.mu.Lock()
		defer l.mu.Unlock()
		if err == nil {
			l.session, l.refusals = &session, 0
		} else if err.Code() == actuatorv1.ErrorCode_ERROR_CODE_UNAUTHORIZED {
			l.refusals, l.refusal, l.refused = l.refusals%refusalsAllowed+1, err, time.Now()
		}
		return session, err
	})
}

// known reports whether the answer needs no new login.
func (l *Login[S]) known() (session S, known bool, _ sdk.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		if (*l.session).IsConnected() {
			return *l.session, true, nil
		}
		_, l.session = (*l.session).Close(), nil // It is lost already.
	}
	if left := refusalPeriod - time.Since(l.refused); l.refusals == refusalsAllowed && left > 0 {
		return session, true, l.refusal.WithRetryDelay(left)
	}
	return session, false, nil
}

// Close ends the session, if there is one.
func (l *Login[S]) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil {
		return nil
	}
	return (*l.session).Close()
}
