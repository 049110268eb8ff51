package actuator

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/field"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

//go:embed domain.xml
var domainXML string
var domainTemplate = template.Must(template.New("domain").Parse(domainXML))

// plan is a providerSpec with all that it names looked up. It fills domain.xml.
type plan struct {
	spec
	Name, UUID, Stamp, MAC, Folder, Arch string
	KVM, IsIgnition                      bool
	Network                              libvirt.Network
	pool                                 libvirt.StoragePool
	base                                 libvirtxml.StorageVolumeBackingStore
	seed                                 []byte
}

func (m *machine) plan() (_ *plan, err error) {
	s, invalid := decodeSpec(m.ctx, m.wire.GetProviderSpec())
	if invalid != nil {
		return nil, invalid
	} else if len(m.name) > 63 {
		return nil, sdk.InvalidConfig("NameTooLong", "the Machine's name is its hostname, which has at most 63 characters")
	}
	p := &plan{spec: *s, Name: m.name, UUID: m.id.String(), Stamp: string(sdk.JSON(m.ownStamp())), MAC: m.mac()}
	if p.Network, err = m.NetworkLookupByName(m.at.Network); is(err, libvirt.ErrNoNetwork) {
		return nil, sdk.InvalidConfig("NetworkNotFound", "the host has no network %q", m.at.Network).WithField("networkInterfaceName")
	} else if err != nil {
		return nil, err
	} else if p.pool, err = m.StoragePoolLookupByName(m.at.Pool); is(err, libvirt.ErrNoStoragePool) {
		return nil, sdk.InvalidConfig("PoolNotFound", "the host has no storage pool %q", m.at.Pool).WithField("volume.poolName")
	}
	pool, poolErr := parse[libvirtxml.StoragePool](m.StoragePoolGetXMLDesc(p.pool, 0))
	if err = cmp.Or(err, poolErr); err == nil && !slices.Contains([]string{"dir", "fs", "netfs"}, pool.Type) {
		return nil, field.Invalid("volume.poolName", "names a pool of type %s, but a copy-on-write disk needs dir, fs or netfs", pool.Type)
	}
	_, base, baseErr := m.source("volume.baseVolumeID", s.Volume.BaseVolumeID)
	// libvirt would make a disk that is smaller than its base, and so cut the image short.
	p.Folder, p.diskSize = deref(pool.Target).Path, max(s.diskSize, deref(base.Capacity).Value)
	p.base.Path, p.base.Format = deref(base.Target).Path, cmp.Or(deref(base.Target).Format, &libvirtxml.StorageVolumeTargetFormat{Type: "raw"})
	_, _, dhcpErr := m.dhcp(p)
	return p, cmp.Or(err, baseErr, dhcpErr, m.chooseHypervisor(p))
}

func (m *machine) chooseHypervisor(p *plan) error {
	caps, err := parse[libvirtxml.Caps](m.ConnectGetCapabilities())
	p.Arch = deref(caps.Host.CPU).Arch
	offered := false
	for _, guest := range slices.DeleteFunc(caps.Guests, func(g libvirtxml.CapsGuest) bool { return g.Arch.Name != p.Arch }) {
		offered = offered || slices.ContainsFunc(guest.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == "kvm" })
		for _, board := range guest.Arch.Machines {
			if (board.Name == "pc" || board.Name == "virt") && board.MaxCPUs > 0 && int(p.DomainVcpu) > board.MaxCPUs {
				return sdk.InvalidConfig("Unsupported", "domainVcpu is %d, but the host allows at most %d CPUs", p.DomainVcpu, board.MaxCPUs).WithField("domainVcpu")
			}
		}
	}
	// Some virtual machines have a /dev/kvm with no hardware behind it, and libvirt offers that too.
	p.KVM = offered && (p.Arch != "x86_64" || slices.ContainsFunc([]string{"vmx", "svm"}, func(feature string) bool {
		result, failure := m.ConnectCompareCPU(`<cpu match="minimum"><model>486</model><feature policy="require" name="`+feature+`"/></cpu>`, 0)
		err = cmp.Or(err, failure)
		return result > int32(libvirt.CPUCompareIncompatible)
	}))
	return err
}

