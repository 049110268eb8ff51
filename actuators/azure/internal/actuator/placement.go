package actuator

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/actuators/azure/internal/azure"
	"github.com/millwright-dev/millwright/actuators/azure/internal/spec"
	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	placementVersion = 1
	machineSetLabel  = "machine.openshift.io/cluster-api-machineset"
)

// placement is stored on the Machine. Every later release must read it.
type placement struct {
	Version int `json:"version"`
	spec.Site

	// Adopt is the vmId of a VM that was there before the Machine was placed.
	Adopt string `json:"adopt,omitempty"`
}

// locate finds a Machine's place: by its placement, else its provider ID, else its providerSpec.
func locate(m *actuatorv1.Machine, creds azure.Credentials) (placement, sdk.Error) {
	if stored := m.GetPlacement(); stored != "" {
		return sdk.DecodePlacement[placement](stored, placementVersion)
	}
	where := sdk.SalvageSpec[struct{ Location, ResourceGroup string }](m.GetProviderSpec())
	p := placement{Version: placementVersion, Site: spec.Site{
		Subscription: creds.Subscription, Group: cmp.Or(where.ResourceGroup, creds.Group),
		Location: spec.Location(cmp.Or(where.Location, creds.Location)),
		Name:     m.GetOwner().GetName(), Cluster: m.GetLabels()[machinev1.MachineClusterIDLabel],
	}}
	if m.GetProviderId() == "" {
		return p, spec.CheckName("resourceGroup", p.Group)
	}
	id, err := arm.ParseResourceID(strings.TrimPrefix(m.GetProviderId(), "azure://"))
	if err != nil || !strings.EqualFold(id.ResourceType.String(), "Microsoft.Compute/virtualMachines") ||
		cmp.Or(spec.CheckName("group", id.ResourceGroupName), spec.CheckName("name", id.Name)) != nil {
		// Not INVALID_CONFIG, which would let a deletion end as if there were no VM.
		return p, sdk.Transient("InvalidProviderID", "the provider ID %q does not name an Azure VM", m.GetProviderId())
	}
	p.Subscription, p.Group, p.Name = strings.ToLower(id.SubscriptionID), id.ResourceGroupName, id.Name
	return p, nil
}

// Place pins a Machine to its subscription, resource group and location, and to any VM that it adopts.
func (a *Actuator) Place(ctx context.Context, req *actuatorv1.PlaceRequest) (string, sdk.Error) {
	m, err := a.open(req.GetMachine())
	if err != nil {
		return "", err
	}
	vm, err := m.client.VM(ctx, m.Group, m.Name)
	switch {
	case err != nil:
	case vm != nil:
		err = m.adopt(vm)
	case m.request.GetProviderId() == "":
		err = m.placeNew(ctx)
	}
	if err != nil {
		return "", err
	}
	return sdk.EncodePlacement(m.placement), nil
}

func (m *machine) adopt(vm *azure.VM) sdk.Error {
	tags, location := spec.Tags(vm.Tags), spec.Location(ptr.Deref(vm.Location, ""))
	if _, foreign := tags.Clusters(m.Cluster); !m.owns(vm) && (tags.Owner() != nil || foreign || location != m.Location) {
		return m.nameTaken("VM", m.Name)
	}
	m.Location = location
	if !m.stamped(tags) {
		m.Adopt = ptr.Deref(vm.Properties.VMID, "")
	}
	generated := m.SetFor(m.request.GetLabels()[machineSetLabel])
	if set := vm.Properties.AvailabilitySet; set != nil && strings.EqualFold(path.Base(ptr.Deref(set.ID, "")), generated) {
		m.Set = generated
	}
	return nil
}

// placeNew spreads a MachineSet over an availability set where there are no zones to do so.
func (m *machine) placeNew(ctx context.Context) sdk.Error {
	s, err := spec.Decode(ctx, m.request.GetProviderSpec())
	if err := cmp.Or(err, spec.CheckName("location", m.Location)); err != nil {
		return err
	}
	machineSet := m.request.GetLabels()[machineSetLabel]
	if machineSet == "" || s.Zone != "" || s.AvailabilitySet != "" || s.SpotVMOptions != nil || s.CapacityReservationGroupID != "" {
		return nil
	}
	catalog, err := m.client.Catalog(ctx, m.Location)
	if err == nil && catalog.Zoneless(s.VMSize) {
		m.Set = m.SetFor(machineSet)
	}
	return err
}
