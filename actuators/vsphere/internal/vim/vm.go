package vim

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

const (
	powerPath     = "runtime.powerState"
	primaryIPPath = "guest.ipAddress"
	// The rest of extraConfig holds every VM's user data, so only this key is read.
	stampPath = `config.extraConfig["` + StampKey + `"]`
)

var vmProperties = properties("VirtualMachine", "name", "parent", "resourcePool", "config.uuid", "config.instanceUuid", "config.template",
	"runtime.host", "runtime.connectionState", "guest.net", powerPath, primaryIPPath, stampPath)

// VM is a virtual machine as it was last read. It is never changed.
type VM struct {
	Ref, Folder, Pool, Host Ref
	Name                    string
	// The UUIDs are in lower case.
	BIOSUUID, InstanceUUID string
	Template               bool
	Power                  types.VirtualMachinePowerState
	// Connected is false while vCenter cannot reach the VM, and so cannot vouch for Power.
	Connected bool
	// IPs are those of its virtual NICs.
	IPs []string
	// Stamp is nil if there is none.
	Stamp *Stamp

	primaryIP string
	readAt    time.Time
}

// On reports whether the VM is powered on.
func (vm *VM) On() bool { return vm.Power == types.VirtualMachinePowerStatePoweredOn }

// Halfmade reports whether the VM has no configuration to read, as during its clone.
func (vm *VM) Halfmade() bool { return vm.BIOSUUID == "" }

func newVM(content types.ObjectContent) *VM {
	vm := &VM{
		Ref: content.Obj, Folder: property[Ref](content, "parent"), Pool: property[Ref](content, "resourcePool"), Host: property[Ref](content, "runtime.host"),
		Name:         unescape(property[string](content, "name")),
		BIOSUUID:     strings.ToLower(property[string](content, "config.uuid")),
		InstanceUUID: strings.ToLower(property[string](content, "config.instanceUuid")),
		Template:     property[bool](content, "config.template"),
		Power:        property[types.VirtualMachinePowerState](content, powerPath),
		Connected:    property[types.VirtualMachineConnectionState](content, "runtime.connectionState") == types.VirtualMachineConnectionStateConnected,
		primaryIP:    property[string](content, primaryIPPath), readAt: time.Now(),
	}
	stamp, _ := property[types.OptionValue](content, stampPath).Value.(string)
	vm.Stamp = parseStamp(stamp)

	nics := property[types.ArrayOfGuestNicInfo](content, "guest.net").GuestNicInfo
	slices.SortStableFunc(nics, func(a, b types.GuestNicInfo) int { return cmp.Compare(a.DeviceConfigId, b.DeviceConfigId) })
	for _, nic := range nics {
		for _, ip := range nic.IpAddress {
			// The guest's own bridges and tunnels link to no device.
			if nic.DeviceConfigId > 0 && ip != "" && !slices.Contains(vm.IPs, ip) {
				vm.IPs = append(vm.IPs, ip)
			}
		}
	}
	return vm
}

// Key is a UUID to search by. Copies of a VM may share its BIOS UUID.
type Key struct {
	UUID string
	// Instance selects vCenter's own UUID rather than the BIOS UUID.
	Instance bool
}

type vmIndex struct {
	byRef map[Ref]*VM
	byKey map[Key][]*VM
}

func newVMIndex() vmIndex { return vmIndex{map[Ref]*VM{}, map[Key][]*VM{}} }

func (vm *VM) keys() []Key { return []Key{{vm.BIOSUUID, false}, {vm.InstanceUUID, true}} }

// set removes the VM if vm is nil.
func (x vmIndex) set(ref Ref, vm *VM) {
	if old := x.byRef[ref]; old != nil {
		delete(x.byRef, ref)
		for _, key := range old.keys() {
			if x.byKey[key] = slices.DeleteFunc(x.byKey[key], func(v *VM) bool { return v == old }); len(x.byKey[key]) == 0 {
				delete(x.byKey, key)
			}
		}
	}
	if vm == nil {
		return
	}
	x.byRef[ref] = vm
	if !vm.Halfmade() {
		for _, key := range vm.keys() {
			x.byKey[key] = append(x.byKey[key], vm)
		}
	}
}

