package spec

import (
	"fmt"
	"net/netip"
	"slices"
)

// NIC is the static addressing of one network device. With no Addresses it uses DHCP.
type NIC struct {
	Addresses   []netip.Prefix
	Gateway     netip.Addr
	Nameservers []netip.Addr
}

// Reaches reports whether the NIC has a gateway of an address's family.
func (n NIC) Reaches(address netip.Prefix) bool {
	return n.Gateway.IsValid() && n.Gateway.Is4() == address.Addr().Is4()
}

// Routed reports whether any address can use the gateway.
func (n NIC) Routed() bool { return slices.ContainsFunc(n.Addresses, n.Reaches) }

// NICs parses each device's addresses. They end up on a kernel's command line,
// so nothing but an address passes.
func NICs(s *Spec) ([]NIC, error) {
	nics := make([]NIC, len(s.Network.Devices))
	for i, device := range s.Network.Devices {
		field, nic := fmt.Sprintf("network.devices[%d]", i), &nics[i]
		for j, text := range device.IPAddrs {
			address, err := netip.ParsePrefix(text)
			if err != nil {
				return nil, Invalid(fmt.Sprintf("%s.ipAddrs[%d]", field, j), "must be an address with a prefix length, such as 192.0.2.5/24, not %q", text)
			}
			nic.Addresses = append(nic.Addresses, address)
		}
		for j, text := range device.Nameservers {
			server, err := parseIP(fmt.Sprintf("%s.nameservers[%d]", field, j), text)
			if err != nil {
				return nil, err
			}
			nic.Nameservers = append(nic.Nameservers, server)
		}
		if device.Gateway != "" {
			var err error
			if nic.Gateway, err = parseIP(field+".gateway", device.Gateway); err != nil {
				return nil, err
			}
		}
	}
	return nics, nil
}

func parseIP(field, text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.Zone() != "" { // A zone may hold any text.
		return netip.Addr{}, Invalid(field, "must be an IP address, not %q", text)
	}
	return ip, nil
}
