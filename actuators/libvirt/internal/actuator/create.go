package actuator

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"path"
	"regexp"
	"strings"
	"text/template"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Volumes have no metadata, so their names say whose they are.
var ownVolumeName = regexp.MustCompile(`^millwright-[0-9a-f-]{36}\.(qcow2|userdata)$`)

func (m *machine) ownVolumes() (disk, seed string) {
	return "millwright-" + m.id.String() + ".qcow2", "millwright-" + m.id.String() + ".userdata"
}

func openShiftVolumes(name string) []string {
	return []string{name, name + ".ignition", name + "_cloud-init"}
}

// Create implements [sdk.Actuator].
func (a *Actuator) Create(ctx context.Context, req *actuatorv1.CreateRequest) (*actuatorv1.Instance, sdk.Error) {
	return a.serve(ctx, req.GetMachine(), func(m *machine) (_ *actuatorv1.Instance, err error) {
		switch {
		case m.at.Adopt != "" && (m.domain == nil || !m.owns()):
			return nil, sdk.Transient("PlacementUsedUp", "the domain to adopt has gone, or has been taken").WithPlacementUsedUp()
		case m.domain != nil:
			err = m.claim()
		}
		if err == nil && (m.domain == nil || !m.domain.active()) {
			if m.at.Adopt == "" {
				err = m.build(ctx, req.GetUserData())
			}
			if err == nil {
				err = m.start()
			}
		}
		if m.domain != nil && is(err, libvirt.ErrNoDomain) {
			// A Delete overtook this call, and could not see what it has made since.
			_, cleanUp := m.remove(ctx)
			err = cmp.Or(cleanUp, err)
		}
		if err != nil {
			return nil, err
		}
		return m.report()
	})
}

func (m *machine) starting() *actuatorv1.Instance {
	instance := sdk.Working(actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONING, "Starting", "making the volumes and starting the domain", time.Second)
	instance.Owner = m.wire.GetOwner()
	return instance
}

func (m *machine) nameTaken() sdk.Error {
	return sdk.InvalidConfig("NameTaken", "the host already has a domain named %q, which is not this Machine's", m.name)
}

// build defines the domain first, so that nothing exists without a stamped domain
// to show it. Every step is safe to repeat and to race.
func (m *machine) build(ctx context.Context, userData []byte) error {
	p, err := m.plan(ctx)
	var seed []byte
	var ignition bool
	if err == nil {
		seed, ignition, err = m.seed(p, userData)
	}
	if err != nil && m.domain != nil {
		return sdk.NotFatal(classify(err)) // It may have run, and be off.
	} else if err != nil {
		return err
	}
	diskName, seedName := m.ownVolumes()
	if err := m.define(p, path.Join(p.folder, diskName), path.Join(p.folder, seedName), ignition); err != nil {
		return err
	}
	format := cmp.Or(deref(deref(p.base).Format).Type, "raw")
	backing := &libvirtxml.StorageVolumeBackingStore{Path: deref(p.base).Path, Format: &libvirtxml.StorageVolumeTargetFormat{Type: format}}
	if err := m.makeVolume(p, diskName, "qcow2", p.diskSize, backing, nil); err != nil {
		return err
	} else if err := m.makeVolume(p, seedName, "raw", uint64(len(seed)), nil, seed); err != nil {
		return err
	} else if err := m.reserve(p); err != nil {
		return err
	}
	return m.setAutostart(p.Autostart)
}

//go:embed domain.xml
var domainXML string

var domainTemplate = template.Must(template.New("domain").Parse(domainXML))

func (m *machine) define(p *plan, disk, seed string, ignition bool) error {
	var text strings.Builder
	if err := domainTemplate.Execute(&text, struct {
		Name, UUID, Stamp, Arch, Disk, Seed, Network, MAC string
		Memory, CPUs                                      int32
		KVM, Ignition                                     bool
	}{
		m.name, m.id.String(), stamp{sdk.NewStamp(m.wire.GetOwner()), m.at.Pool}.text(), p.arch, disk, seed, m.at.Network, m.mac(),
		p.DomainMemory, p.DomainVcpu, p.kvm, ignition,
	}); err != nil {
		return err
	}
	ref, err := m.DomainDefineXML(text.String())
	if is(err, libvirt.ErrOperationFailed) {
		if other, lookUp := m.DomainLookupByName(m.name); lookUp == nil && other.UUID != libvirt.UUID(m.id) {
			return m.nameTaken()
		}
	}
	if err == nil {
		m.domain = &domain{Domain: ref, stamp: &stamp{sdk.NewStamp(m.wire.GetOwner()), m.at.Pool}}
	}
	return err
}

// makeVolume makes a volume that only its owner can read, unless it exists, and writes content to it.
func (m *machine) makeVolume(p *plan, name, format string, size uint64, backing *libvirtxml.StorageVolumeBackingStore, content []byte) error {
	text, _ := (&libvirtxml.StorageVolume{ // Strings and numbers always encode.
		Name: name, Capacity: &libvirtxml.StorageVolumeSize{Value: size}, BackingStore: backing,
		Target: &libvirtxml.StorageVolumeTarget{
			Format: &libvirtxml.StorageVolumeTargetFormat{Type: format}, Permissions: &libvirtxml.StorageVolumeTargetPermissions{Mode: "0600"},
		},
	}).Marshal()
	vol, err := m.StorageVolCreateXML(p.pool, text, 0)
	if is(err, libvirt.ErrStorageVolExist) {
		var old libvirtxml.StorageVolume
		if vol, err = m.StorageVolLookupByName(p.pool, name); err == nil && content != nil {
			// Spaces cover the end of an earlier, longer upload.
			old, err = parse[libvirtxml.StorageVolume](m.StorageVolGetXMLDesc(vol, 0))
			content = append(content, bytes.Repeat([]byte(" "), max(0, int(deref(old.Capacity).Value)-len(content)))...)
		}
	} else if content == nil {
		return err
	}
	if err != nil {
		return err
	}
	// Even with no content, this fails while another call is still making the volume.
	return m.StorageVolUpload(vol, bytes.NewReader(content), 0, uint64(len(content)), 0)
}

func (m *machine) setAutostart(on bool) error {
	return m.DomainSetAutostart(m.domain.Domain, map[bool]int32{true: 1}[on])
}

// start passes if another call has started it. An inactive network gives the same code.
func (m *machine) start() error {
	err := m.DomainCreate(m.domain.Domain)
	if is(err, libvirt.ErrOperationInvalid) {
		if ref, lookUp := m.DomainLookupByUUID(m.domain.UUID); lookUp == nil && ref.ID >= 0 {
			return nil
		}
	}
	return err
}
