package actuator

import (
	"context"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Delete implements [sdk.Actuator]. Only a pass that finds nothing says "absent", as a Create may be racing it.
func (a *Actuator) Delete(ctx context.Context, req *actuatorv1.DeleteRequest) (*actuatorv1.Instance, sdk.Error) {
	wire := req.GetMachine()
	if _, invalid := parseURI(locate(wire.GetProviderSpec()).URI); invalid != nil && wire.GetPlacement()+wire.GetProviderId() == "" {
		return sdk.Absent(), nil
	}
	return a.serve(ctx, wire, func(m *machine) (*actuatorv1.Instance, error) {
		if m.domain != nil && !m.owns() {
			return sdk.Absent(), nil
		} else if found, err := m.remove(ctx); !found || err != nil {
			return sdk.Absent(), err
		}
		return sdk.Working(actuatorv1.InstanceState_INSTANCE_STATE_DELETING, "Deleting", "removing the domain and its volumes", 100*time.Millisecond), nil
	})
}

// remove undefines the domain last, so that it stands for whatever is left.
func (m *machine) remove(ctx context.Context) (found bool, err error) {
	if m.domain != nil {
		if err = ignore(m.DomainDestroy(m.domain.Domain), libvirt.ErrOperationInvalid, libvirt.ErrNoDomain); err != nil {
			return true, err
		}
	}
	config := deref(m.domain).config
	err = m.unreserve(m.at.Network, m.mac())
	for _, nic := range deref(config.Devices).Interfaces {
		if network := deref(nic.Source).Network; err == nil && network != nil && nic.MAC != nil {
			err = m.unreserve(network.Network, nic.MAC.Address)
		}
	}
	if err == nil {
		found, err = m.removeVolumes(ctx, &config)
	}
	if err != nil || m.domain == nil {
		return found, err
	}
	const withRecords = libvirt.DomainUndefineManagedSave | libvirt.DomainUndefineSnapshotsMetadata | libvirt.DomainUndefineNvram | libvirt.DomainUndefineCheckpointsMetadata
	return true, ignore(m.DomainUndefineFlags(m.domain.Domain, withRecords), libvirt.ErrNoDomain)
}

// removeVolumes removes those that we made, and those that OpenShift made for an adopted domain.
func (m *machine) removeVolumes(ctx context.Context, config *libvirtxml.Domain) (found bool, _ error) {
	pool, err := m.StoragePoolLookupByName(m.at.Pool)
	if err != nil && m.domain != nil {
		return true, err // Its files are out of reach until the pool is back.
	} else if err != nil {
		return false, ignore(err, libvirt.ErrNoStoragePool)
	}
	disk, seed := m.ownVolumes()
	for _, name := range append(openShiftVolumes(m.name), disk, seed) {
		vol, err := m.StorageVolLookupByName(pool, name)
		if is(err, libvirt.ErrNoStorageVol) || err == nil && name != disk && name != seed && !uses(config, vol) {
			continue
		}
		var user string
		if err == nil {
			user, err = m.otherUser(vol)
		}
		if err == nil && user != "" {
			sdk.Logger(ctx).WarnContext(ctx, "leaving a volume that is in use", "volume", vol.Key, "by", user)
		} else if err == nil {
			found, err = true, ignore(m.StorageVolDelete(vol, 0), libvirt.ErrNoStorageVol)
		}
		if err != nil {
			return true, err
		}
	}
	return found, nil
}

// otherUser names another domain that has a volume, now or from its next start,
// or a volume that it backs. libvirt would delete it all the same.
func (m *machine) otherUser(vol libvirt.StorageVol) (user string, _ error) {
	if err := m.eachDomain(func(d *domain) error {
		next, err := parse[libvirtxml.Domain](m.DomainGetXMLDesc(d.Domain, libvirt.DomainXMLInactive))
		if d.UUID != libvirt.UUID(m.id) && (uses(&d.config, vol) || uses(&next, vol)) {
			user = d.Name
		}
		return err
	}); err != nil {
		return "", err
	}
	pools, _, err := m.ConnectListAllStoragePools(1, libvirt.ConnectListStoragePoolsActive)
	var volumes []libvirt.StorageVol
	for i := 0; i < len(pools) && err == nil; i++ {
		var more []libvirt.StorageVol
		more, _, err = m.StoragePoolListAllVolumes(pools[i], 1, 0)
		volumes = append(volumes, slices.DeleteFunc(more, func(v libvirt.StorageVol) bool {
			return ownVolumeName.MatchString(v.Name) && ownVolumeName.MatchString(vol.Name)
		})...)
	}
	for i := 0; i < len(volumes) && err == nil; i++ {
		config, readErr := parse[libvirtxml.StorageVolume](m.StorageVolGetXMLDesc(volumes[i], 0))
		if err = ignore(readErr, libvirt.ErrNoStorageVol); deref(config.BackingStore).Path == vol.Key {
			user = volumes[i].Name
		}
	}
	return user, err
}
