package libvirtsim

import (
	"cmp"
	"crypto/rand"
	"encoding/xml"
	"net"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"
)

// maxFileName is the limit of the host's file system.
const maxFileName = 255

// definition is a domain's XML. Only its metadata changes, and by replacement.
type definition struct {
	libvirtxml.Domain

	metadata []metadata
}

func (def *definition) format(id *int) string {
	out := def.Domain
	if out.ID, out.Metadata = id, nil; len(def.metadata) > 0 {
		out.Metadata = &libvirtxml.DomainMetadata{}
		for _, m := range def.metadata {
			out.Metadata.XML += m.qualified()
		}
	}
	return format(&out)
}

func format(document libvirtxml.Document) string {
	text, err := document.Marshal()
	if err != nil {
		panic(err) // It was parsed from XML.
	}
	return text
}

// parse tells XML that is malformed from XML with a bad value.
func parse(text string, into libvirtxml.Document) (root element, _ *libvirt.Error) {
	if err := xml.Unmarshal([]byte(text), &root); err != nil {
		return root, refuse(libvirt.ErrXMLDetail, "(definition):1: %v", err)
	}
	if err := into.Unmarshal(text); err != nil {
		return root, refuse(libvirt.ErrXMLError, "%v", err)
	}
	return root, nil
}

func (c *call) domainDefineXML(args libvirt.DomainDefineXMLArgs) (libvirt.DomainDefineXMLRet, *libvirt.Error) {
	ret, err := c.domainDefineXMLFlags(libvirt.DomainDefineXMLFlagsArgs{XML: args.XML})
	return libvirt.DomainDefineXMLRet(ret), err
}

func (c *call) domainDefineXMLFlags(args libvirt.DomainDefineXMLFlagsArgs) (ret libvirt.DomainDefineXMLFlagsRet, _ *libvirt.Error) {
	before := len(c.domains)
	d, err := c.define(args.XML, args.Flags&libvirt.DomainDefineValidate != 0)
	if err != nil {
		return ret, err
	}
	c.stats.Created += len(c.domains) - before
	c.loseReplyIfDue()
	return libvirt.DomainDefineXMLFlagsRet{Dom: d.ref()}, nil
}

