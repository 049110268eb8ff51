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

// Logins keeps one session for each address and Secret, so changed credentials are tried at once.
type Logins[S Session] struct {
	pool Pool[[sha256.Size]byte, *login[S]]
}

// WithSession runs work on the session for an address and a Secret, which it opens if
// there is none. After open has failed twice as UNAUTHORIZED, that error stands for three minutes.
//
// It is for clients whose calls take no context. If work outlasts its context, which
// ends before the controller stops waiting, WithSession returns without it. Later
// calls get a new session, and the old one is closed once no other call waits on it,
// which ends the work. Until then, work should begin nothing after its context ends.
func WithSession[S Session, T any](ctx context.Context, logins *Logins[S], address string, secret *actuatorv1.Credentials,
	open func(context.Context) (S, sdk.Error), work func(context.Context, S) (T, error),
) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	key := sha256.Sum256(append(sdk.JSON(secret.GetData()), address...))
	shared, err := logins.pool.Get(key, func() *login[S] { return new(login[S]) }).join(ctx, open)
	if err != nil {
		return none, err
	}
	defer shared.leave()
	var result T
	var failure error
	done := sdk.Go(ctx, func(ctx context.Context) sdk.Error {
		result, failure = work(ctx, shared.session)
		return nil
	})
	select {
	case panicked := <-done:
		return result, cmp.Or[error](panicked, failure)
	case <-ctx.Done():
		shared.retire()
		return none, sdk.Transient("Timeout", "%s has not answered in time", address)
	}
}

type login[S Session] struct {
	opening Listing[*sharedSession[S]]

	mu       sync.Mutex
	current  *sharedSession[S]
	refusals int
	refusal  sdk.Error
	refused  time.Time
}

// join returns a session that the caller must leave.
func (l *login[S]) join(ctx context.Context, open func(context.Context) (S, sdk.Error)) (*sharedSession[S], sdk.Error) {
	for {
		shared, err := l.known()
		if shared == nil && err == nil {
			// A negative age waits for a login that is under way, and takes none that has ended.
			shared, err = l.opening.Get(ctx, -1, func(ctx context.Context) (*sharedSession[S], sdk.Error) { return l.logIn(ctx, open) })
		}
		if err != nil || shared.join() {
			return shared, err
		}
	}
}

func (l *login[S]) logIn(ctx context.Context, open func(context.Context) (S, sdk.Error)) (*sharedSession[S], sdk.Error) {
	if shared, err := l.known(); shared != nil || err != nil {
		return shared, err
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	session, err := open(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.current, l.refusals = &sharedSession[S]{session: session}, 0
	} else if err.Code() == actuatorv1.ErrorCode_ERROR_CODE_UNAUTHORIZED {
		l.refusals, l.refusal, l.refused = l.refusals%refusalsAllowed+1, err, time.Now()
	}
	return l.current, err
}

// known returns neither a session nor an error if a new login is due.
func (l *login[S]) known() (*sharedSession[S], sdk.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil && !l.current.usable() {
		l.current.retire()
		l.current = nil
	}
	if left := refusalPeriod - time.Since(l.refused); l.refusals == refusalsAllowed && left > 0 {
		return nil, l.refusal.WithRetryDelay(left)
	}
	return l.current, nil
}

// Close ends the session, if there is one.
func (l *login[S]) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.retire()
	}
	return nil
}
