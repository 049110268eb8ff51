package actuator

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/userdata"
	"github.com/millwright-dev/millwright/actuators/sdk/userdata/nocloud"
)

// Volumes have no metadata, so their names say whose they are.
var ownVolume = regexp.MustCompile(`^millwright-[0-9a-f-]{36}\.(qcow2|userdata)$`)

func (m *machine) volume(name string) (libvirt.StorageVol, error) {
	pool, err := m.StoragePoolLookupByName(m.at.Pool)
	if err != nil {
		return libvirt.StorageVol{}, err
	}
	return m.StorageVolLookupByName(pool, name)
}

// source finds a volume to read from, by its name in the pool or by its key. Neither reaches outside the pools.
func (m *machine) source(path, id string) (vol libvirt.StorageVol, config libvirtxml.StorageVolume, err error) {
	lookUp := func() {
		if vol, err = m.volume(id); is(err, libvirt.ErrNoStorageVol) {
			vol, err = m.StorageVolLookupByKey(id)
		}
	}
	// A file that was copied in is no volume until a refresh, which fails while its pool is stopped.
	if lookUp(); is(err, libvirt.ErrNoStorageVol) {
		if err = m.eachPool(0, func(pool libvirt.StoragePool) error {
			config, err := parse[libvirtxml.StoragePool](m.StoragePoolGetXMLDesc(pool, 0))
			if pool.Name == m.at.Pool || config.Target != nil && strings.HasPrefix(id, config.Target.Path+"/") {
				return m.StoragePoolRefresh(pool, 0)
			}
			return err
		}); err == nil {
			lookUp()
		}
	}
	if is(err, libvirt.ErrNoStorageVol) {
		return vol, config, sdk.InvalidConfig("VolumeNotFound", "%s %q is neither a volume of pool %q nor the key of one", path, id, m.at.Pool).WithField(path)
	} else if err != nil {
		return vol, config, err
	}
	domains, err := m.domains(m.ctx)
	if ownVolume.MatchString(vol.Name) || slices.ContainsFunc(domains, func(d *domain) bool {
		// An ignKey is shared by design, and a stopped domain with no stamp is how an image is prepared.
		return (d.active() || d.stamp != nil) && uses(d.config, vol) && (path != "ignKey" || vol.Name == d.Name+".ignition")
	}) {
		return vol, config, sdk.InvalidConfig("VolumeInUse", "%s %q is another machine's own volume", path, id).WithField(path)
	}
	config, readErr := parse[libvirtxml.StorageVolume](m.StorageVolGetXMLDesc(vol, 0))
	return vol, config, cmp.Or(err, readErr)
}

func (h host) eachPool(flags libvirt.ConnectListAllStoragePoolsFlags, visit func(libvirt.StoragePool) error) error {
	pools, _, err := h.ConnectListAllStoragePools(1, flags)
	for _, pool := range pools {
		err = cmp.Or(err, visit(pool))
	}
	return err
}

// addSeed adds what the guest learns its hostname and user data from: an Ignition config, or a NoCloud image.
func (m *machine) addSeed(p *plan, stored []byte) (err error) {
	fromKey := p.IgnKey != "" && p.Ignition.UserDataSecret == "" && p.UserDataSecret.Name == ""
	if fromKey { // The domain gets a copy, which can hold its hostname.
		vol, _, err := m.source("ignKey", p.IgnKey)
		var content bytes.Buffer
		if err == nil {
			err = m.StorageVolDownload(vol, &content, 0, userdata.MaxSize+1, 0)
		}
		if stored = bytes.TrimRight(content.Bytes(), "\x00"); err != nil {
			return err
		}
	}
	data, invalid := userdata.Unwrap(stored)
	if p.IsIgnition = data.IsIgnition() || fromKey || p.Ignition.UserDataSecret != ""; invalid != nil {
		return invalid
	} else if p.IsIgnition {
		p.seed, invalid = data.WithHostname(m.name)
		return invalid
	} else if p.CloudInit.UserDataSecret != "" && len(data) > 0 && !data.IsCloudInit() {
		data = append([]byte("#!/bin/bash\n"), data...) // OpenShift runs this Secret as a script.
	}
	p.seed, err = nocloud.Image(p.UUID, m.name, data)
	return err
}

