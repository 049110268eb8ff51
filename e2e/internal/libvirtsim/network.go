package libvirtsim

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"
)

type reservation = libvirtxml.NetworkDHCPHost

// network has one IPv4 subnet, with DHCP.
type network struct {
	def    libvirtxml.Network
	uuid   libvirt.UUID
	active bool
	// live is what dnsmasq serves, and config what it will after a restart.
	live, config []reservation
	// leases are by MAC address, and outlive their domains.
	leases map[string]libvirt.NetworkDhcpLease
	// next is where the search for a free address goes on.
	next netip.Addr
}

func (n *network) ref() libvirt.Network { return libvirt.Network{Name: n.def.Name, UUID: n.uuid} }

func (h *Host) network(name string) (*network, *libvirt.Error) {
	if n := h.networks[name]; n != nil {
		return n, nil
	}
	return nil, refuse(libvirt.ErrNoNetwork, "no network with matching name '%s'", name)
}

func (h *Host) activeNetwork(name string) (*network, *libvirt.Error) {
	n, err := h.network(name)
	if err == nil && !n.active {
		return nil, refuse(libvirt.ErrOperationInvalid, "network '%s' is not active", name)
	}
	return n, err
}

func (h *Host) defineNetwork(text string) (*network, *libvirt.Error) {
	n := &network{uuid: libvirt.UUID(uuid.New()), leases: map[string]libvirt.NetworkDhcpLease{}}
	switch _, err := parse(text, &n.def); {
	case err != nil:
		return nil, err
	case len(n.def.IPs) != 1 || n.def.IPs[0].DHCP == nil || len(n.def.IPs[0].DHCP.Ranges) != 1:
		return nil, refuse(libvirt.ErrNoSupport, "the stand-in has only networks with one DHCP range")
	case h.networks[n.def.Name] != nil:
		return nil, refuse(libvirt.ErrOperationFailed, "network '%s' already exists", n.def.Name)
	}
	n.def.UUID, n.config = uuid.UUID(n.uuid).String(), n.def.IPs[0].DHCP.Hosts
	h.networks[n.def.Name] = n
	return n, nil
}

func (c *call) networkDefineXML(args libvirt.NetworkDefineXMLArgs) (ret libvirt.NetworkDefineXMLRet, _ *libvirt.Error) {
	n, err := c.defineNetwork(args.XML)
	if err == nil {
		ret.Net = n.ref()
	}
	return ret, err
}

func (c *call) networkCreate(args libvirt.NetworkCreateArgs) *libvirt.Error {
	n, err := c.network(args.Net.Name)
	if err != nil {
		return err
	}
	if n.active {
		return refuse(libvirt.ErrOperationInvalid, "network is already active")
	}
	n.active, n.live = true, n.config
	return nil
}

func (c *call) networkDestroy(args libvirt.NetworkDestroyArgs) *libvirt.Error {
	n, err := c.activeNetwork(args.Net.Name)
	if err == nil {
		n.active, n.live = false, nil
	}
	return err
}

func (c *call) networkUndefine(args libvirt.NetworkUndefineArgs) *libvirt.Error {
	n, err := c.network(args.Net.Name)
	if err == nil && n.active {
		return refuse(libvirt.ErrNoSupport, "the stand-in has no transient networks")
	}
	delete(c.networks, args.Net.Name)
	return err
}

func (c *call) networkLookupByName(args libvirt.NetworkLookupByNameArgs) (ret libvirt.NetworkLookupByNameRet, _ *libvirt.Error) {
	n, err := c.network(args.Name)
	if err == nil {
		ret.Net = n.ref()
	}
	return ret, err
}

func (c *call) networkIsActive(args libvirt.NetworkIsActiveArgs) (libvirt.NetworkIsActiveRet, *libvirt.Error) {
	n, err := c.network(args.Net.Name)
	return libvirt.NetworkIsActiveRet{Active: flag(err == nil && n.active)}, err
}

func (c *call) networkIsPersistent(args libvirt.NetworkIsPersistentArgs) (libvirt.NetworkIsPersistentRet, *libvirt.Error) {
	_, err := c.network(args.Net.Name)
	return libvirt.NetworkIsPersistentRet{Persistent: 1}, err
}

