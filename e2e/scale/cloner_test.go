package scale

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/vcenter"
)

// clonesAtOnce is the actuator's default.
const clonesAtOnce = 128

type ref = types.ManagedObjectReference

// cloner is the baseline's way to vCenter: four calls a VM, and one property collector for all their tasks.
type cloner struct {
	client           *vim25.Client
	template, folder ref
	spec             types.VirtualMachineCloneSpec
	placement        string
	slots            chan struct{}

	// begun has the tasks that are yet to enter the view, and ended a channel for the info of each.
	view  ref
	begun chan ref
	ended sync.Map
	// watching ends with the cause if the tasks can no longer be followed.
	watching context.Context
}

type clonedVM struct{ uuid, ip string }

func newCloner(ctx context.Context, server *vcenter.Server) (c *cloner, err error) {
	wire := soap.NewClient(&url.URL{Scheme: "https", Host: server.Address(), Path: vim25.Path}, false)
	if err := wire.SetRootCAs(server.CAFile()); err != nil {
		return nil, err
	}
	transport := wire.DefaultTransport()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 2*clonesAtOnce, 2*clonesAtOnce
	// As the actuator does, send each request in one piece, and read each reply to its end to keep the connection.
	wire.Transport = roundTripFunc(func(req *http.Request) (*http.Response, error) {
		sent, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		req = new(*req)
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(sent)), int64(len(sent))
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		resp.Body = io.NopCloser(bytes.NewReader(body))
		return resp, err
	})
	c = &cloner{slots: make(chan struct{}, clonesAtOnce), begun: make(chan ref, 2*clonesAtOnce)}
	if c.client, err = vim25.NewClient(ctx, wire); err != nil {
		return nil, err
	}
	secret := server.Credentials()
	if err := session.NewManager(c.client).Login(ctx, url.UserPassword(string(secret["127.0.0.1.username"]), string(secret["127.0.0.1.password"]))); err != nil {
		return nil, err
	}
	return c, errors.Join(c.plan(ctx, server), c.watchTasks(ctx))
}

// plan looks up, once, what all clones have in common.
func (c *cloner) plan(ctx context.Context, server *vcenter.Server) error {
	want := server.ProviderSpec()
	var pool, datastore ref
	for path, into := range map[string]*ref{
		want.Workspace.Folder: &c.folder, want.Workspace.ResourcePool: &pool,
		"/DC0/vm/" + want.Template: &c.template, "/DC0/datastore/" + want.Workspace.Datastore: &datastore,
	} {
		found, err := object.NewSearchIndex(c.client).FindByInventoryPath(ctx, path)
		if found == nil {
			return errors.Join(fmt.Errorf("%s is not there", path), err)
		}
		*into = found.Reference()
	}
	devices, err := object.NewVirtualMachine(c.client, c.template).Device(ctx)
	config := &types.VirtualMachineConfigSpec{NumCPUs: want.NumCPUs, MemoryMB: want.MemoryMiB}
	for _, device := range devices {
		switch device := device.(type) {
		case *types.VirtualDisk:
			device.CapacityInBytes, device.CapacityInKB = int64(want.DiskGiB)<<30, int64(want.DiskGiB)<<20
		case types.BaseVirtualEthernetCard:
			device.GetVirtualEthernetCard().MacAddress = ""
		default:
			continue
		}
		config.DeviceChange = append(config.DeviceChange, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationEdit, Device: device})
	}
	c.spec = types.VirtualMachineCloneSpec{Config: config, Location: types.VirtualMachineRelocateSpec{Pool: &pool, Datastore: &datastore}}
	c.placement = fmt.Sprint(server.Address(), c.client.ServiceContent.About.InstanceUuid, c.folder, pool, datastore, c.template)
	return err
}

// start makes a VM, unless that was done before, and powers it on.
func (c *cloner) start(ctx context.Context, name, uid string) (clonedVM, error) {
	vm, err := c.clone(ctx, name, uid)
	if err != nil {
		return clonedVM{}, err
	}
	if _, err := c.wait(vm.PowerOn(ctx)); err != nil {
		return clonedVM{}, err
	}
	var read mo.VirtualMachine
	if err := vm.Properties(ctx, vm.Reference(), []string{"config.uuid", "guest.ipAddress"}, &read); err != nil {
		return clonedVM{}, err
	}
	return clonedVM{read.Config.Uuid, read.Guest.IpAddress}, nil
}