func (m *machine) create(userData []byte) error {
	if m.at.Adopt != "" && (m.domain == nil || m.foreign()) {
		return sdk.Transient("PlacementUsedUp", "the domain to adopt has gone, or has been taken").WithPlacementUsedUp()
	}
	err := m.claim()
	if err == nil && m.at.Adopt == "" && (m.domain == nil || !m.domain.active()) {
		err = m.build(userData)
	}
	if err == nil {
		err = m.start()
	}
	if is(err, libvirt.ErrNoDomain) { // A Delete overtook this call, and could not see what it has made since.
		m.domain = nil
		_, cleanUp := m.remove()
		return cmp.Or(cleanUp, err)
	}
	return err
}

// build defines the domain first, so that a stamp shows whatever exists. Every step is safe to repeat and to race.
func (m *machine) build(userData []byte) error {
	p, err := m.plan()
	if err == nil {
		err = m.addSeed(p, userData)
	}
	if err != nil && m.domain != nil {
		return sdk.NotFatal(classify(err)) // It may have run, and be off.
	}
	var text strings.Builder
	if err = cmp.Or(err, domainTemplate.Execute(&text, p)); err != nil {
		return err
	} else if m.domain, err = m.read(m.DomainDefineXML(text.String())); m.domain == nil {
		if other, _ := m.DomainLookupByName(m.name); other.Name != "" && other.UUID != libvirt.UUID(m.id) {
			return m.nameTaken()
		}
		return cmp.Or[error](err, sdk.Transient("LibvirtError", "the domain was removed as soon as it was defined"))
	} else if err := m.makeVolume(p, ".qcow2", "qcow2", p.diskSize, &p.base, nil); err != nil {
		return err
	} else if err := m.makeVolume(p, ".userdata", "raw", uint64(len(p.seed)), nil, p.seed); err != nil {
		return err
	}
	return cmp.Or(m.reserve(p), m.DomainSetAutostart(m.domain.Domain, when(p.Autostart, int32(1))))
}

// start passes if another call has started it. An inactive network gives the same code.
func (m *machine) start() (err error) {
	if !m.domain.active() {
		err = m.DomainCreate(m.domain.Domain)
	}
	if ref, _ := m.DomainLookupByUUID(m.domain.UUID); ref.ID > 0 {
		return ignore(err, libvirt.ErrOperationInvalid)
	}
	return err
}

// remove undefines the domain last. Only a pass that finds nothing says "absent", as a Create may be racing it.
func (m *machine) remove() (_ *actuatorv1.Instance, err error) {
	deleting := sdk.Working(m.uri, actuatorv1.InstanceState_INSTANCE_STATE_DELETING, "Deleting", "removing the domain and its volumes", 100*time.Millisecond)
	if m.foreign() {
		return sdk.Absent(m.uri), nil
	} else if m.domain != nil {
		if err := ignore(m.DomainDestroy(m.domain.Domain), libvirt.ErrOperationInvalid, libvirt.ErrNoDomain); err != nil {
			return nil, err
		}
	}
	found, err := m.removeVolumes()
	if err = cmp.Or(err, m.unreserve()); err != nil || m.domain == nil && found {
		return deleting, err
	} else if m.domain == nil {
		return sdk.Absent(m.uri), nil
	}
	const withRecords = libvirt.DomainUndefineManagedSave | libvirt.DomainUndefineSnapshotsMetadata | libvirt.DomainUndefineNvram | libvirt.DomainUndefineCheckpointsMetadata
	return deleting, ignore(m.DomainUndefineFlags(m.domain.Domain, withRecords), libvirt.ErrNoDomain)
}
