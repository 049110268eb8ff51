package actuator

import (
	"cmp"
	"crypto/sha256"
	"net"
	"net/netip"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/field"
)

// mac is never used again, as a lease outlives its domain.
func (m *machine) mac() string {
	sum := sha256.Sum256(m.id[:])
	return net.HardwareAddr(append([]byte{0x52}, sum[:5]...)).String()
}

// dhcpRange is the part of a network's DHCP range that is within networkInterfaceAddress.
type dhcpRange struct {
	hosts     []libvirtxml.NetworkDHCPHost
	addresses []string
}

// dhcp returns nil if no address is to be reserved.
func (m *machine) dhcp(p *plan) (*dhcpRange, error) {
	if !p.reserveIn.IsValid() {
		return nil, nil
	}
	network, err := parse[libvirtxml.Network](m.NetworkGetXMLDesc(p.network, 0))
	var r dhcpRange
	for _, ip := range network.IPs {
		r.hosts = append(r.hosts, deref(ip.DHCP).Hosts...)
		for _, span := range deref(ip.DHCP).Ranges {
			first, _ := netip.ParseAddr(span.Start) // libvirt has checked both, and that there are at most 65,535.
			last, _ := netip.ParseAddr(span.End)
			for a := first; a.Is4() && a.Compare(last) <= 0; a = a.Next() {
				if p.reserveIn.Contains(a) && a.String() != ip.Address {
					r.addresses = append(r.addresses, a.String())
				}
			}
		}
	}
	if err == nil && len(r.addresses) == 0 {
		return nil, field.Invalid("networkInterfaceAddress", "%s has no address in a DHCP range of network %q", p.reserveIn, p.network.Name)
	}
	return &r, err
}

// reserve may race: libvirt refuses a second entry for a MAC, a name or an address.
func (m *machine) reserve(p *plan) error {
	r, err := m.dhcp(p)
	if r == nil || err != nil || slices.ContainsFunc(r.hosts, func(h libvirtxml.NetworkDHCPHost) bool { return h.MAC == m.mac() }) {
		return err
	}
	leases, _, err := m.NetworkGetDhcpLeases(p.network, nil, 1, 0)
	persistent, persistentErr := m.NetworkIsPersistent(p.network)
	entry, taken := libvirtxml.NetworkDHCPHost{MAC: m.mac(), Name: m.name}, map[string]bool{}
	for _, lease := range leases {
		taken[lease.Ipaddr] = true
	}
	for _, other := range r.hosts {
		if taken[other.IP] = true; other.Name == m.name {
			entry.Name = "" // Somebody's stale entry keeps it.
		}
	}
	free := slices.DeleteFunc(r.addresses, func(a string) bool { return taken[a] })
	if err = cmp.Or(err, persistentErr); err != nil {
		return err
	} else if len(free) == 0 {
		return sdk.InsufficientCapacity("NoFreeAddress", "network %q has no free address in %s", p.network.Name, p.reserveIn)
	}
	entry.IP = free[m.id.ID()%uint32(len(free))] // Machines that are made at once seldom choose the same.
	flags := libvirt.NetworkUpdateAffectLive
	if persistent == 1 {
		flags |= libvirt.NetworkUpdateAffectConfig
	}
	return m.updateHosts(p.network, libvirt.NetworkUpdateCommandAddLast, entry, flags)
}

func (m *machine) unreserve(networkName, mac string) error {
	network, err := m.NetworkLookupByName(networkName)
	for _, flags := range []libvirt.NetworkUpdateFlags{libvirt.NetworkUpdateAffectLive, libvirt.NetworkUpdateAffectConfig} {
		if err == nil { // The code stands for no such entry, and for a network that is stopped or transient.
			err = ignore(m.updateHosts(network, libvirt.NetworkUpdateCommandDelete, libvirtxml.NetworkDHCPHost{MAC: mac}, flags), libvirt.ErrOperationInvalid)
		}
	}
	return ignore(err, libvirt.ErrNoNetwork)
}

func (h host) updateHosts(network libvirt.Network, command libvirt.NetworkUpdateCommand, entry libvirtxml.NetworkDHCPHost, flags libvirt.NetworkUpdateFlags) error {
	text, _ := entry.Marshal() // Strings always encode.
	return h.NetworkUpdateCompat(network, command, libvirt.NetworkSectionIPDhcpHost, -1, text, flags)
}
