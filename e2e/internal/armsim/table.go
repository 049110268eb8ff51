package armsim

import (
	"maps"
	"slices"
	"strings"
)

const (
	vmType       = "Microsoft.Compute/virtualMachines"
	diskType     = "Microsoft.Compute/disks"
	setType      = "Microsoft.Compute/availabilitySets"
	nicType      = "Microsoft.Network/networkInterfaces"
	ipType       = "Microsoft.Network/publicIPAddresses"
	balancerType = "Microsoft.Network/loadBalancers"
	subnetType   = "Microsoft.Network/virtualNetworks/subnets"
)

// table holds resources by ID, in which ARM ignores case.
type table[T any] map[string]T

func (t table[T]) get(id string) T    { return t[strings.ToLower(id)] }
func (t table[T]) put(id string, v T) { t[strings.ToLower(id)] = v }
func (t table[T]) remove(id string)   { delete(t, strings.ToLower(id)) }
func (t table[T]) ids() []string      { return slices.Sorted(maps.Keys(t)) }

func (t table[T]) under(prefix string) (values []T) {
	for _, id := range t.ids() {
		if strings.HasPrefix(id, strings.ToLower(prefix)) {
			values = append(values, t[id])
		}
	}
	return values
}

func (a *Account) groupID(group string) string {
	return "/subscriptions/" + a.subscription + "/resourceGroups/" + group
}

func (a *Account) id(group, kind, name string) string {
	return a.groupID(group) + "/providers/" + kind + "/" + name
}

// groupOf returns the resource group in an ID that has one.
func groupOf(id string) string { return strings.Split(id, "/")[4] }