// Recent returns the VMs that had a key in the reader's last round. Finding
// none proves nothing.
func (s *Session) Recent(key Key) []*VM {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.vms.byKey[key])
}

// Find asks vCenter for the VMs that have a key, in any datacenter.
func (s *Session) Find(ctx context.Context, key Key) ([]*VM, error) {
	found, err := methods.FindAllByUuid(ctx, s.login, &types.FindAllByUuid{
		This: *s.client().ServiceContent.SearchIndex, Uuid: key.UUID, VmSearch: true, InstanceUuid: &key.Instance,
	})
	if err != nil {
		return nil, err
	}
	vms, err := s.readVMs(ctx, found.Returnval...)
	if i := slices.IndexFunc(vms, (*VM).Halfmade); i >= 0 {
		return nil, sdk.Transient("VMInaccessible", "vCenter has VM %q, but cannot read its configuration", vms[i].Name)
	}
	return vms, err
}

// FindByName asks vCenter for the VM of this name in a folder. It returns nil if there is none.
func (s *Session) FindByName(ctx context.Context, folder Ref, name string) (*VM, error) {
	found, err := methods.FindChild(ctx, s.login, &types.FindChild{This: *s.client().ServiceContent.SearchIndex, Entity: folder, Name: name})
	if err != nil || found.Returnval == nil || found.Returnval.Type != "VirtualMachine" {
		return nil, err
	}
	vms, err := s.readVMs(ctx, *found.Returnval)
	if len(vms) == 0 {
		return nil, err
	}
	return vms[0], nil
}

func (s *Session) readVMs(ctx context.Context, refs ...Ref) (vms []*VM, err error) {
	contents, err := s.retrieve(ctx, exactly(refs...), vmProperties)
	for _, content := range contents {
		if err := incomplete(content); err != nil {
			return nil, err
		}
		vms = append(vms, newVM(content))
	}
	return vms, err
}

// Hardware is what a VM is made of.
type Hardware struct {
	Devices object.VirtualDeviceList
	// VMX is the datastore path of its configuration file.
	VMX string
	// Snapshots are the devices that it had at each of its snapshots.
	Snapshots []object.VirtualDeviceList
}

// Hardware asks vCenter what a VM is made of now.
func (s *Session) Hardware(ctx context.Context, vm *VM) (Hardware, error) {
	read, err := load[mo.VirtualMachine](ctx, s, vm.Ref, "config.hardware.device", "config.files", "snapshot")
	if err != nil {
		return Hardware{}, err
	}
	// Every VM has devices. Seeing none must not pass for having no volumes.
	if read.Config == nil || len(read.Config.Hardware.Device) == 0 {
		return Hardware{}, sdk.Transient("VMInaccessible", "vCenter cannot read the devices of VM %q", vm.Name)
	}
	built := Hardware{Devices: read.Config.Hardware.Device, VMX: read.Config.Files.VmPathName}
	if read.Snapshot != nil {
		built.Snapshots, err = s.snapshotDevices(ctx, read.Snapshot.RootSnapshotList)
	}
	return built, err
}

func (s *Session) snapshotDevices(ctx context.Context, trees []types.VirtualMachineSnapshotTree) (all []object.VirtualDeviceList, _ error) {
	for _, tree := range trees {
		snapshot, err := load[mo.VirtualMachineSnapshot](ctx, s, tree.Snapshot, "config.hardware")
		if err != nil {
			return nil, err
		}
		later, err := s.snapshotDevices(ctx, tree.ChildSnapshotList)
		if err != nil {
			return nil, err
		}
		all = append(append(all, snapshot.Config.Hardware.Device), later...)
	}
	return all, nil
}

// ExtraConfig asks vCenter for one of a VM's extraConfig values.
func (s *Session) ExtraConfig(ctx context.Context, vm *VM, key string) (string, error) {
	path := `config.extraConfig["` + key + `"]`
	contents, err := s.retrieve(ctx, exactly(vm.Ref), properties(vm.Ref.Type, path))
	if len(contents) == 0 {
		return "", err
	}
	value, _ := property[types.OptionValue](contents[0], path).Value.(string)
	return value, incomplete(contents[0])
}
