package actuator

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	providerIDPrefix = "libvirt:///"
	stampNamespace   = "https://millwright.dev/owner"
)

// stamp is in a domain's metadata. Later releases must still read it.
type stamp struct {
	sdk.Stamp
	// Pool holds the domain's volumes.
	Pool string `json:"pool"`
}

func (s stamp) text() string { return html.EscapeString(string(sdk.JSON(s))) }

type domain struct {
	libvirt.Domain
	config libvirtxml.Domain
	// stamp is nil if there is none. One that cannot be read names nobody, and still bars adoption.
	stamp *stamp
}

func (d *domain) active() bool { return d.ID >= 0 }

// read takes a lookup's results, and returns nil if there is no such domain.
func (h host) read(ref libvirt.Domain, err error) (*domain, error) {
	d, text := &domain{Domain: ref}, ""
	if err == nil {
		text, err = h.DomainGetXMLDesc(ref, 0)
	}
	if err != nil {
		return nil, ignore(err, libvirt.ErrNoDomain)
	}
	var doc struct {
		Metadata struct {
			Stamp *string `xml:"https://millwright.dev/owner owner"`
		} `xml:"metadata"`
	}
	if err = xml.Unmarshal([]byte(text), &doc); doc.Metadata.Stamp != nil {
		d.stamp = new(stamp)
		_ = json.Unmarshal([]byte(*doc.Metadata.Stamp), d.stamp)
	}
	if err != nil {
		return nil, fmt.Errorf("reading domain %s: %w", ref.Name, err)
	}
	return d, d.config.Unmarshal(text)
}

// eachDomain passes over a domain that goes meanwhile.
func (h host) eachDomain(visit func(*domain) error) error {
	refs, _, err := h.ConnectListAllDomains(1, 0)
	for i := 0; i < len(refs) && err == nil; i++ {
		var d *domain
		if d, err = h.read(refs[i], nil); d != nil && err == nil {
			err = ignore(visit(d), libvirt.ErrNoDomain)
		}
	}
	return err
}

// uses reports whether a domain's definition refers to a volume.
func uses(config *libvirtxml.Domain, vol libvirt.StorageVol) bool {
	for _, disk := range deref(config.Devices).Disks {
		// The key of a volume that is a file or a device is its path.
		if s := deref(disk.Source); deref(s.File).File == vol.Key || deref(s.Block).Dev == vol.Key || deref(s.Volume).Pool == vol.Pool && s.Volume.Volume == vol.Name {
			return true
		}
	}
	return slices.ContainsFunc(config.SysInfo, func(info libvirtxml.DomainSysInfo) bool {
		return slices.ContainsFunc(deref(info.FWCfg).Entry, func(e libvirtxml.DomainSysInfoEntry) bool { return e.File == vol.Key })
	}) || slices.ContainsFunc(deref(config.QEMUCommandline).Args, func(arg libvirtxml.DomainQEMUCommandlineArg) bool {
		return slices.Contains(strings.Split(arg.Value, ","), "file="+vol.Key) // OpenShift's way to pass Ignition.
	})
}

func deref[T any](p *T) (value T) {
	if p != nil {
		return *p
	}
	return value
}

var stateNames = map[libvirt.DomainState]string{
	libvirt.DomainRunning: "Running", libvirt.DomainBlocked: "Blocked", libvirt.DomainPaused: "Paused", libvirt.DomainShutdown: "Shutdown",
	libvirt.DomainShutoff: "Shutoff", libvirt.DomainCrashed: "Crashed", libvirt.DomainPmsuspended: "Suspended",
}

// describe reports a domain as provisioned. It returns an instance with any error, too.
func (h host) describe(d *domain) (*actuatorv1.Instance, error) {
	state, reason, err := h.DomainGetState(d.Domain, 0)
	id, name := uuid.UUID(d.UUID).String(), stateNames[libvirt.DomainState(state)]
	instance := &actuatorv1.Instance{
		State: actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONED, Power: actuatorv1.Power_POWER_ON, CloudState: name,
		Owner: deref(d.stamp).Owner(), ProviderId: providerIDPrefix + id,
		ProviderStatus: sdk.JSON(map[string]string{"instanceID": id, "instanceState": name}),
	}
	var nics []libvirt.DomainInterface
	switch {
	case err != nil:
	case state == int32(libvirt.DomainShutoff):
		instance.Power = actuatorv1.Power_POWER_OFF
	case state == int32(libvirt.DomainPaused) && reason == int32(libvirt.DomainPausedStartingUp):
		instance.Power = actuatorv1.Power_POWER_UNSPECIFIED
	default:
		nics, err = h.DomainInterfaceAddresses(d.Domain, uint32(libvirt.DomainInterfaceAddressesSrcLease), 0)
	}
	var ips []string
	for _, nic := range nics {
		for _, address := range nic.Addrs {
			ips = append(ips, address.Addr)
		}
	}
	slices.Sort(ips)
	instance.Addresses = slices.Concat(sdk.Addresses(actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_IP, ips[:min(len(ips), 254)]...),
		sdk.Addresses(actuatorv1.AddressType_ADDRESS_TYPE_HOSTNAME, d.Name), sdk.Addresses(actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_DNS, d.Name))
	return instance, ignore(err, libvirt.ErrOperationInvalid, libvirt.ErrNoNetwork) // It has just stopped, or its network has gone.
}
