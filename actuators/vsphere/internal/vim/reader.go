package vim

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	// leastPause separates any two rounds, so that waiting callers share one. After a
	// slow round, the pause is a quarter as long as that was.
	leastPause = 50 * time.Millisecond
	// retryPause follows a failure. No other pause is longer.
	retryPause = 750 * time.Millisecond
)

// detailAge is how late a change may be seen that is not watched, such as a second address. A guest's
// list of addresses changes with each of its pods. Up to 10,000 VMs, at most 2,000 are read a minute.
func detailAge(vms int) time.Duration {
	return min(max(time.Minute, time.Duration(vms)*time.Minute/2000), 5*time.Minute)
}

// reader keeps a session's VMs and tasks up to date. A watch tells it what to
// read. Nothing else changes them, so what callers see never goes back in time.
type reader struct {
	*Session
	// own watches view, which holds the members: the tracked VMs and the running tasks.
	own     *watch
	view    Ref
	members map[Ref]bool
	// entering says since when a new member has not been reported. One that is destroyed first never is.
	entering map[Ref]time.Time
	// again are the objects that a round could not settle.
	again     map[Ref]bool
	detailsAt time.Time

	discovery    *watch
	listingBroke bool
	rediscoverAt time.Time
}

// round is one pass of the reader.
type round struct {
	done chan struct{}
	err  error
}

func newRound() *round { return &round{done: make(chan struct{})} }

func (r *round) end(err error) {
	if r != nil {
		r.err = err
		close(r.done)
	}
}

func (r *round) wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// errNotRead stands for the outcome of the reader's last round, before its first.
var errNotRead = errors.New("vCenter has not been read yet")

// needsCaller reports whether the reader waits for a call, and does not try again by itself.
func needsCaller(err error) bool {
	return errors.Is(err, errNotRead) || err != nil && Classify(err).Code() != actuatorv1.ErrorCode_ERROR_CODE_TRANSIENT
}

// ready returns the reader's error at once while that keeps trying, so a vCenter that hangs holds up no call.
func (s *Session) ready(ctx context.Context) error {
	s.mu.Lock()
	err := s.err
	s.mu.Unlock()
	if needsCaller(err) {
		return s.refresh(ctx)
	}
	return err
}

// refresh waits for a read of vCenter's list of tasks that begins after this call.
func (s *Session) refresh(ctx context.Context) error {
	s.mu.Lock()
	if s.alive.Err() != nil {
		s.mu.Unlock()
		return s.alive.Err()
	}
	if s.agenda.asked == nil {
		s.agenda.asked = newRound()
	}
	asked := s.agenda.asked
	s.mu.Unlock()
	s.wakeReader()
	return asked.wait(ctx)
}

func (s *Session) wakeReader() {
	select {
	case s.work <- struct{}{}:
	default:
	}
}

func (s *Session) read() {
	r := reader{Session: s, entering: map[Ref]time.Time{}, again: map[Ref]bool{}}
	var due <-chan time.Time
	for s.alive.Err() == nil {
		select {
		case <-s.work:
		case <-due:
		case <-s.alive.Done():
		}
		began := time.Now()
		err := r.round()
		switch {
		case needsCaller(err):
			due = nil
		case err != nil || len(r.again)+len(r.entering) > 0:
			due = time.After(retryPause)
		default:
			due = time.After(time.Until(r.detailsAt))
		}
		<-time.After(min(max(leastPause, time.Since(began)/4), retryPause))
	}
	_ = r.round() // It fails, and so releases whoever asked last.
}

func (r *reader) round() error {
	var asked *round
	found, err := recovering(r.alive, func(ctx context.Context) (findings, error) {
		r.mu.Lock()
		asked, r.agenda.asked = r.agenda.asked, nil
		failed := r.err != nil
		r.mu.Unlock()
		if err := ctx.Err(); err != nil {
			return findings{}, err
		}
		if err := r.login.renew(ctx, time.Time{}); err != nil {
			return findings{}, err
		}
		if err := r.keepWatching(ctx); err != nil {
			return findings{}, err
		}
		if err := r.keepDiscovering(ctx); err != nil {
			return findings{}, err
		}
		if failed { // What that round was to read is lost.
			r.detailsAt = time.Time{}
		}
		return r.gather(ctx, r.plan(), asked != nil || failed)
	})
	r.record(found, err)
	if asked.end(err); err == nil {
		r.updateView(r.alive)
	}
	return err
}

// keepWatching replaces the watch of the tracked objects, if that is over.
func (r *reader) keepWatching(ctx context.Context) error {
	if !r.own.over() {
		return nil
	}
	if err := r.discard(ctx, r.own); err != nil {
		return err
	}
	created, err := methods.CreateListView(ctx, r.login, &types.CreateListView{This: *r.client().ServiceContent.ViewManager})
	if err != nil {
		return err
	}
	// All is read again, so a watch that keeps failing amounts to polling, and not to silence.
	r.view, r.members, r.detailsAt = created.Returnval, map[Ref]bool{}, time.Time{}
	r.own = r.begin(&watch{props: []types.PropertySpec{vmSigns, taskSigns}, pause: leastPause, report: r.noteUpdates},
		func(context.Context) (Ref, error) { return created.Returnval, nil })
	return nil
}

func (s *Session) noteUpdates(updates []types.ObjectUpdate, _ bool) {
	if len(updates) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.agenda.updates = append(s.agenda.updates, updates...)
		s.wakeReader()
	}
}

// updateView makes the view hold what is tracked. A failure ends the watch.
func (r *reader) updateView(ctx context.Context) {
	r.mu.Lock()
	want := maps.Clone(r.tracked)
	for ref := range r.tasks.running {
		want[ref] = true
	}
	r.mu.Unlock()
	change := types.ModifyListView{This: r.view, Add: missingFrom(r.members, want), Remove: missingFrom(want, r.members)}
	if r.members == nil || len(change.Add)+len(change.Remove) == 0 {
		return
	}
	reply, err := methods.ModifyListView(ctx, r.login, &change)
	if err != nil {
		r.own.stop()
		r.members = nil
		return
	}
	r.members = want
	for _, ref := range change.Add {
		r.entering[ref] = time.Now()
	}
	for _, unresolved := range reply.Returnval {
		if want[unresolved] {
			delete(r.members, unresolved)
			r.again[unresolved] = true
		}
	}
}

func missingFrom(have, want map[Ref]bool) (missing []Ref) {
	for ref := range want {
		if !have[ref] {
			missing = append(missing, ref)
		}
	}
	return missing
}

// record publishes a round.
func (r *reader) record(found findings, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err = err; err != nil {
		if needsCaller(err) || r.alive.Err() != nil {
			r.cloneQueues.setRunning(r.Session, nil) // Nobody would see them end.
		}
		r.notify()
		return
	}
	for ref, vm := range found.vms {
		r.vms.set(ref, vm)
		r.tracked[ref] = true
	}
	for _, ref := range found.gone {
		r.vms.set(ref, nil)
		delete(r.tracked, ref)
		delete(r.members, ref) // A view drops what is destroyed.
	}
	if ended := r.tasks.apply(found.tasks); ended || len(found.vms)+len(found.gone) > 0 || found.listed != r.listed {
		r.listed = found.listed
		r.notify()
	}
	if len(r.tasks.unseen) > 0 || len(r.discovered) > 0 {
		r.wakeReader()
	}
	r.cloneQueues.setRunning(r.Session, r.tasks.cloning())
}
