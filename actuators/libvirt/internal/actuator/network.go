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

// dhcp returns the addresses that the network hands out within networkInterfaceAddress, if that is set, and its reservations.
func (m *machine) dhcp(p *plan) (addresses []string, reserved []libvirtxml.NetworkDHCPHost, _ error) {
	network, err := parse[libvirtxml.Network](m.NetworkGetXMLDesc(p.Network, 0))
	for _, ip := range network.IPs {
		reserved = append(reserved, deref(ip.DHCP).Hosts...)
		for _, span := range deref(ip.DHCP).Ranges { // libvirt has checked each, and that it holds at most 65,535.
			for a := netip.MustParseAddr(span.Start); a.Is4() && a.Compare(netip.MustParseAddr(span.End)) <= 0; a = a.Next() {
				if p.reserveIn.Contains(a) && a.String() != ip.Address {
					addresses = append(addresses, a.String())
				}
			}
		}
	}
	if err == nil && p.reserveIn.IsValid() && len(addresses) == 0 {
		err = field.Invalid("networkInterfaceAddress", "%s has no address in a DHCP range of network %q", p.reserveIn, p.Network.Name)
	}
	return addresses, reserved, err
}

// reserve may race: libvirt refuses a second entry for a MAC, a name or an address.
func (m *machine) reserve(p *plan) error {
	free, reserved, err := m.dhcp(p)
	if len(free) == 0 || slices.ContainsFunc(reserved, func(h libvirtxml.NetworkDHCPHost) bool { return h.MAC == p.MAC }) {
		return err
	}
	leases, _, err := m.NetworkGetDhcpLeases(p.Network, nil, 1, 0)
	persistent, persistentErr := m.NetworkIsPersistent(p.Network)
	free = slices.DeleteFunc(free, func(ip string) bool {
		return slices.ContainsFunc(leases, func(l libvirt.NetworkDhcpLease) bool { return l.Ipaddr == ip }) ||
			slices.ContainsFunc(reserved, func(h libvirtxml.NetworkDHCPHost) bool { return h.IP == ip })
	})
	if err = cmp.Or(err, persistentErr); err != nil || len(free) == 0 {
		return cmp.Or[error](err, sdk.InsufficientCapacity("NoFreeAddress", "network %q has no free address in %s", p.Network.Name, p.reserveIn))
	}
	// Machines that are made at once seldom choose the same address. A stale entry keeps its name.
	nameTaken := slices.ContainsFunc(reserved, func(h libvirtxml.NetworkDHCPHost) bool { return h.Name == m.name })
	entry := libvirtxml.NetworkDHCPHost{MAC: p.MAC, Name: when(!nameTaken, m.name), IP: free[m.id.ID()%uint32(len(free))]}
	flags := libvirt.NetworkUpdateAffectLive | when(persistent == 1, libvirt.NetworkUpdateAffectConfig)
	return m.updateHosts(p.Network.Name, libvirt.NetworkUpdateCommandAddLast, entry, flags)
}

// unreserve removes the entries of the Machine's own MAC, and of an adopted domain's.
func (m *machine) unreserve() (err error) {
	networks := map[string]string{m.mac(): m.at.Network}
	for _, nic := range deref(deref(m.domain).config.Devices).Interfaces {
		networks[deref(nic.MAC).Address] = deref(deref(nic.Source).Network).Network
	}
	for mac, network := range networks {
		for _, flags := range []libvirt.NetworkUpdateFlags{libvirt.NetworkUpdateAffectLive, libvirt.NetworkUpdateAffectConfig} {
			// The first code stands for no such entry, and for a network that is stopped or transient.
			failure := m.updateHosts(network, libvirt.NetworkUpdateCommandDelete, libvirtxml.NetworkDHCPHost{MAC: mac}, flags)
			err = cmp.Or(err, ignore(failure, libvirt.ErrOperationInvalid, libvirt.ErrNoNetwork))
		}
	}
	return err
}

func (h host) updateHosts(name string, command libvirt.NetworkUpdateCommand, entry libvirtxml.NetworkDHCPHost, flags libvirt.NetworkUpdateFlags) error {
	network, err := h.NetworkLookupByName(name)
	if err != nil {
		return err
	}
	text, _ := entry.Marshal() // Strings always encode.
	return h.NetworkUpdateCompat(network, command, libvirt.NetworkSectionIPDhcpHost, -1, text, flags)
}
