// Package actuator serves Millwright's contract on Azure. It keeps no handle on a
// long-running operation: each call reads the resources' own state, and takes one step.
package actuator

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/millwright-dev/millwright/actuators/azure/internal/azure"
	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Options is the actuator's flags.
type Options struct {
	azure.Options

	SettleTime time.Duration
}

// Actuator makes Machines' VMs in Azure.
type Actuator struct {
	opts  Options
	cloud *azure.Cloud
}

var _ interface {
	sdk.Placer
	sdk.Watcher
	sdk.Validator
	sdk.Updater
} = (*Actuator)(nil)

// New checks the options, and makes no call.
func New(o Options) (*Actuator, error) {
	if o.SettleTime < 0 {
		return nil, fmt.Errorf("--settle-time must not be negative, and is %s", o.SettleTime)
	}
	cloud, err := azure.NewCloud(o.Options)
	if err != nil {
		return nil, err
	}
	return &Actuator{opts: o, cloud: cloud}, nil
}

// Info describes the actuator.
func (a *Actuator) Info() sdk.Info {
	return sdk.Info{
		Name: "azure", DefaultCredentialsSecret: "azure-cloud-credentials", DefaultUserDataSecret: "worker-user-data",
		ProvisioningTimeout: 30 * time.Minute, SettleTime: a.opts.SettleTime,
	}
}

// Get answers from the shared listing if that shows a provisioned VM and its network, and otherwise asks Azure.
func (a *Actuator) Get(ctx context.Context, req *actuatorv1.GetRequest) (*actuatorv1.Instance, sdk.Error) {
	m, err := a.open(req.GetMachine())
	if err != nil {
		return nil, err
	}
	inventory, err := m.client.Inventory(ctx, m.Group)
	if err != nil {
		return nil, err
	}
	// The listings of NICs and public IPs can lag behind that of VMs.
	if vm := inventory.VMs[strings.ToLower(m.Name)]; m.owns(vm) && m.state(vm) == provisioned && vm.NetworkSettled() {
		return m.describe(vm), nil
	}
	vm, err := m.client.VM(ctx, m.Group, m.Name)
	if err != nil {
		return nil, err
	}
	if !m.owns(vm) {
		return m.absent(), nil
	}
	return m.report(ctx, vm)
}

// Watch streams the VMs of a resource group, from the listing that Get reads.
func (a *Actuator) Watch(ctx context.Context, req *actuatorv1.WatchRequest, stream *sdk.Stream) sdk.Error {
	// Often, so that an event follows a new listing closely. Most rounds make no call.
	return stream.Poll(ctx, a.opts.PollInterval/5, func(ctx context.Context) ([]*actuatorv1.Instance, sdk.Error) {
		m, err := a.open(&actuatorv1.Machine{ProviderSpec: req.GetProviderSpec(), Credentials: req.GetCredentials(), Placement: req.GetPlacement()})
		if err != nil {
			return nil, err
		}
		inventory, err := m.client.Inventory(ctx, m.Group)
		if err != nil {
			return nil, err
		}
		var instances []*actuatorv1.Instance
		for _, vm := range inventory.VMs {
			instances = append(instances, m.describe(vm))
		}
		return instances, nil
	})
}
