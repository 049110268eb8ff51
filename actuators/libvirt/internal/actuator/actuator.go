// Package actuator serves Millwright's contract for libvirt.
package actuator

import (
	"cmp"
	"context"
	"time"

	"github.com/digitalocean/go-libvirt"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/scope"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Actuator makes, finds and removes domains. Its fields are its flags.
type Actuator struct {
	LocalSocket string
	AllowTCP    bool
	logins      scope.Logins[host]
}

// Info implements [sdk.Actuator].
func (*Actuator) Info() sdk.Info {
	secrets := []string{"ignition.userDataSecret", "cloudInit.userDataSecret"}
	return sdk.Info{Name: "libvirt", UserDataSecretFields: secrets, ProvisioningTimeout: 10 * time.Minute, SettleTime: 5 * time.Second}
}

// Place implements [sdk.Placer].
func (a *Actuator) Place(ctx context.Context, req *actuatorv1.PlaceRequest) (string, sdk.Error) {
	req.Machine.Placement = "" // One that is used up plays no part in its successor.
	return serve(ctx, a, req.GetMachine(), (*machine).place)
}

// Create implements [sdk.Actuator].
func (a *Actuator) Create(ctx context.Context, req *actuatorv1.CreateRequest) (*actuatorv1.Instance, sdk.Error) {
	return serve(ctx, a, req.GetMachine(), func(m *machine) (*actuatorv1.Instance, error) { return m.report(m.create(req.GetUserData())) })
}

// Get implements [sdk.Actuator].
func (a *Actuator) Get(ctx context.Context, req *actuatorv1.GetRequest) (*actuatorv1.Instance, sdk.Error) {
	return serve(ctx, a, req.GetMachine(), func(m *machine) (*actuatorv1.Instance, error) { return m.report(nil) })
}

// Delete implements [sdk.Actuator].
func (a *Actuator) Delete(ctx context.Context, req *actuatorv1.DeleteRequest) (*actuatorv1.Instance, sdk.Error) {
	wire := req.GetMachine()
	if _, invalid := parseURI(salvage(wire.GetProviderSpec()).URI); invalid != nil && wire.GetPlacement()+wire.GetProviderId() == "" {
		return sdk.Absent(""), nil
	}
	return serve(ctx, a, wire, (*machine).remove)
}

// SetPower implements [sdk.PowerSetter].
func (a *Actuator) SetPower(ctx context.Context, req *actuatorv1.SetPowerRequest) (*actuatorv1.Instance, sdk.Error) {
	return serve(ctx, a, req.GetMachine(), func(m *machine) (*actuatorv1.Instance, error) {
		if err := m.claim(); err != nil || m.domain == nil {
			return m.report(err)
		} else if req.GetPower() == actuatorv1.Power_POWER_ON {
			return m.report(m.start())
		}
		return m.report(ignore(m.DomainDestroy(m.domain.Domain), libvirt.ErrOperationInvalid)) // It is off already.
	})
}

// Update implements [sdk.Updater]. A live domain takes only its stamp and autostart.
func (a *Actuator) Update(ctx context.Context, req *actuatorv1.UpdateRequest) sdk.Error {
	_, err := serve(ctx, a, req.GetMachine(), func(m *machine) (none struct{}, _ error) {
		s, err := decodeSpec(ctx, m.wire.GetProviderSpec())
		if err != nil || m.domain == nil { // Get is what reports a domain that has gone.
			return none, err
		} else if u, _ := parseURI(s.URI); u == nil || u.String() != m.uri {
			return none, sdk.InvalidConfig("URIChanged", "uri has changed, but a Machine cannot move: it stays on %s", m.uri).WithField("uri")
		} else if err := m.claim(); err != nil {
			return none, err
		}
		return none, m.DomainSetAutostart(m.domain.Domain, when(s.Autostart, int32(1)))
	})
	return err
}

// Validate implements [sdk.Validator].
func (a *Actuator) Validate(ctx context.Context, req *actuatorv1.ValidateRequest) (*actuatorv1.ValidateResponse, sdk.Error) {
	return serve(ctx, a, req.GetMachine(), func(m *machine) (*actuatorv1.ValidateResponse, error) {
		p, err := m.plan()
		if err != nil {
			return nil, err
		}
		arch := cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[p.Arch], p.Arch)
		size := &actuatorv1.Capacity{Cpus: p.DomainVcpu, MemoryMib: int64(p.DomainMemory), DiskGib: int64(p.diskSize >> 30), Architecture: arch}
		return &actuatorv1.ValidateResponse{Scope: m.uri, Capacity: size}, m.addSeed(p, req.GetUserData())
	})
}

// Watch implements [sdk.Watcher]. It polls, as libvirt has no event for a new address.
func (a *Actuator) Watch(ctx context.Context, req *actuatorv1.WatchRequest, stream *sdk.Stream) sdk.Error {
	return stream.Poll(ctx, 2*time.Second, func(ctx context.Context) ([]*actuatorv1.Instance, sdk.Error) {
		return onHost(ctx, a, req.GetScope(), req.GetCredentials(), func(ctx context.Context, h host) (all []*actuatorv1.Instance, _ error) {
			domains, err := h.domains(ctx)
			for _, d := range domains {
				instance, failure := h.describe(d)
				all, err = append(all, instance), cmp.Or(err, ignore(failure, libvirt.ErrNoDomain))
			}
			return all, err
		})
	})
}
