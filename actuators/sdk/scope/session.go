package scope

import "sync"

// Session is a connection that can be lost. Both methods must be quick, and
// Close must end the calls that are under way. It may be called more than once.
type Session interface {
	IsConnected() bool
	Close() error
}

// sharedSession counts the calls that wait on a session, so that one that gives up ends no other.
type sharedSession[S Session] struct {
	session S

	mu      sync.Mutex
	calls   int
	retired bool
}

func (s *sharedSession[S]) usable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.retired && s.session.IsConnected()
}

// join fails once the session is retired.
func (s *sharedSession[S]) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.retired {
		s.calls++
	}
	return !s.retired
}

func (s *sharedSession[S]) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls--
	s.closeIfDone()
}

// retire takes no more calls, and closes the session after the last.
func (s *sharedSession[S]) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	s.closeIfDone()
}

func (s *sharedSession[S]) closeIfDone() {
	if s.retired && s.calls == 0 {
		_ = s.session.Close() // Nobody is left to tell.
	}
}
