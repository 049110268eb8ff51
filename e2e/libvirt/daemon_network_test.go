package libvirt

import (
	"errors"
	"fmt"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

const (
	add, remove   = libvirt.NetworkUpdateCommandAddLast, libvirt.NetworkUpdateCommandDelete
	liveAndStored = libvirt.NetworkUpdateAffectLive | libvirt.NetworkUpdateAffectConfig
)

func (h *host) updateDHCP(command libvirt.NetworkUpdateCommand, r libvirtxml.NetworkDHCPHost, flags libvirt.NetworkUpdateFlags) error {
	return h.l.NetworkUpdateCompat(h.network, command, libvirt.NetworkSectionIPDhcpHost, -1, must(r.Marshal()), flags)
}

func (h *host) reservation(mac int, name string, ip int) libvirtxml.NetworkDHCPHost {
	return libvirtxml.NetworkDHCPHost{MAC: fmt.Sprintf("52:54:00:00:00:%02x", mac), Name: name, IP: fmt.Sprint(h.subnet, ".", ip)}
}

func TestDaemonKeepsReservationsForEachDefinition(t *testing.T) {
	h := newHost(t)
	holds := func(live, stored int) {
		h.Helper()
		h.equal("live and stored reservations", []int{len(h.reservations(0)), len(h.reservations(libvirt.NetworkXMLInactive))}, []int{live, stored})
	}
	r := h.reservation(1, "a", 10)
	h.check(h.updateDHCP(add, r, liveAndStored))
	h.gives("a repeat", h.updateDHCP(add, r, liveAndStored), libvirt.ErrOperationInvalid)
	h.gives("the same MAC", h.updateDHCP(add, h.reservation(1, "b", 11), liveAndStored), libvirt.ErrOperationInvalid)
	h.gives("the same name", h.updateDHCP(add, h.reservation(2, "a", 11), liveAndStored), libvirt.ErrOperationInvalid)
	h.gives("the same address", h.updateDHCP(add, h.reservation(2, "b", 10), liveAndStored), libvirt.ErrOperationInvalid)
	h.gives("no address", h.updateDHCP(add, libvirtxml.NetworkDHCPHost{Name: "b"}, liveAndStored), libvirt.ErrXMLError)
	h.gives("removing a partial match", h.updateDHCP(remove, h.reservation(1, "b", 10), liveAndStored), libvirt.ErrOperationInvalid)
	holds(1, 1)

	h.check(h.updateDHCP(remove, libvirtxml.NetworkDHCPHost{MAC: r.MAC}, 0))
	h.gives("removing from both what is in one", h.updateDHCP(remove, r, liveAndStored), libvirt.ErrOperationInvalid)
	holds(0, 1)

	h.check(h.l.NetworkDestroy(h.network))
	h.gives("the live one, while inactive", h.updateDHCP(remove, r, liveAndStored), libvirt.ErrOperationInvalid)
	h.check(h.l.NetworkCreate(h.network))
	holds(1, 1)
}

// bootsFromNetwork has the card's own firmware ask for a lease, as the disk has no system.
func bootsFromNetwork(d *libvirtxml.Domain) {
	d.OS.BootDevices, d.Devices.Interfaces[0].ROM = []libvirtxml.DomainBootDevice{{Dev: "network"}}, nil
}

func TestDaemonKeepsALeaseAfterItsDomain(t *testing.T) {
	h := newHost(t)
	r := h.reservation(1, "a", 10)
	h.check(h.updateDHCP(add, r, liveAndStored))
	d := h.addRunningDomain("a", bootsFromNetwork, func(d *libvirtxml.Domain) {
		d.Devices.Interfaces[0].MAC = &libvirtxml.DomainInterfaceMAC{Address: r.MAC}
	})
	h.eventually(func() error {
		cards, err := h.l.DomainInterfaceAddresses(d, uint32(libvirt.DomainInterfaceAddressesSrcLease), 0)
		if len(cards) != 1 || cards[0].Addrs[0].Addr != r.IP {
			return errors.Join(err, fmt.Errorf("the addresses are %v", cards))
		}
		return nil
	})
	h.check(errors.Join(h.l.DomainDestroy(d), h.l.DomainUndefine(d), h.updateDHCP(remove, r, liveAndStored)))
	leases, _, err := h.l.NetworkGetDhcpLeases(h.network, libvirt.OptString{r.MAC}, 1, 0)
	if h.check(err); len(leases) != 1 || leases[0].Ipaddr != r.IP || fmt.Sprint(leases[0].Hostname) != "[a]" {
		h.Errorf("the leases are %+v", leases)
	}
}
