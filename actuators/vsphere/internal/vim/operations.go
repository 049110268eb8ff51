package vim

import (
	"context"
	"fmt"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// quickTaskWait is how long a call waits for a task that may be quick. One that ends
// in time saves the Machine a stage, and the controller a write.
const quickTaskWait = 400 * time.Millisecond

// maxAwaitedPowerOns keeps a burst's waits from taking all the calls that the controller makes at once.
const maxAwaitedPowerOns = 8

// Clone begins a clone that is named after its Machine.
func (s *Session) Clone(ctx context.Context, owner *actuatorv1.Owner, site Site, datastore Ref, spec types.VirtualMachineCloneSpec) error {
	spec.Location.Pool, spec.Location.Datastore = new(site.PoolRef()), &datastore
	labelled := context.WithValue(ctx, types.ID{}, cloneLabel(owner.GetUid()))
	begun, err := s.object(site.TemplateRef()).Clone(labelled, object.NewFolder(s.client(), site.FolderRef()), owner.GetName(), spec)
	_, err = s.follow(ctx, Task{Kind: Clone, Owner: owner, Entity: site.TemplateRef()}, 0, begun, err)
	return err
}

// Cancel asks vCenter to stop a task, if it offers that. The task may still succeed.
func (s *Session) Cancel(ctx context.Context, task Task) error {
	if !task.cancelable {
		return nil
	}
	_, err := methods.CancelTask(ctx, s.login, &types.CancelTask{This: task.ref})
	return err
}

// Configure sets extraConfig values.
func (s *Session) Configure(ctx context.Context, owner *actuatorv1.Owner, vm *VM, values map[string]string) (Task, error) {
	begun, err := s.object(vm.Ref).Reconfigure(ctx, types.VirtualMachineConfigSpec{ExtraConfig: object.OptionValueListFromMap(values)})
	return s.follow(ctx, Task{Kind: Configure, Owner: owner, Entity: vm.Ref}, quickTaskWait, begun, err)
}

// PowerOn lets DRS choose the host, even in a cluster that is set to manual.
func (s *Session) PowerOn(ctx context.Context, owner *actuatorv1.Owner, vm *VM) (Task, error) {
	datacenter, err := s.above(ctx, vm, "Datacenter")
	if err != nil {
		return Task{}, err
	}
	var begun *object.Task
	res, err := methods.PowerOnMultiVM_Task(ctx, s.login, &types.PowerOnMultiVM_Task{
		This: datacenter, Vm: []Ref{vm.Ref},
		Option: []types.BaseOptionValue{&types.OptionValue{
			Key: string(types.ClusterPowerOnVmOptionOverrideAutomationLevel), Value: string(types.DrsBehaviorFullyAutomated),
		}},
	})
	if err == nil {
		begun = object.NewTask(s.client(), res.Returnval)
	}
	wait := quickTaskWait
	if s.poweringOn() >= maxAwaitedPowerOns {
		wait = 0
	}
	return s.follow(ctx, Task{Kind: PowerOn, Owner: owner, Entity: vm.Ref}, wait, begun, err)
}

func (s *Session) poweringOn() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, task := range s.tasks.running {
		if task.Kind == PowerOn {
			n++
		}
	}
	return n
}

// PowerOff does not wait for the guest to shut down.
func (s *Session) PowerOff(ctx context.Context, owner *actuatorv1.Owner, vm *VM) (Task, error) {
	begun, err := s.object(vm.Ref).PowerOff(ctx)
	return s.follow(ctx, Task{Kind: PowerOff, Owner: owner, Entity: vm.Ref}, quickTaskWait, begun, err)
}

// Detach removes disks from a VM, and keeps their files.
func (s *Session) Detach(ctx context.Context, owner *actuatorv1.Owner, vm *VM, disks object.VirtualDeviceList) (Task, error) {
	var spec types.VirtualMachineConfigSpec
	for _, disk := range disks {
		spec.DeviceChange = append(spec.DeviceChange, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationRemove, Device: disk})
	}
	begun, err := s.object(vm.Ref).Reconfigure(ctx, spec)
	return s.follow(ctx, Task{Kind: Detach, Owner: owner, Entity: vm.Ref}, quickTaskWait, begun, err)
}

// Destroy erases a VM and every disk that is attached to it.
func (s *Session) Destroy(ctx context.Context, owner *actuatorv1.Owner, vm *VM) (Task, error) {
	begun, err := s.object(vm.Ref).Destroy(ctx)
	return s.follow(ctx, Task{Kind: Destroy, Owner: owner, Entity: vm.Ref}, quickTaskWait, begun, err)
}

func (s *Session) object(vm Ref) *object.VirtualMachine {
	return object.NewVirtualMachine(s.client(), vm)
}

// follow takes the result of the call that began a task. It hands the task to
// the reader, and waits a while for it to end.
func (s *Session) follow(ctx context.Context, task Task, wait time.Duration, begun *object.Task, err error) (Task, error) {
	if err != nil {
		return Task{}, fmt.Errorf("%s: %w", task.Kind, err)
	}
	task.ref, task.Running, task.Seen = begun.Reference(), true, time.Now()
	s.mu.Lock()
	s.tasks.add(&task)
	s.tasks.unseen = append(s.tasks.unseen, task.ref)
	s.cloneQueues.setRunning(s, s.tasks.cloning())
	s.notify()
	s.mu.Unlock()
	s.wakeReader()

	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var state Task
	// The task goes on whether or not it can be read now.
	s.await(ctx, func() bool {
		state = task
		return !state.Running || s.err != nil
	})
	return state, nil
}
