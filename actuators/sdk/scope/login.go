package scope

import (
	"cmp"
	"context"
	"crypto/sha256"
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

// Both are under the controller's deadline, so that it hears the cause.
const (
	openTimeout = 10 * time.Second
	workTimeout = 13 * time.Second
)

// Session is a connection that can be lost. Close may be called more than once.
type Session interface {
	IsConnected() bool
	Close() error
}

// Logins keeps one session for each address and Secret, so changed credentials are tried at once.
type Logins[S Session] struct {
	pool Pool[[sha256.Size]byte, *login[S]]
}

// Do runs work on the shared session, which it opens if there is none. After
// open has failed twice as UNAUTHORIZED, that error stands for three minutes.
//
// It is for clients whose calls take no context. If work outlasts the context,
// or what the controller waits, closing the session ends it.
func Do[S Session, T any](ctx context.Context, l *Logins[S], address string, secret *actuatorv1.Credentials,
	open func(context.Context) (S, sdk.Error), work func(S) (T, error),
) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	key := sha256.Sum256(append(sdk.JSON(secret.GetData()), address...))
	session, err := l.pool.Get(key, func() *login[S] { return new(login[S]) }).get(ctx, open)
	if err != nil {
		return none, err
	}
	var result T
	var failure error
	done := sdk.Go(ctx, func(context.Context) sdk.Error {
		result, failure = work(session)
		return nil
	})
	select {
	case panicked := <-done:
		return result, cmp.Or[error](panicked, failure)
	case <-ctx.Done():
		_ = session.Close() // The next call opens another.
		return none, sdk.Transient("Timeout", "%s has not answered in time", address)
	}
}

type login[S Session] struct {
	opening Listing[S]

	mu       sync.Mutex
	session  *S
	refusals int
	refusal  sdk.Error
	refused  time.Time
}

func (l *login[S]) get(ctx context.Context, open func(context.Context) (S, sdk.Error)) (S, sdk.Error) {
	if session, known, err := l.known(); known {
		return session, err
	}
	// A negative age joins a login that is under way, and none that has ended.
	return l.opening.Get(ctx, -1, func(ctx context.Context) (S, sdk.Error) {
		if session, known, err := l.known(); known {
			return session, err
		}
		ctx, cancel := context.WithTimeout(ctx, openTimeout)
		defer cancel()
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
func (l *login[S]) known() (session S, known bool, _ sdk.Error) {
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
func (l *login[S]) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil {
		return nil
	}
	return (*l.session).Close()
}
