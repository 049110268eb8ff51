package actuator

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/protobuf/proto"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Pool holds one connection for each Actuator object. The Actuator controller
// fills it, and the others read it.
type Pool struct {
	identity    Identity
	connections sync.Map // Actuator name to *connection
}

// lookup returns nil unless there is a connection just as the Actuator now asks.
func (p *Pool) lookup(a *v1alpha1.Actuator) *connection {
	if c, ok := p.connections.Load(a.Name); ok && c.(*connection).address == addressOf(a) {
		return c.(*connection)
	}
	return nil
}

func (p *Pool) close(name string) {
	if c, ok := p.connections.LoadAndDelete(name); ok && c.(*connection).grpc != nil {
		_ = c.(*connection).grpc.Close()
	}
}

type connection struct {
	name    string
	address address
	// grpc is nil if the endpoint is not valid.
	grpc *grpc.ClientConn
	gate gate
	// health is nil until the first check. It is replaced only when it changes,
	// so its address stands for one spell of health.
	health atomic.Pointer[health]
}

// health has either what the actuator said about itself, or why it did not.
type health struct {
	info    *actuatorv1.GetInfoResponse
	failure *Failure
}

// open connects in the background, and calls changed when the transport comes or goes.
func (p *Pool) open(a *v1alpha1.Actuator, changed func()) *connection {
	p.close(a.Name)
	c := &connection{name: a.Name, address: addressOf(a)}
	defer p.connections.Store(a.Name, c)

	conn, err := p.identity.dial(c.address)
	if err != nil {
		c.health.Store(&health{failure: Blocker(v1alpha1.ReasonActuatorUnavailable, "the endpoint of actuator %s cannot be used: %v", a.Name, err)})
		return c
	}
	c.grpc = conn
	go func() {
		for state := conn.GetState(); state != connectivity.Shutdown; state = conn.GetState() {
			changed()
			conn.WaitForStateChange(context.Background(), state)
		}
	}()
	return c
}

func (c *connection) client(info *actuatorv1.GetInfoResponse) Client {
	return Client{name: c.name, rpc: actuatorv1.NewActuatorServiceClient(c.grpc), Info: info}
}

// check asks the actuator about itself, and records the outcome.
func (c *connection) check(ctx context.Context) *health {
	if c.grpc == nil {
		return c.health.Load()
	}
	client := c.client(nil)
	info, failure := invoke(ctx, client, client.rpc.GetInfo, &actuatorv1.GetInfoRequest{})
	if old := c.health.Load(); old != nil && failure == nil && proto.Equal(old.info, info) {
		return old
	}
	h := &health{info, failure}
	c.health.Store(h)
	return h
}

// Chooses returns a test of whether some actuator would choose a Secret for a
// Machine that leaves it the choice: as its default, or as named in a field of
// its own. It is nil if none could.
func (p *Pool) Chooses(secret string) func(*machinev1.Machine) bool {
	var fields []string
	for _, c := range p.connections.Range {
		if h := c.(*connection).health.Load(); h != nil {
			if h.info.GetDefaultCredentialsSecret() == secret || h.info.GetDefaultUserDataSecret() == secret {
				return func(*machinev1.Machine) bool { return true }
			}
			fields = append(fields, h.info.GetUserDataSecretFields()...)
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return func(m *machinev1.Machine) bool {
		value := m.Spec.ProviderSpec.Value
		// The search spares most Machines the decoding.
		return value != nil && bytes.Contains(value.Raw, []byte(secret)) &&
			slices.ContainsFunc(fields, func(path string) bool { return stringAt(value.Raw, path) == secret })
	}
}
