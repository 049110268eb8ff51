package actuator

import (
	"context"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/vim"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Watch implements [sdk.Watcher]. It makes no call of its own: it shows what
// the session's reader sees, and the calls that follow answer from the same.
func (a *Actuator) Watch(ctx context.Context, req *actuatorv1.WatchRequest, stream *sdk.Stream) sdk.Error {
	at, err := locate(ctx, req.GetPlacement(), req.GetProviderSpec())
	if err != nil {
		return vim.Classify(err)
	}
	session, release, err := a.connect(ctx, at, req.GetCredentials(), "")
	if err != nil {
		return vim.Classify(err)
	}
	defer release()
	if req.GetScope() != "" && req.GetScope() != scope(session) {
		return sdk.Unauthorized("DifferentVCenter", "%s leads to %s, not to %s", at.Server, scope(session), req.GetScope())
	}
	return vim.Classify(session.Observe(ctx, func(vms []*vim.VM, tasks []vim.Task) error {
		return stream.Publish(listing(scope(session), vms, tasks))
	}))
}

// listing shows a running task as progress, so that its end is an event even if
// it fails. It leaves the percentage out, which would wake a Machine for nothing.
func listing(scope string, vms []*vim.VM, tasks []vim.Task) (instances []*actuatorv1.Instance) {
	running, latest := map[vim.Ref]vim.Task{}, map[string]vim.Task{}
	for _, task := range tasks {
		latest[task.Owner.GetUid()] = task
		if task.Running && task.Kind != vim.Clone {
			running[task.Entity] = task
		}
	}
	byProviderID := map[string]*vim.VM{}
	for _, vm := range vms {
		// Of VMs that share a BIOS UUID, the stream can name one. It must always be the same one.
		if other := byProviderID[vm.BIOSUUID]; !vm.Template && !vm.Halfmade() && (other == nil || older(vm.Ref, other.Ref)) {
			byProviderID[vm.BIOSUUID] = vm
		}
	}
	for _, vm := range byProviderID {
		instance, last := describe(vm), latest[vm.InstanceUUID]
		delete(latest, vm.InstanceUUID)
		if last.Kind == vim.Clone && !vm.On() {
			instance.State = actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONING
		}
		if task, ok := running[vm.Ref]; ok {
			instance.Progress = &actuatorv1.Progress{Stage: "Working", Message: string(task.Kind)}
		} else if last.Running {
			instance.Progress = cloning(nil, 0).GetProgress()
		}
		instances = append(instances, instance)
	}
	for _, task := range latest {
		if task.Running && task.Kind == vim.Clone {
			instances = append(instances, cloning(task.Owner, 0))
		}
	}
	for _, instance := range instances {
		instance.Scope = scope
	}
	return instances
}

// older compares IDs such as "vm-99" and "vm-100".
func older(a, b vim.Ref) bool {
	return len(a.Value) < len(b.Value) || (len(a.Value) == len(b.Value) && a.Value < b.Value)
}