func (c *cloner) clone(ctx context.Context, name, uid string) (*object.VirtualMachine, error) {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	if found, err := object.NewSearchIndex(c.client).FindAllByUuid(ctx, nil, uid, true, new(true)); len(found) > 0 || err != nil {
		return nil, errors.Join(fmt.Errorf("%d VMs have the UUID %s already", len(found), uid), err)
	}
	spec, config := c.spec, *c.spec.Config
	spec.Config, config.InstanceUuid, config.ExtraConfig = &config, uid, object.OptionValueListFromMap(map[string]string{
		"guestinfo.ignition.config.data": base64.StdEncoding.EncodeToString([]byte(sandbox.UserData)), "guestinfo.ignition.config.data.encoding": "base64", "guestinfo.hostname": name,
	})
	result, err := c.wait(object.NewVirtualMachine(c.client, c.template).Clone(ctx, object.NewFolder(c.client, c.folder), name, spec))
	vm, _ := result.(ref)
	return object.NewVirtualMachine(c.client, vm), err
}

// outcome is how a task ended.
type outcome struct {
	state  types.TaskInfoState
	result types.AnyType
}

// wait takes what the call that began a task returned, and returns the task's result.
func (c *cloner) wait(task *object.Task, err error) (types.AnyType, error) {
	if err != nil {
		return nil, err
	}
	ended := make(chan outcome, 1)
	c.ended.Store(task.Reference(), ended)
	for begun := c.begun; ; begun = nil {
		select {
		case begun <- task.Reference():
		case <-c.watching.Done():
			return nil, context.Cause(c.watching)
		case o := <-ended:
			if o.state != types.TaskInfoStateSuccess {
				return nil, fmt.Errorf("%s has failed", task.Reference())
			}
			return o.result, nil
		}
	}
}

func (c *cloner) watchTasks(ctx context.Context) error {
	view, err := methods.CreateListView(ctx, c.client, &types.CreateListView{This: *c.client.ServiceContent.ViewManager})
	if err != nil {
		return err
	}
	c.view = view.Returnval
	collector, err := methods.CreatePropertyCollector(ctx, c.client, &types.CreatePropertyCollector{This: c.client.ServiceContent.PropertyCollector})
	if err != nil {
		return err
	}
	_, err = methods.CreateFilter(ctx, c.client, &types.CreateFilter{This: collector.Returnval, Spec: types.PropertyFilterSpec{
		ObjectSet: []types.ObjectSpec{{Obj: c.view, Skip: new(true), SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: c.view.Type, Path: "view"}}}},
		PropSet:   []types.PropertySpec{{Type: "Task", PathSet: []string{"info.state", "info.result"}}},
	}})
	watching, stop := context.WithCancelCause(ctx)
	c.watching = watching
	request := &types.WaitForUpdatesEx{This: collector.Returnval}
	go func() { stop(repeat(watching, c.extendView)) }()
	go func() { stop(repeat(watching, func(ctx context.Context) error { return c.receive(ctx, request) })) }()
	return err
}

// repeat pauses between calls, so that tasks share them.
func repeat(ctx context.Context, call func(context.Context) error) (err error) {
	for ; err == nil; <-time.After(25 * time.Millisecond) {
		err = errors.Join(call(ctx), ctx.Err())
	}
	return err
}

func (c *cloner) extendView(ctx context.Context) error {
	change := &types.ModifyListView{This: c.view}
	for len(c.begun) > 0 {
		change.Add = append(change.Add, <-c.begun)
	}
	if len(change.Add) == 0 {
		return nil
	}
	_, err := methods.ModifyListView(ctx, c.client, change)
	return err
}

func (c *cloner) receive(ctx context.Context, request *types.WaitForUpdatesEx) error {
	reply, err := methods.WaitForUpdatesEx(ctx, c.client, request)
	if err != nil || reply.Returnval == nil {
		return err
	}
	request.Version = reply.Returnval.Version
	for _, update := range reply.Returnval.FilterSet[0].ObjectSet {
		var o outcome
		for _, change := range update.ChangeSet {
			if state, ok := change.Val.(types.TaskInfoState); ok {
				o.state = state
			} else {
				o.result = change.Val
			}
		}
		if o.state == types.TaskInfoStateSuccess || o.state == types.TaskInfoStateError {
			if ended, waits := c.ended.LoadAndDelete(update.Obj); waits {
				ended.(chan outcome) <- o
			}
		}
	}
	return nil
}
