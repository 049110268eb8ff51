package scope

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

type session struct {
	context.Context
	cancel context.CancelFunc
}

func (s session) IsConnected() bool { return s.Err() == nil }
func (s session) Close() error      { s.cancel(); return nil }

// server takes a second to accept the password "right", or to refuse another.
type server struct {
	logins Logins[session]
	tries  atomic.Int32
	// stuck sessions ignore Close.
	stuck bool
}

func (s *server) do(password string, work func(session)) (session, string) {
	return s.doUntil(context.Background(), password, work)
}

func (s *server) doUntil(ctx context.Context, password string, work func(session)) (session, string) {
	open := func(context.Context) (session, sdk.Error) {
		s.tries.Add(1)
		if <-time.After(time.Second); password != "right" {
			return session{}, sdk.Unauthorized("Refused", "no")
		}
		if s.stuck {
			return session{context.Background(), func() {}}, nil
		}
		ctx, cancel := context.WithCancel(context.Background())
		return session{ctx, cancel}, nil
	}
	secret := &actuatorv1.Credentials{Data: map[string][]byte{"password": []byte(password)}}
	used, err := WithSession(ctx, &s.logins, "host", secret, open, func(_ context.Context, s session) (session, error) { work(s); return s, nil })
	if coded, ok := errors.AsType[sdk.Error](err); ok {
		return used, coded.Reason()
	}
	return used, ""
}

func nothing(session) {}

func TestCallsShareOneLoginUntilItIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() { s.do("right", nothing) })
		}
		calls.Wait()
		first, _ := s.do("right", nothing)
		if first.cancel(); s.tries.Load() != 1 {
			t.Fatalf("%d logins", s.tries.Load())
		}
		if next, reason := s.do("right", nothing); reason != "" || !next.IsConnected() {
			t.Errorf("no new session: %s", reason)
		}
	})
}

func TestRefusedCredentialsAreTriedTwiceInThreeMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		for _, want := range []int32{2, 4} {
			for range 17 {
				if _, reason := s.do("wrong", nothing); reason != "Refused" {
					t.Fatalf("got %q", reason)
				}
				<-time.After(10 * time.Second)
			}
			if got := s.tries.Load(); got != want {
				t.Fatalf("%d tries, want %d", got, want)
			}
			<-time.After(21 * time.Second)
		}
		s.do("wrong", nothing)
		s.do("wrong", nothing)
		if _, reason := s.do("right", nothing); reason != "" {
			t.Errorf("changed credentials got %s", reason)
		}
	})
}

func TestWorkThatHangsOrPanicsIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		began := time.Now()
		// The bubble would report a deadlock if the session were left open.
		if _, reason := s.do("right", func(s session) { <-s.Done() }); reason != "Timeout" || time.Since(began) >= 15*time.Second {
			t.Errorf("got %q after %s", reason, time.Since(began))
		}
		if _, reason := s.do("right", func(session) { panic("bug") }); reason != "Panic" {
			t.Errorf("got %q", reason)
		}
	})
}

func TestIdleLoginIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		old, _ := s.do("right", nothing)
		<-time.After(idleAfter + time.Minute)
		if s.do("another", nothing); old.IsConnected() {
			t.Error("it is still open")
		}
	})
}

func TestCallThatIsGivenUpOnEndsNoOther(t *testing.T) {
	for name, patience := range map[string]time.Duration{"cancelled": 6 * time.Second, "slow": time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var s server
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			go s.doUntil(ctx, "right", func(s session) { <-s.Done() })
			<-time.After(5 * time.Second)
			used, reason := s.do("right", func(s session) {
				if <-time.After(10 * time.Second); !s.IsConnected() {
					t.Errorf("a %s call has closed the session under another", name)
				}
			})
			if reason != "" || used.IsConnected() {
				t.Errorf("%s: got %q; still open after its last call: %v", name, reason, used.IsConnected())
			}
		})
	}
}

// A client whose reader is stuck never learns that it was closed.
func TestSessionThatHungIsNotUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := server{stuck: true}
		s.do("right", func(session) { <-t.Context().Done() })
		if s.do("right", nothing); s.tries.Load() != 2 {
			t.Errorf("%d logins, want 2", s.tries.Load())
		}
	})
}
