package actuator

import (
	"cmp"
	"context"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// placement is stored on Machines, so later releases must still read it.
type placement struct {
	Version int    `json:"version"`
	URI     string `json:"uri"`
	// Either UUID tells the host. Without one in its firmware, a host's own changes when libvirtd restarts.
	HostUUID string `json:"host"`
	PoolUUID string `json:"poolUUID"`
	Pool     string `json:"pool"`
	Network  string `json:"network"`
	// Adopt is the UUID of a domain that was there before, and had no stamp.
	Adopt string `json:"adopt,omitempty"`
}

// machine is one call's Machine, on its host.
type machine struct {
	host
	wire *actuatorv1.Machine
	at   placement
	name string
	// id is the UUID that its domain has or will have. domain is nil if there is none.
	id     uuid.UUID
	domain *domain
}

// serve finds a Machine's domain, and then runs a call.
func (a *Actuator) serve(ctx context.Context, wire *actuatorv1.Machine, call func(*machine) (*actuatorv1.Instance, error)) (*actuatorv1.Instance, sdk.Error) {
	at, err := sdk.DecodePlacement[placement](wire.GetPlacement(), 1)
	if err != nil {
		return nil, err
	} else if wire.GetPlacement() == "" {
		at = locate(wire.GetProviderSpec())
	}
	text := cmp.Or(strings.TrimPrefix(wire.GetProviderId(), providerIDPrefix), at.Adopt, wire.GetOwner().GetUid())
	id, bad := uuid.Parse(text)
	if bad != nil && wire.GetProviderId() != "" {
		return nil, sdk.Transient("InvalidProviderID", "the provider ID %q is not libvirt:///<UUID>", wire.GetProviderId())
	} else if bad != nil {
		id = uuid.NewSHA1(uuid.Nil, []byte(text))
	}
	var instance *actuatorv1.Instance
	if err := a.onHost(ctx, at.URI, wire.GetCredentials(), func(h host, scope string) (err error) {
		at.URI = scope
		m := &machine{host: h, wire: wire, at: at, name: wire.GetOwner().GetName(), id: id}
		if err = m.find(); err == nil {
			instance, err = call(m)
		}
		if instance != nil {
			instance.Scope = scope
		}
		return err
	}); err != nil {
		return nil, err
	}
	return instance, nil
}

// find believes that there is no domain only on the placement's own host.
func (m *machine) find() (err error) {
	if m.domain, err = m.read(m.DomainLookupByUUID(libvirt.UUID(m.id))); m.domain != nil {
		m.at.Pool = cmp.Or(deref(m.domain.stamp).Pool, m.at.Pool)
	}
	if err != nil || m.domain != nil || m.at.HostUUID == "" {
		return err
	}
	hostUUID, poolUUID, err := m.identity()
	if err == nil && hostUUID != m.at.HostUUID && (poolUUID == "" || poolUUID != m.at.PoolUUID) {
		return sdk.Unauthorized("WrongHost", "%s now leads to the host with UUID %s, but the Machine is on %s", m.at.URI, hostUUID, m.at.HostUUID)
	}
	return err
}

func (m *machine) identity() (hostUUID, poolUUID string, _ error) {
	pool, err := m.StoragePoolLookupByName(m.at.Pool)
	if err == nil {
		poolUUID = uuid.UUID(pool.UUID).String()
	}
	caps, capsErr := parse[libvirtxml.Caps](m.ConnectGetCapabilities())
	return caps.Host.UUID, poolUUID, cmp.Or(ignore(err, libvirt.ErrNoStoragePool), capsErr)
}

// owns reports whether the Machine may change its domain. Anyone can write a
// provider ID, so that alone gives a right only to read.
func (m *machine) owns() bool {
	have, want := m.domain.stamp, sdk.NewStamp(m.wire.GetOwner())
	if have == nil {
		return m.domain.Name == m.name
	}
	// A restore from backup changes a Machine's UID, and nothing else.
	restored := m.wire.GetProviderId() != "" && have.Installation == want.Installation && have.Namespace == want.Namespace && have.Name == want.Name
	return have.UID == want.UID || restored
}

// claim comes before any change to a domain: it refuses another's, and stamps one that has become ours.
func (m *machine) claim() error {
	want := stamp{sdk.NewStamp(m.wire.GetOwner()), m.at.Pool}
	if !m.owns() {
		return sdk.Unauthorized("NotOwner", "domain %q belongs to another Machine or installation, and is only read", m.domain.Name)
	} else if deref(m.domain.stamp) == want {
		return nil
	}
	flags := libvirt.DomainAffectConfig
	if m.domain.active() {
		flags |= libvirt.DomainAffectLive
	}
	m.domain.stamp = &want
	return m.DomainSetMetadata(m.domain.Domain, int32(libvirt.DomainMetadataElement),
		[]string{"<owner>" + want.text() + "</owner>"}, []string{"millwright"}, []string{stampNamespace}, flags)
}

// report is provisioned only once a new domain has started.
func (m *machine) report() (*actuatorv1.Instance, error) {
	if m.domain == nil || m.wire.GetProviderId() == "" && !m.owns() {
		return sdk.Absent(), nil
	}
	instance, err := m.describe(m.domain)
	if m.wire.GetProviderId() == "" && instance.GetPower() != actuatorv1.Power_POWER_ON {
		return m.starting(), err
	}
	instance.ProviderId = cmp.Or(m.wire.GetProviderId(), instance.GetProviderId()) // It keeps its spelling.
	return instance, err
}
