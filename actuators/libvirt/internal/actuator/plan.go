package actuator

import (
	"cmp"
	"context"
	"encoding/xml"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/field"
)

// plan is a providerSpec with all that it names looked up.
type plan struct {
	*spec
	pool    libvirt.StoragePool
	folder  string
	base    *libvirtxml.StorageVolumeTarget
	network libvirt.Network
	arch    string
	kvm     bool
}

var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le", "s390x": "s390x"}

// parse takes the results of a call that returns XML.
func parse[Document any](text string, err error) (doc Document, _ error) {
	if err == nil {
		err = xml.Unmarshal([]byte(text), &doc)
	}
	return doc, err
}

func (m *machine) plan(ctx context.Context) (_ *plan, err error) {
	s, invalid := decodeSpec(ctx, m.wire.GetProviderSpec())
	if invalid != nil {
		return nil, invalid
	} else if len(m.name) > 63 {
		return nil, sdk.InvalidConfig("NameTooLong", "the Machine's name is its hostname, which has at most 63 characters")
	}
	p := &plan{spec: s}
	if p.network, err = m.NetworkLookupByName(m.at.Network); is(err, libvirt.ErrNoNetwork) {
		return nil, sdk.InvalidConfig("NetworkNotFound", "the host has no network %q", m.at.Network).WithField("networkInterfaceName")
	} else if err != nil {
		return nil, err
	}
	if p.pool, err = m.StoragePoolLookupByName(m.at.Pool); is(err, libvirt.ErrNoStoragePool) {
		return nil, sdk.InvalidConfig("PoolNotFound", "the host has no storage pool %q", m.at.Pool).WithField("volume.poolName")
	} else if err != nil {
		return nil, err
	}
	pool, err := parse[libvirtxml.StoragePool](m.StoragePoolGetXMLDesc(p.pool, 0))
	if p.folder = deref(pool.Target).Path; err != nil {
		return nil, err
	} else if !slices.Contains([]string{"dir", "fs", "netfs"}, pool.Type) {
		return nil, field.Invalid("volume.poolName", "names a pool of type %s, but a copy-on-write disk needs dir, fs or netfs", pool.Type)
	}
	_, base, err := m.source(p, "volume.baseVolumeID", s.Volume.BaseVolumeID)
	if err != nil {
		return nil, err
	}
	// libvirt would make a disk that is smaller than its base, and cuts the image short.
	p.base, p.diskSize = base.Target, max(cmp.Or(s.diskSize, defaultDiskSize), deref(base.Capacity).Value)
	if _, err := m.dhcp(p); err != nil {
		return nil, err
	}
	return p, m.chooseHypervisor(p)
}

// source finds a volume to read from, by its name in the pool or by its key.
// Both lookups know only what is in a pool.
func (m *machine) source(p *plan, path, id string) (vol libvirt.StorageVol, config libvirtxml.StorageVolume, err error) {
	lookUp := func() {
		if vol, err = m.StorageVolLookupByName(p.pool, id); is(err, libvirt.ErrNoStorageVol) {
			vol, err = m.StorageVolLookupByKey(id)
		}
	}
	if lookUp(); is(err, libvirt.ErrNoStorageVol) {
		// A file that was copied in is no volume until a refresh, and one in a stopped pool is none until it starts.
		if err = m.refreshPools(p, id); err == nil {
			lookUp()
		}
	}
	if is(err, libvirt.ErrNoStorageVol) {
		return vol, config, sdk.InvalidConfig("VolumeNotFound", "%s %q is neither a volume of pool %q nor the key of one", path, id, p.pool.Name).WithField(path)
	} else if err != nil {
		return vol, config, err
	}
	inUse := sdk.InvalidConfig("VolumeInUse", "%s %q is another machine's own volume", path, id).WithField(path)
	if ownVolumeName.MatchString(vol.Name) {
		return vol, config, inUse
	}
	if err := m.eachDomain(func(d *domain) error {
		// An ignKey is shared by design, and a stopped domain with no stamp is how an image is prepared.
		if (d.active() || d.stamp != nil) && uses(&d.config, vol) && (path != "ignKey" || slices.Contains(openShiftVolumes(d.Name), vol.Name)) {
			return inUse
		}
		return nil
	}); err != nil {
		return vol, config, err
	}
	config, err = parse[libvirtxml.StorageVolume](m.StorageVolGetXMLDesc(vol, 0))
	return vol, config, err
}

// refreshPools refreshes the Machine's pool, and any whose folder holds the key.
func (m *machine) refreshPools(p *plan, key string) error {
	pools, _, err := m.ConnectListAllStoragePools(1, 0)
	for i := 0; i < len(pools) && err == nil; i++ {
		var config libvirtxml.StoragePool
		config, err = parse[libvirtxml.StoragePool](m.StoragePoolGetXMLDesc(pools[i], 0))
		if err == nil && (pools[i] == p.pool || config.Target != nil && strings.HasPrefix(key, config.Target.Path+"/")) {
			err = m.StoragePoolRefresh(pools[i], 0)
		}
	}
	return err
}

func (m *machine) chooseHypervisor(p *plan) error {
	caps, err := parse[libvirtxml.Caps](m.ConnectGetCapabilities())
	p.arch = deref(caps.Host.CPU).Arch
	p.kvm = slices.ContainsFunc(caps.Guests, func(g libvirtxml.CapsGuest) bool {
		return g.Arch.Name == p.arch && slices.ContainsFunc(g.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == "kvm" })
	})
	if err != nil || !p.kvm || p.arch != "x86_64" {
		return err
	}
	// Some virtual machines have a /dev/kvm with no hardware behind it, and libvirt offers that too.
	p.kvm = slices.ContainsFunc([]string{"vmx", "svm"}, func(feature string) bool {
		result, failure := m.ConnectCompareCPU(`<cpu match="minimum"><model>486</model><feature policy="require" name="`+feature+`"/></cpu>`, 0)
		err = cmp.Or(err, failure)
		return result > int32(libvirt.CPUCompareIncompatible)
	})
	return err
}
