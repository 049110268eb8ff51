package vim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/types"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Kind is what a task does, in the words that its errors begin with.
type Kind string

// The kinds of task.
const (
	Clone     Kind = "cloning the template"
	Configure Kind = "configuring the VM"
	PowerOn   Kind = "powering the VM on"
	PowerOff  Kind = "powering the VM off"
	Detach    Kind = "detaching volumes"
	Destroy   Kind = "destroying the VM"
	editGroup Kind = "editing the VM group"
)

const (
	// A failed task is tried again after a delay that doubles from firstBackoff.
	firstBackoff = 2 * time.Second
	maxBackoff   = 32 * time.Second
	// taskMemory is how long a finished task is remembered.
	taskMemory = 10 * time.Minute
)

// Task is a vCenter task as it was last read. The zero value is no task.
type Task struct {
	Kind Kind
	// Owner is nil for a clone that cannot be traced to a Machine. It has only a
	// UID if another process began the clone.
	Owner *actuatorv1.Owner
	// Entity is the VM that it acts on; for a clone, the template.
	Entity  Ref
	Running bool
	Percent int32
	// Seen is when this process learned of it.
	Seen time.Time
	// Err is why it failed.
	Err error

	ref        Ref
	cancelable bool
	ended      time.Time
	// retries counts the failures just before it.
	retries int
	retryAt time.Time
}

// A task does not say what it is cloning to. So a clone's call carries the
// Machine's UID as its operation ID, for the task to show as its activation ID.
// Where vCenter does not show it, the clone is merely untraced.
func cloneLabel(uid string) string { return "millwright-" + uid + "-clone" }

var labelledUID = regexp.MustCompile(`millwright-(.+)-clone`)

type taskTable struct {
	running map[Ref]*Task
	// latest is by Machine UID.
	latest map[string]*Task
	// known are the tasks on vCenter's list that need no first look.
	known map[Ref]bool
	// unread is why one of the others, which may be a clone, could not be read.
	unread error
}

func newTaskTable() taskTable {
	return taskTable{running: map[Ref]*Task{}, latest: map[string]*Task{}, known: map[Ref]bool{}}
}

func (t taskTable) add(task *Task) {
	t.running[task.ref], t.known[task.ref] = task, true
	if task.Owner == nil {
		return
	}
	uid := task.Owner.GetUid()
	if last := t.latest[uid]; last != nil && last.Err != nil && last.Kind == task.Kind {
		task.retries = last.retries + 1
	}
	t.latest[uid] = task
}

// busy reports whether a task is worth a read that nobody asked for.
func (t taskTable) busy() bool {
	for task := range maps.Values(t.running) {
		if task.Owner != nil {
			return true
		}
	}
	return false
}

// cloning lists the UIDs of the Machines that have a clone running.
func (t taskTable) cloning() (uids []string) {
	for task := range maps.Values(t.running) {
		if task.Kind == Clone && task.Owner != nil {
			uids = append(uids, task.Owner.GetUid())
		}
	}
	return uids
}

func (t taskTable) allLatest() (tasks []Task) {
	for task := range maps.Values(t.latest) {
		tasks = append(tasks, *task)
	}
	return tasks
}

// taskFindings is one read of the tasks.
type taskFindings struct {
	listed []Ref
	// followed were running before this read. One that has no info has aged out.
	followed []Ref
	infos    map[Ref]types.TaskInfo
	// unread have a fault in place of their info, which says nothing of their state.
	unread map[Ref]error
	// touched are the VMs that finished tasks may have changed.
	touched []Ref
}

func (s *Session) readTasks(ctx context.Context) (*taskFindings, error) {
	s.mu.Lock()
	known, entities := maps.Clone(s.tasks.known), map[Ref]Ref{}
	for ref, task := range s.tasks.running {
		entities[ref] = task.Entity
	}
	s.mu.Unlock()

	found := &taskFindings{followed: slices.Collect(maps.Keys(entities)), infos: map[Ref]types.TaskInfo{}, unread: map[Ref]error{}}
	if err := s.readInfos(ctx, found, append(slices.Clip(found.followed), *s.client().ServiceContent.TaskManager)); err != nil {
		return nil, err
	}
	unknown := slices.DeleteFunc(slices.Clone(found.listed), func(ref Ref) bool { return known[ref] })
	if err := s.readInfos(ctx, found, unknown); err != nil {
		return nil, err
	}
	for ref, entity := range entities {
		if info := found.infos[ref]; !inFlight(info) {
			if made, ok := info.Result.(Ref); ok {
				entity = made
			}
			if entity.Type == "VirtualMachine" {
				found.touched = append(found.touched, entity)
			}
		}
	}
	return found, nil
}

