package actuator

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/actuators/azure/internal/azure"
	"github.com/millwright-dev/millwright/actuators/azure/internal/spec"
	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Delete removes the VM, and then each part that is left, whether or not there ever was a VM.
func (a *Actuator) Delete(ctx context.Context, req *actuatorv1.DeleteRequest) (*actuatorv1.Instance, sdk.Error) {
	m, err := a.open(req.GetMachine())
	if err != nil && err.Code() == invalidConfig {
		return sdk.Absent(""), nil // It names no place where anything could be.
	}
	if err != nil {
		return nil, err
	}
	switch vm, err := m.client.VM(ctx, m.Group, m.Name); {
	case err != nil:
		return nil, err
	case m.owns(vm):
		return m.deleteVM(ctx, vm)
	default:
		return m.deleteParts(ctx, vm != nil)
	}
}

func (m *machine) deleteVM(ctx context.Context, vm *azure.VM) (*actuatorv1.Instance, sdk.Error) {
	var err error
	switch {
	case vm.State() == "Deleting":
	case !m.client.ComputeWrites.Allow():
		return m.queued(deleting), nil
	case m.spareDisks(vm):
		err = begun(m.client.VMs.BeginUpdate(ctx, m.Group, m.Name, armcompute.VirtualMachineUpdate{Properties: &armcompute.VirtualMachineProperties{
			StorageProfile: &armcompute.StorageProfile{DataDisks: vm.Properties.StorageProfile.DataDisks},
		}}, nil))
	default:
		err = begun(m.client.VMs.BeginDelete(ctx, m.Group, m.Name, nil))
	}
	if err != nil {
		return nil, azure.Classify(err)
	}
	return m.working(deleting, "DeletingVM", "deleting the VM"), nil
}

// dataDisks names the providerSpec's data disks that have a policy.
func (m *machine) dataDisks(policy machinev1.DiskDeletionPolicyType) (names []string) {
	var s struct{ DataDisks []machinev1.DataDisk }
	_ = json.Unmarshal(m.request.GetProviderSpec(), &s) // Failing that, each disk's deleteOption decides.
	for _, disk := range s.DataDisks {
		if disk.DeletionPolicy == policy && spec.CheckName("nameSuffix", disk.NameSuffix) == nil {
			names = append(names, m.DataDisk(disk.NameSuffix))
		}
	}
	return names
}

// spareDisks edits vm to keep the disks whose policy has since become Detach, and says whether there were any.
func (m *machine) spareDisks(vm *azure.VM) (changed bool) {
	for _, name := range m.dataDisks(machinev1.DiskDeletionPolicyTypeDetach) {
		for _, disk := range vm.Properties.StorageProfile.DataDisks {
			if strings.EqualFold(ptr.Deref(disk.Name, ""), name) && ptr.Deref(disk.DeleteOption, "") == armcompute.DiskDeleteOptionTypesDelete {
				disk.DeleteOption, changed = new(armcompute.DiskDeleteOptionTypesDetach), true
			}
		}
	}
	return changed
}

// deleteParts goes in order, as a public IP cannot be deleted before its NIC.
func (m *machine) deleteParts(ctx context.Context, foreignVM bool) (*actuatorv1.Instance, sdk.Error) {
	reads := []func(context.Context) (part, sdk.Error){m.nic, m.publicIP}
	for _, name := range append(m.dataDisks(machinev1.DiskDeletionPolicyTypeDelete), m.OSDisk()) {
		reads = append(reads, func(ctx context.Context) (part, sdk.Error) { return m.disk(ctx, name) })
	}
	for _, read := range reads {
		p, err := read(ctx)
		if err != nil {
			return nil, err
		}
		if p.exists && m.ownsPart(p.tags) && (!foreignVM || m.stamped(p.tags) && !p.attached) {
			return m.remove(p, deleting)
		}
	}
	if err := m.deleteSet(ctx); err != nil {
		return nil, err
	}
	return m.absent(), nil
}

func (m *machine) remove(p part, state actuatorv1.InstanceState) (*actuatorv1.Instance, sdk.Error) {
	writes := m.client.NetworkWrites
	if p.kind == "disk" {
		writes = m.client.ComputeWrites
	}
	switch {
	case p.state == "Deleting":
	case p.attached:
		return m.working(state, "DeletingParts", "waiting for the "+p.kind+" "+p.name+" to be detached"), nil
	case !writes.Allow():
		return m.queued(state), nil
	default:
		if err := azure.Classify(p.remove()); err != nil {
			return nil, err
		}
	}
	return m.working(state, "DeletingParts", "deleting the "+p.kind+" "+p.name), nil
}

// deleteSet removes the MachineSet's availability set after its last member.
func (m *machine) deleteSet(ctx context.Context) sdk.Error {
	if m.Set == "" {
		return nil
	}
	set, err := m.client.Set(ctx, m.Group, m.Set)
	if set == nil || len(set.Properties.VirtualMachines) > 0 {
		return err
	}
	if _, foreign := spec.Tags(set.Tags).Clusters(m.Cluster); foreign {
		return nil
	}
	_, failure := m.client.Sets.Delete(ctx, m.Group, m.Set, nil)
	return azure.Classify(failure)
}