func (c *call) connectListAllNetworks(args libvirt.ConnectListAllNetworksArgs) (ret libvirt.ConnectListAllNetworksRet, _ *libvirt.Error) {
	for _, n := range c.networks {
		if selected(args.Flags, libvirt.ConnectListNetworksActive, libvirt.ConnectListNetworksInactive, n.active) {
			if ret.Ret++; args.NeedResults != 0 {
				ret.Nets = append(ret.Nets, n.ref())
			}
		}
	}
	return ret, nil
}

func (c *call) networkGetXMLDesc(args libvirt.NetworkGetXMLDescArgs) (ret libvirt.NetworkGetXMLDescRet, _ *libvirt.Error) {
	n, err := c.network(args.Net.Name)
	if err != nil {
		return ret, err
	}
	if n.def.IPs[0].DHCP.Hosts = n.live; !n.active || args.Flags&uint32(libvirt.NetworkXMLInactive) != 0 {
		n.def.IPs[0].DHCP.Hosts = n.config
	}
	return libvirt.NetworkGetXMLDescRet{XML: format(&n.def)}, nil
}

// networkUpdate changes both definitions, or neither.
func (c *call) networkUpdate(args libvirt.NetworkUpdateArgs) *libvirt.Error {
	n, err := c.network(args.Net.Name)
	if err != nil {
		return err
	}
	if args.Section != uint32(libvirt.NetworkSectionIPDhcpHost) || args.ParentIndex > 0 {
		return refuse(libvirt.ErrNoSupport, "the stand-in updates only DHCP hosts")
	}
	live, config := args.Flags&libvirt.NetworkUpdateAffectLive != 0, args.Flags&libvirt.NetworkUpdateAffectConfig != 0
	if !live && !config {
		live, config = n.active, !n.active
	}
	if live && !n.active {
		return refuse(libvirt.ErrOperationInvalid, "network is not running")
	}
	var r reservation
	if _, err := parse(args.XML, &r); err != nil {
		return err
	}
	newLive, newConfig := n.live, n.config
	var liveErr, configErr *libvirt.Error
	if live {
		newLive, liveErr = n.updated(n.live, libvirt.NetworkUpdateCommand(args.Command), r)
	}
	if config {
		newConfig, configErr = n.updated(n.config, libvirt.NetworkUpdateCommand(args.Command), r)
	}
	if err := cmp.Or(liveErr, configErr); err != nil {
		return err
	}
	n.live, n.config = newLive, newConfig
	c.loseReplyIfDue()
	return nil
}

func (n *network) updated(hosts []reservation, command libvirt.NetworkUpdateCommand, r reservation) ([]reservation, *libvirt.Error) {
	r.MAC = strings.ToLower(r.MAC)
	switch command {
	case libvirt.NetworkUpdateCommandAddLast, libvirt.NetworkUpdateCommandAddFirst:
		if _, err := netip.ParseAddr(r.IP); err != nil || r.MAC == "" && r.Name == "" {
			return nil, refuse(libvirt.ErrXMLError, "Missing IP address in static host definition for network '%s'", n.def.Name)
		}
		if slices.ContainsFunc(hosts, func(h reservation) bool {
			return h.IP == r.IP || r.MAC != "" && h.MAC == r.MAC || r.Name != "" && h.Name == r.Name
		}) {
			return nil, refuse(libvirt.ErrOperationInvalid, "there is an existing dhcp host entry in network '%s' that matches \"<host mac='%s' name='%s' ip='%s'/>\"",
				n.def.Name, r.MAC, r.Name, r.IP)
		}
		return append(slices.Clone(hosts), r), nil
	case libvirt.NetworkUpdateCommandDelete:
		at := slices.IndexFunc(hosts, func(h reservation) bool {
			return cmp.Or(r.MAC, h.MAC) == h.MAC && cmp.Or(r.Name, h.Name) == h.Name && cmp.Or(r.IP, h.IP) == h.IP
		})
		if at < 0 {
			return nil, refuse(libvirt.ErrOperationInvalid, "couldn't locate a matching dhcp host entry in network '%s'", n.def.Name)
		}
		return slices.Delete(slices.Clone(hosts), at, at+1), nil
	}
	return nil, refuse(libvirt.ErrNoSupport, "the stand-in only adds and deletes DHCP hosts")
}
