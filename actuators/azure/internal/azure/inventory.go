package azure

import (
	"context"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/scope"
)

// Inventory is a recent listing of a resource group. It cannot prove that a thing is absent.
type Inventory struct {
	// VMs is by lower-case name.
	VMs map[string]*VM
}

// Inventory shares one listing of a group for each poll interval.
func (c *Client) Inventory(ctx context.Context, group string) (*Inventory, sdk.Error) {
	listing := c.inventories.Get(strings.ToLower(group), func() *scope.Listing[*Inventory] { return new(scope.Listing[*Inventory]) })
	return listing.Get(ctx, c.pollInterval, func(ctx context.Context) (*Inventory, sdk.Error) { return c.list(ctx, group) })
}

func (c *Client) list(ctx context.Context, group string) (*Inventory, sdk.Error) {
	inventory := &Inventory{VMs: map[string]*VM{}}
	byID := map[string]*VM{}
	err := eachPage(ctx, c.VMs.NewListPager(group, nil), func(page armcompute.VirtualMachinesClientListResponse) {
		for _, model := range page.Value {
			vm := newVM(model)
			inventory.VMs[key(vm.Name)], byID[key(vm.ID)] = vm, vm
		}
	})
	if err != nil || len(byID) == 0 {
		return inventory, err
	}

	// A group's listing has power states only for the members of a scale set.
	statuses := c.VMs.NewListAllPager(&armcompute.VirtualMachinesClientListAllOptions{StatusOnly: new("true")})
	if err := eachPage(ctx, statuses, func(page armcompute.VirtualMachinesClientListAllResponse) {
		for _, model := range page.Value {
			if vm := byID[key(model.ID)]; vm != nil {
				vm.Properties.InstanceView = newVM(model).Properties.InstanceView
			}
		}
	}); err != nil {
		return nil, err
	}

	// Subscription-wide, as an adopted VM's network may be in another group.
	nics, ips := map[string]*armnetwork.Interface{}, map[string]*armnetwork.PublicIPAddress{}
	if err := eachPage(ctx, c.NICs.NewListAllPager(nil), func(page armnetwork.InterfacesClientListAllResponse) {
		for _, nic := range page.Value {
			nics[key(nic.ID)] = nic
		}
	}); err != nil {
		return nil, err
	}
	if err := eachPage(ctx, c.IPs.NewListAllPager(nil), func(page armnetwork.PublicIPAddressesClientListAllResponse) {
		for _, ip := range page.Value {
			ips[key(ip.ID)] = ip
		}
	}); err != nil {
		return nil, err
	}
	for _, vm := range byID {
		if err := vm.join(lookup(nics), lookup(ips)); err != nil {
			return nil, err
		}
	}
	return inventory, nil
}

func lookup[T any](byID map[string]*T) func(string) (*T, sdk.Error) {
	return func(id string) (*T, sdk.Error) { return byID[id], nil }
}

// eachPage takes a group that does not exist as empty.
func eachPage[Page any](ctx context.Context, pager *runtime.Pager[Page], visit func(Page)) sdk.Error {
	for pager.More() {
		next, failure := pager.NextPage(ctx)
		page, err := found(&next, failure)
		if page == nil {
			return err
		}
		visit(*page)
	}
	return nil
}
