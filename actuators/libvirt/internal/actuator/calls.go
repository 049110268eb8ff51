package actuator

import (
	"cmp"
	"context"

	"github.com/digitalocean/go-libvirt"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Place implements [sdk.Placer]. A placement that is used up plays no part in its successor.
func (a *Actuator) Place(ctx context.Context, req *actuatorv1.PlaceRequest) (string, sdk.Error) {
	req.Machine.Placement = ""
	var at placement
	if _, err := a.serve(ctx, req.GetMachine(), func(m *machine) (_ *actuatorv1.Instance, err error) {
		if m.domain == nil && m.wire.GetProviderId() == "" {
			if m.at.Adopt, err = m.adoptable(); err == nil && m.at.Adopt == "" {
				_, err = m.plan(ctx)
			}
		}
		if at = m.at; err == nil {
			at.HostUUID, at.PoolUUID, err = m.identity()
		}
		return nil, err
	}); err != nil {
		return "", err
	}
	return sdk.EncodePlacement(at), nil
}

// adoptable returns the UUID of the domain that OpenShift made for the Machine,
// whose disk has the Machine's name too. Any other of that name is a stranger's.
func (m *machine) adoptable() (string, error) {
	d, err := m.read(m.DomainLookupByName(m.name))
	if d == nil || err != nil {
		return "", err
	}
	var disk libvirt.StorageVol
	pool, err := m.StoragePoolLookupByName(m.at.Pool)
	if err == nil {
		disk, err = m.StorageVolLookupByName(pool, m.name)
	}
	if err == nil && d.stamp == nil && uses(&d.config, disk) {
		return d.config.UUID, nil
	}
	return "", cmp.Or[error](ignore(err, libvirt.ErrNoStorageVol, libvirt.ErrNoStoragePool), m.nameTaken())
}

// Get implements [sdk.Actuator].
func (a *Actuator) Get(ctx context.Context, req *actuatorv1.GetRequest) (*actuatorv1.Instance, sdk.Error) {
	return a.serve(ctx, req.GetMachine(), (*machine).report)
}

// Validate implements [sdk.Validator].
func (a *Actuator) Validate(ctx context.Context, req *actuatorv1.ValidateRequest) (*actuatorv1.ValidateResponse, sdk.Error) {
	var p *plan
	found, err := a.serve(ctx, req.GetMachine(), func(m *machine) (_ *actuatorv1.Instance, err error) {
		if p, err = m.plan(ctx); err == nil {
			_, _, err = m.seed(p, req.GetUserData())
		}
		return sdk.Absent(), err
	})
	if err != nil {
		return nil, err
	}
	return &actuatorv1.ValidateResponse{Scope: found.GetScope(), Capacity: &actuatorv1.Capacity{
		Cpus: p.DomainVcpu, MemoryMib: int64(p.DomainMemory), DiskGib: int64(p.diskSize >> 30), Architecture: architectures[p.arch],
	}}, nil
}

// Update implements [sdk.Updater]. A live domain takes only its stamp and autostart.
func (a *Actuator) Update(ctx context.Context, req *actuatorv1.UpdateRequest) sdk.Error {
	_, err := a.serve(ctx, req.GetMachine(), func(m *machine) (*actuatorv1.Instance, error) {
		s, err := decodeSpec(ctx, m.wire.GetProviderSpec())
		if err != nil || m.domain == nil { // Get is what reports a domain that has gone.
			return nil, err
		}
		if u, _ := parseURI(s.URI); u == nil || u.String() != m.at.URI {
			return nil, sdk.InvalidConfig("URIChanged", "uri has changed, but a Machine cannot move: it stays on %s", m.at.URI).WithField("uri")
		} else if err := m.claim(); err != nil {
			return nil, err
		}
		return nil, m.setAutostart(s.Autostart)
	})
	return err
}

// SetPower implements [sdk.PowerSetter].
func (a *Actuator) SetPower(ctx context.Context, req *actuatorv1.SetPowerRequest) (*actuatorv1.Instance, sdk.Error) {
	return a.serve(ctx, req.GetMachine(), func(m *machine) (*actuatorv1.Instance, error) {
		if m.domain == nil {
			return m.report()
		}
		err := m.claim()
		if on := req.GetPower() == actuatorv1.Power_POWER_ON; err == nil && on && !m.domain.active() {
			err = m.start()
		} else if err == nil && !on {
			err = ignore(m.DomainDestroy(m.domain.Domain), libvirt.ErrOperationInvalid) // It is off already.
		}
		if err != nil {
			return nil, err
		}
		return m.report()
	})
}