// makeVolume makes a volume that only its owner can read, unless it exists, and writes content to it.
func (m *machine) makeVolume(p *plan, suffix, format string, size uint64, base *libvirtxml.StorageVolumeBackingStore, content []byte) error {
	config := libvirtxml.StorageVolume{
		Name: "millwright-" + p.UUID + suffix, Capacity: &libvirtxml.StorageVolumeSize{Value: size}, BackingStore: base,
		Target: &libvirtxml.StorageVolumeTarget{Format: &libvirtxml.StorageVolumeTargetFormat{Type: format}, Permissions: &libvirtxml.StorageVolumeTargetPermissions{Mode: "0600"}},
	}
	text, _ := config.Marshal() // Strings and numbers always encode.
	vol, err := m.StorageVolCreateXML(p.pool, text, 0)
	if is(err, libvirt.ErrStorageVolExist) {
		if vol, err = m.volume(config.Name); err == nil && content != nil { // Spaces cover the end of an earlier, longer upload.
			config, err = parse[libvirtxml.StorageVolume](m.StorageVolGetXMLDesc(vol, 0))
			content = append(content, bytes.Repeat([]byte(" "), max(0, int(deref(config.Capacity).Value)-len(content)))...)
		}
	}
	if err != nil {
		return err
	}
	// Even with no content, this fails while another call is still making the volume.
	return m.StorageVolUpload(vol, bytes.NewReader(content), 0, uint64(len(content)), 0)
}

// inherits reports whether OpenShift made a volume for a domain. One that we made has none, and a base is nobody's.
func (m *machine) inherits(config libvirtxml.Domain, vol libvirt.StorageVol) bool {
	base := salvage(m.wire.GetProviderSpec()).Volume.BaseVolumeID
	ownDisk := libvirt.StorageVol{Pool: vol.Pool, Key: strings.TrimSuffix(vol.Key, vol.Name) + "millwright-" + config.UUID + ".qcow2"}
	return uses(config, vol) && !uses(config, ownDisk) && base != vol.Name && base != vol.Key
}

// removeVolumes removes those that we made, and those that OpenShift made for an adopted domain.
func (m *machine) removeVolumes() (found bool, _ error) {
	own := []string{"millwright-" + m.id.String() + ".qcow2", "millwright-" + m.id.String() + ".userdata"}
	for _, name := range append(own, m.name, m.name+".ignition", m.name+"_cloud-init") {
		vol, err := m.volume(name)
		if is(err, libvirt.ErrNoStorageVol) || m.domain == nil && is(err, libvirt.ErrNoStoragePool) {
			continue
		} else if err != nil {
			return found, err
		} else if !slices.Contains(own, name) && !m.inherits(deref(m.domain).config, vol) {
			continue
		}
		user, err := m.otherUser(vol)
		if user != "" {
			sdk.Logger(m.ctx).WarnContext(m.ctx, "leaving a volume that is in use", "volume", vol.Key, "by", user)
		} else if found = true; err != nil {
			return found, err
		} else if err := ignore(m.StorageVolDelete(vol, 0), libvirt.ErrNoStorageVol); err != nil {
			return found, err
		}
	}
	return found, nil
}

// otherUser names another domain that has a volume, now or at its next start, or a volume that it backs. libvirt does not check.
func (m *machine) otherUser(vol libvirt.StorageVol) (user string, err error) {
	domains, err := m.domains(m.ctx)
	for _, d := range domains {
		if d.UUID != libvirt.UUID(m.id) && (uses(d.config, vol) || uses(d.next, vol)) {
			return d.Name, nil
		}
	}
	err = cmp.Or(err, m.eachPool(libvirt.ConnectListStoragePoolsActive, func(pool libvirt.StoragePool) error {
		others, _, err := m.StoragePoolListAllVolumes(pool, 1, 0)
		// Reading a volume is slow, and none of ours is made from another.
		for _, other := range slices.DeleteFunc(others, func(v libvirt.StorageVol) bool {
			return ownVolume.MatchString(v.Name) && ownVolume.MatchString(vol.Name)
		}) {
			config, readErr := parse[libvirtxml.StorageVolume](m.StorageVolGetXMLDesc(other, 0))
			if err = cmp.Or(err, ignore(readErr, libvirt.ErrNoStorageVol)); deref(config.BackingStore).Path == vol.Key {
				user = other.Name
			}
		}
		return err
	}))
	return user, err
}
