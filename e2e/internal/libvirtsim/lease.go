package libvirtsim

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

func networkOf(nic libvirtxml.DomainInterface) string {
	if nic.Source == nil || nic.Source.Network == nil {
		return ""
	}
	return nic.Source.Network.Network
}

// leaseAddresses is the guest's asking for DHCP, which libvirt has no event for.
func (h *Host) leaseAddresses(d *domain) {
	for _, nic := range d.live.Devices.Interfaces {
		n, mac := h.networks[networkOf(nic)], nic.MAC.Address
		if n == nil {
			continue
		}
		lease := libvirt.NetworkDhcpLease{
			Iface: "virbr0", Expirytime: time.Now().Add(time.Hour).Unix(), Mac: libvirt.OptString{mac}, Prefix: uint32(n.def.IPs[0].Prefix), Ipaddr: n.leases[mac].Ipaddr,
		}
		if at := slices.IndexFunc(n.live, func(r reservation) bool { return r.MAC == mac }); at >= 0 {
			lease.Ipaddr, lease.Hostname = n.live[at].IP, libvirt.OptString{n.live[at].Name}
		} else if lease.Ipaddr == "" {
			lease.Ipaddr = n.freeAddress()
		}
		if d.ip = cmp.Or(lease.Ipaddr, d.ip); lease.Ipaddr != "" {
			n.leases[mac] = lease
		}
	}
}

// freeAddress is "" once the range is used up.
func (n *network) freeAddress() string {
	span := n.def.IPs[0].DHCP.Ranges[0]
	start, _ := netip.ParseAddr(span.Start) // A bad range is an empty one.
	end, _ := netip.ParseAddr(span.End)
	for n.next = cmp.Or(n.next, start); n.next.IsValid() && n.next.Compare(end) <= 0; {
		ip := n.next.String()
		if n.next = n.next.Next(); !slices.ContainsFunc(n.live, func(r reservation) bool { return r.IP == ip }) {
			return ip
		}
	}
	return ""
}

func (c *call) networkGetDHCPLeases(args libvirt.NetworkGetDhcpLeasesArgs) (ret libvirt.NetworkGetDhcpLeasesRet, _ *libvirt.Error) {
	n, err := c.network(args.Net.Name)
	if err != nil {
		return ret, err
	}
	for mac, lease := range n.leases {
		if (len(args.Mac) == 0 || strings.EqualFold(args.Mac[0], mac)) && !c.leaseIsHeld(mac) {
			if ret.Ret++; args.NeedResults != 0 {
				ret.Leases = append(ret.Leases, lease)
			}
		}
	}
	return ret, nil
}

func (c *call) domainInterfaceAddresses(args libvirt.DomainInterfaceAddressesArgs) (ret libvirt.DomainInterfaceAddressesRet, _ *libvirt.Error) {
	d, err := c.domain(args.Dom)
	switch {
	case err != nil:
		return ret, err
	case d.live == nil:
		return ret, refuse(libvirt.ErrOperationInvalid, "domain is not running")
	case args.Source != uint32(libvirt.DomainInterfaceAddressesSrcLease):
		return ret, refuse(libvirt.ErrArgumentUnsupported, "argument unsupported: QEMU guest agent is not configured")
	}
	for _, nic := range d.live.Devices.Interfaces {
		n := c.networks[networkOf(nic)]
		if n == nil {
			continue
		}
		if lease, ok := n.leases[nic.MAC.Address]; ok && !c.leaseIsHeld(nic.MAC.Address) {
			ret.Ifaces = append(ret.Ifaces, libvirt.DomainInterface{Name: "vnet0", Hwaddr: lease.Mac, Addrs: []libvirt.DomainIPAddr{{Addr: lease.Ipaddr, Prefix: lease.Prefix}}})
		}
	}
	return ret, nil
}