// define checks no reference to a disk or a network, and replaces what a domain of that name and UUID had.
func (h *Host) define(text string, validate bool) (*domain, *libvirt.Error) {
	def := &definition{}
	root, err := parse(text, &def.Domain)
	if err != nil {
		return nil, err
	}
	if validate {
		if err := validateSchema(root, &def.Domain); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(def.complete(), h.supports(def)); err != nil {
		return nil, err
	}
	def.metadata = metadataOf(root)

	id := libvirt.UUID(uuid.MustParse(def.UUID))
	d, namesake, detail := h.domains[id], h.domainNamed(def.Name), libvirt.DomainEventDefinedUpdated
	switch {
	case d != nil && d != namesake:
		return nil, refuse(libvirt.ErrOperationFailed, "domain '%s' is already defined with uuid %s", d.name, def.UUID)
	case d != namesake:
		return nil, refuse(libvirt.ErrOperationFailed, "domain '%s' already exists with uuid %s", def.Name, uuid.UUID(namesake.uuid))
	case len(def.Name+".xml.new") > maxFileName:
		return nil, refuse(libvirt.ErrSystemError, "cannot create file '/etc/libvirt/qemu/%s.xml.new': File name too long", def.Name)
	case d == nil:
		d, detail = &domain{name: def.Name, uuid: id, state: libvirt.DomainShutoff}, libvirt.DomainEventDefinedAdded
		h.domains[id] = d
	}
	d.config = def
	h.announce(d, libvirt.DomainEventDefined, int32(detail))
	return d, nil
}

// validateSchema refuses the elements that libvirtxml, which follows the schema, does not know.
func validateSchema(root element, parsed *libvirtxml.Domain) *libvirt.Error {
	known, err := parse(format(parsed), new(libvirtxml.Domain))
	if err != nil {
		return err
	}
	paths := known.paths("")
	for _, path := range root.paths("") {
		if !slices.Contains(paths, path) {
			return refuse(libvirt.ErrXMLInvalidSchema, "Unable to validate doc against /usr/share/libvirt/schemas/domain.rng\nExtra element %s in interleave", path)
		}
	}
	return nil
}

// complete checks the values, and fills in what the daemon does.
func (def *definition) complete() *libvirt.Error {
	id, err := uuid.Parse(cmp.Or(def.UUID, uuid.NewString()))
	switch {
	case def.Name == "":
		return refuse(libvirt.ErrNoName, "missing name information")
	case strings.Contains(def.Name, "/"):
		return refuse(libvirt.ErrXMLError, "name %s cannot contain '/'", def.Name)
	case err != nil:
		return refuse(libvirt.ErrInternalError, "malformed uuid element")
	case def.OS == nil || def.OS.Type == nil:
		return refuse(libvirt.ErrXMLError, "an os <type> must be specified")
	case def.Memory == nil || def.Memory.Value == 0:
		return refuse(libvirt.ErrXMLError, "Memory size must be specified via <memory> or in the <numa> configuration")
	}
	size, unitErr := inBytes(uint64(def.Memory.Value), cmp.Or(def.Memory.Unit, "KiB"))
	if unitErr != nil {
		return unitErr
	}
	def.UUID, def.Memory = id.String(), &libvirtxml.DomainMemory{Value: uint(size >> 10), Unit: "KiB"}
	def.VCPU, def.Devices = cmp.Or(def.VCPU, &libvirtxml.DomainVCPU{Value: 1}), cmp.Or(def.Devices, &libvirtxml.DomainDeviceList{})
	def.OS.Type.Arch = cmp.Or(def.OS.Type.Arch, "x86_64")
	for i := range def.Devices.Interfaces {
		nic := &def.Devices.Interfaces[i]
		if nic.MAC == nil {
			mac := net.HardwareAddr{0x52, 0x54, 0, 0, 0, 0}
			_, _ = rand.Read(mac[3:]) // It never fails.
			nic.MAC = &libvirtxml.DomainInterfaceMAC{Address: mac.String()}
		}
		mac, err := net.ParseMAC(nic.MAC.Address)
		if err != nil || mac[0]&1 != 0 {
			return refuse(libvirt.ErrXMLError, "expected unicast mac address, found '%s'", nic.MAC.Address)
		}
		nic.MAC.Address = mac.String()
	}
	return nil
}

func (h *Host) supports(def *definition) *libvirt.Error {
	switch {
	case def.Type != "qemu" && (def.Type != "kvm" || !h.options.KVM):
		return refuse(libvirt.ErrConfigUnsupported, "Emulator '/usr/bin/qemu-system-x86_64' does not support virt type '%s'", def.Type)
	case def.VCPU == nil || def.Devices == nil: // It is incomplete.
	case def.VCPU.Value > maxVCPUs:
		return refuse(libvirt.ErrConfigUnsupported, "Maximum CPUs greater than specified machine type limit %d", maxVCPUs)
	case def.Type == "kvm" && def.Features != nil && def.Features.TCG != nil:
		return refuse(libvirt.ErrConfigUnsupported, "TCG features are incompatible with domain type 'kvm'")
	}
	return nil
}

func inBytes(value uint64, unit string) (uint64, *libvirt.Error) {
	factor := map[string]uint64{
		"": 1, "b": 1, "byte": 1, "bytes": 1, "k": 1 << 10, "kib": 1 << 10, "kb": 1e3, "m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
		"g": 1 << 30, "gib": 1 << 30, "gb": 1e9, "t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
	}[strings.ToLower(unit)]
	if factor == 0 {
		return 0, refuse(libvirt.ErrInvalidArg, "unknown suffix '%s'", unit)
	}
	return value * factor, nil
}
