package actuator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/spec"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/vim"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	providerIDPrefix = "vsphere://"
	clusterIDLabel   = "machine.openshift.io/cluster-api-cluster"
)

// machine is one call's Machine, with its vCenter.
type machine struct {
	*actuatorv1.Machine
	actuator  *Actuator
	at        placement
	vcenter   *vim.Session
	name, uid string
}

func (a *Actuator) open(ctx context.Context, wire *actuatorv1.Machine, at placement) (*machine, func(), error) {
	owner := wire.GetOwner()
	secretID := owner.GetInstallation() + "/" + owner.GetNamespace() + "/" + wire.GetCredentials().GetSecretName()
	session, release, err := a.connect(ctx, at, wire.GetCredentials(), secretID)
	return &machine{wire, a, at, session, owner.GetName(), owner.GetUid()}, release, err
}

// instanceKey finds the VM without a provider ID. A clone's instance UUID is its
// Machine's UID, as in OpenShift.
func (m *machine) instanceKey() vim.Key {
	return vim.Key{UUID: strings.ToLower(cmp.Or(m.at.Adopt, m.uid)), Instance: true}
}

func (m *machine) key() vim.Key {
	if id := m.GetProviderId(); id != "" {
		return vim.Key{UUID: strings.TrimPrefix(strings.ToLower(id), providerIDPrefix)}
	}
	return m.instanceKey()
}

// recent returns the VM as the shared reader last saw it. Nil proves nothing.
func (m *machine) recent() *vim.VM {
	vm, _ := m.choose(m.vcenter.Recent(m.key())) // find reports what is wrong.
	return vm
}

// find asks vCenter for the VM. Nil means that there is none.
func (m *machine) find(ctx context.Context) (*vim.VM, error) { return m.findBy(ctx, m.key()) }

func (m *machine) findBy(ctx context.Context, key vim.Key) (*vim.VM, error) {
	vms, err := m.vcenter.Find(ctx, key)
	if err != nil {
		return nil, err
	}
	return m.choose(vms)
}

// lookUp costs no call for a VM that exists.
func (m *machine) lookUp(ctx context.Context) (*vim.VM, error) {
	if vm := m.recent(); vm != nil {
		return vm, nil
	}
	return m.find(ctx)
}

// choose picks the Machine's VM from those that have its UUID. A backup tool's
// replica has the same BIOS UUID and stamp, but its own name and instance UUID.
func (m *machine) choose(vms []*vim.VM) (*vim.VM, error) {
	vms = slices.DeleteFunc(vms, func(vm *vim.VM) bool {
		takenByAnother := m.GetProviderId() == "" && !m.made(vm) && vm.Stamp != nil && vm.Stamp.UID != m.uid
		return vm.Template || takenByAnother
	})
	for _, matches := range []func(*vim.VM) bool{
		func(vm *vim.VM) bool { return vm.InstanceUUID == m.instanceKey().UUID },
		// Registering a VM again can change its instance UUID.
		func(vm *vim.VM) bool { return vm.Name == m.name },
		// Before a placement, the provider ID is all there is to go by.
		func(*vim.VM) bool { return m.at.VCenter == "" },
	} {
		found := slices.DeleteFunc(slices.Clone(vms), func(vm *vim.VM) bool { return !matches(vm) })
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return nil, sdk.Transient("AmbiguousVM", "%d VMs have the UUID %s; remove the copies or change their UUIDs", len(found), m.key().UUID)
		}
	}
	return nil, nil
}

// made reports whether a VM was cloned for this Machine, by us or by OpenShift.
func (m *machine) made(vm *vim.VM) bool { return strings.EqualFold(vm.InstanceUUID, m.uid) }

// stamped reports whether a VM has the Machine's stamp. Its instance UUID may
// differ even so, as vCenter is free to assign another.
func (m *machine) stamped(vm *vim.VM) bool { return vm.Stamp != nil && vm.Stamp.UID == m.uid }

// checkSight fails if the account might not see the Machine's VM. It comes
// between finding no VM and acting on that.
func (m *machine) checkSight(ctx context.Context) error {
	switch {
	case m.at.Site != (vim.Site{}):
		return m.vcenter.CheckSite(ctx, m.at.Site)
	case m.at.Folder != "":
		return m.vcenter.CheckFolder(ctx, m.at.Folder)
	case m.GetProviderId() != "":
		if s, _ := spec.Decode(ctx, m.GetProviderSpec()); s != nil {
			return m.vcenter.CheckDatacenter(ctx, s.Workspace)
		}
	}
	return nil
}

// absent is the answer once no VM was found.
func (m *machine) absent(ctx context.Context) (*actuatorv1.Instance, error) {
	if err := m.checkSight(ctx); err != nil {
		return nil, err
	}
	return absent(m.Machine), nil
}

func (m *machine) latest() vim.Task { return m.vcenter.Latest(m.uid) }

// failure returns the error of the Machine's latest task, if that is of one of
// the kinds, until it is time to try again.
func (m *machine) failure(kinds ...vim.Kind) error {
	task := m.latest()
	if task.Err == nil || !slices.Contains(kinds, task.Kind) {
		return nil
	}
	if wait := m.vcenter.Backoff(m.uid); wait > 0 {
		return vim.Classify(task.Err).WithRetryDelay(wait)
	}
	return nil
}

// clonesInFlight asks vCenter for the Machine's own clones, and for those that
// it cannot rule out: clones of its template that name no Machine.
func (m *machine) clonesInFlight(ctx context.Context) (own, possible []vim.Task, err error) {
	own, untraced, err := m.vcenter.Clones(ctx, m.uid)
	return own, slices.DeleteFunc(untraced, func(task vim.Task) bool {
		return m.at.Site != (vim.Site{}) && task.Entity != m.at.Site.TemplateRef()
	}), err
}