func (s *Session) readInfos(ctx context.Context, into *taskFindings, refs []Ref) error {
	contents, err := s.retrieve(ctx, exactly(refs...), properties("TaskManager", "recentTask"), properties("Task", "info"))
	for _, content := range contents {
		switch err, isTask := incomplete(content), content.Obj.Type == "Task"; {
		case isTask && unsettled(err):
			into.unread[content.Obj] = err
		case isTask:
			into.infos[content.Obj] = property[types.TaskInfo](content, "info")
		case err != nil:
			return err
		default:
			into.listed = property[types.ArrayOfManagedObjectReference](content, "recentTask").ManagedObjectReference
		}
	}
	return err
}

func inFlight(info types.TaskInfo) bool {
	return info.State == types.TaskInfoStateQueued || info.State == types.TaskInfoStateRunning
}

// apply reports whether a task ended.
func (t *taskTable) apply(found *taskFindings) (ended bool) {
	if found == nil {
		return false
	}
	for _, ref := range found.followed {
		if found.unread[ref] != nil {
			continue
		}
		task, info := t.running[ref], found.infos[ref]
		if inFlight(info) {
			task.Percent, task.cancelable = info.Progress, info.Cancelable && !info.Cancelled
			continue
		}
		delete(t.running, ref)
		next, err := outcome(task.Kind, info)
		if next != nil {
			task.ref, t.running[*next] = *next, task
			continue
		}
		task.Running, task.ended, ended = false, time.Now(), true
		if err != nil {
			task.Err = fmt.Errorf("%s: %w", task.Kind, err)
		}
	}
	known := make(map[Ref]bool, len(found.listed))
	t.unread = nil
	for _, ref := range found.listed {
		if err := found.unread[ref]; err != nil && !t.known[ref] {
			t.unread = err
			continue
		}
		if info := found.infos[ref]; !t.known[ref] && inFlight(info) && strings.HasPrefix(info.DescriptionId, "VirtualMachine.clone") {
			t.add(discovered(ref, info))
		}
		known[ref] = true
	}
	for ref := range t.running {
		known[ref] = true
	}
	t.known = known
	maps.DeleteFunc(t.latest, func(_ string, task *Task) bool { return !task.Running && time.Since(task.ended) > taskMemory })
	return ended
}

// discovered is a clone that somebody else began, or whose reply was lost.
func discovered(ref Ref, info types.TaskInfo) *Task {
	task := &Task{Kind: Clone, Running: true, Percent: info.Progress, Seen: time.Now(), ref: ref, cancelable: info.Cancelable}
	if info.Entity != nil {
		task.Entity = *info.Entity
	}
	if label := labelledUID.FindStringSubmatch(info.ActivationId); label != nil {
		task.Owner = &actuatorv1.Owner{Uid: label[1]}
	}
	return task
}

// outcome reads a task that has ended. The work may go on in a next task.
func outcome(kind Kind, info types.TaskInfo) (next *Ref, err error) {
	if info.Error != nil {
		err = faultError{*info.Error}
	} else if result, ok := info.Result.(types.ClusterPowerOnVmResult); ok {
		switch {
		case len(result.NotAttempted) > 0:
			err = faultError{result.NotAttempted[0].Fault}
		case len(result.Attempted) > 0:
			next = result.Attempted[0].Task
		default:
			err = errors.New("DRS made a recommendation that a person must approve")
		}
	}
	var state *types.InvalidPowerState
	if _, ok := fault.As(err, &state); ok {
		if (kind == PowerOn && state.ExistingState == types.VirtualMachinePowerStatePoweredOn) ||
			(kind == PowerOff && state.ExistingState == types.VirtualMachinePowerStatePoweredOff) {
			return nil, nil
		}
	}
	return next, err
}

// Latest returns the last task that this session knows a Machine to have had.
func (s *Session) Latest(uid string) Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	if task := s.tasks.latest[uid]; task != nil {
		return *task
	}
	return Task{}
}

// Backoff returns how much longer the failure of a Machine's latest task should
// be reported, before the work is tried again. The first call starts the clock,
// so that no failure goes unseen.
func (s *Session) Backoff(uid string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	task := s.tasks.latest[uid]
	if task == nil || task.Err == nil {
		return 0
	}
	if task.retryAt.IsZero() {
		task.retryAt = time.Now().Add(min(firstBackoff<<min(task.retries, 8), maxBackoff))
	}
	return max(0, time.Until(task.retryAt))
}

// Clones asks vCenter which clones are in flight. It returns the Machine's own,
// and those that cannot be traced to any Machine.
func (s *Session) Clones(ctx context.Context, uid string) (own, untraced []Task, err error) {
	if err := s.refresh(ctx); err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for task := range maps.Values(s.tasks.running) {
		if task.Kind == Clone && task.Owner == nil {
			untraced = append(untraced, *task)
		} else if task.Kind == Clone && task.Owner.GetUid() == uid {
			own = append(own, *task)
		}
	}
	return own, untraced, s.tasks.unread
}
