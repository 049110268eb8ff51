package libvirt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
)

const (
	patience    = time.Minute
	mib         = 1 << 20
	poolsFolder = "/var/lib/libvirt/pools"
	baseVolume  = "base.qcow2"
	baseSize    = 8 * mib
)

type secret = map[string][]byte

// daemon is a libvirtd, real or not.
type daemon struct {
	socket, tlsAddress, sshAddress string
	tlsSecret, sshSecret           secret
	// copyFile puts a blank MiB in a pool's folder, behind libvirt's back.
	copyFile func(pool, name string) error
	// setMounted puts an empty folder in place of a pool's, or the pool's own back.
	setMounted func(pool string, mounted bool) error
	restart    func() error
}

func newStandIn(t *testing.T, options libvirtsim.Options) (*daemon, *libvirtsim.Host) {
	options.BuildTime = 10 * time.Millisecond
	sim := must(libvirtsim.Start(options))
	t.Cleanup(sim.Close)
	key, knownHosts := sim.SSHCredentials()
	return &daemon{
		socket: sim.Socket(), tlsAddress: sim.TLSAddress(), sshAddress: sim.SSHAddress(),
		tlsSecret: sim.Credentials(), sshSecret: secret{"ssh-privatekey": key, "known_hosts": knownHosts},
		copyFile: func(pool, name string) error {
			sim.CopyFile(pool, name, mib)
			return nil
		},
		setMounted: func(pool string, mounted bool) error {
			sim.SetMounted(pool, mounted)
			return nil
		},
		restart: func() error {
			sim.Restart()
			return nil
		},
	}, sim
}

// host is a test's share of a daemon: a pool with a base volume, a network, and the domains whose names begin with id.
type host struct {
	*testing.T
	*daemon

	l       *libvirt.Libvirt
	number  int32
	id      string
	pool    libvirt.StoragePool
	base    libvirt.StorageVol
	network libvirt.Network
	// subnet is the first three parts of an address.
	subnet string
}

var shares atomic.Int32

func newHost(t *testing.T) *host {
	t.Parallel()
	return furnish(t, newDaemon(t), shares.Add(1))
}

func furnish(t *testing.T, d *daemon, number int32) *host {
	h := &host{T: t, daemon: d, number: number, id: fmt.Sprintf("t%04d", number), subnet: fmt.Sprintf("10.%d.%d", number/256, number%256)}
	h.l = h.connect()
	h.pool = h.addPool(h.id)
	h.base = h.addVolume(baseVolume, "qcow2", baseSize, "")
	var err error
	h.network, err = h.l.NetworkDefineXML(fmt.Sprintf(`<network><name>%s</name><forward mode="open"/><bridge name="%[1]s" stp="off"/><dns enable="no"/>
		<ip address="%[2]s.1" prefix="24"><dhcp><range start="%[2]s.100" end="%[2]s.200"/></dhcp></ip></network>`, h.id, h.subnet))
	h.check(err)
	h.check(h.l.NetworkCreate(h.network))
	t.Cleanup(func() {
		for _, name := range h.domains() {
			_ = h.l.DomainDestroy(h.domain(name)) // It may be off. A running one would take a core.
		}
	})
	return h
}

func (h *host) connect() *libvirt.Libvirt {
	h.Helper()
	l := libvirt.NewWithDialer(dialers.NewLocal(dialers.WithSocket(h.socket)))
	h.check(l.ConnectToURI(libvirt.QEMUSystem))
	h.Cleanup(func() { _ = l.Disconnect() }) // The test may have cut it.
	return l
}

// reconnect waits until the connection is found to be cut.
func (h *host) reconnect() {
	h.Helper()
	select {
	case <-h.l.Disconnected():
	case <-time.After(patience):
		h.Fatal("the connection is still open")
	}
	h.gives("a call with no connection", errorOf(h.l.ConnectGetLibVersion()), -1)
	h.check(h.l.ConnectToURI(libvirt.QEMUSystem))
}

func (h *host) name(suffix string) string { return h.id + "-" + suffix }

func (h *host) path(volume string) string { return path.Join(poolsFolder, h.id, volume) }

func (h *host) addPool(name string) libvirt.StoragePool {
	h.Helper()
	pool, err := h.l.StoragePoolDefineXML(fmt.Sprintf(`<pool type="dir"><name>%s</name><target><path>%s/%[1]s</path></target></pool>`, name, poolsFolder), 0)
	h.check(err)
	h.check(h.l.StoragePoolCreate(pool, libvirt.StoragePoolCreateWithBuild))
	return pool
}

func volumeXML(name, format string, size uint64, backing string) string {
	v := libvirtxml.StorageVolume{
		Name: name, Capacity: &libvirtxml.StorageVolumeSize{Value: size},
		Target: &libvirtxml.StorageVolumeTarget{Format: &libvirtxml.StorageVolumeTargetFormat{Type: format}},
	}
	if backing != "" {
		v.BackingStore = &libvirtxml.StorageVolumeBackingStore{Path: backing, Format: &libvirtxml.StorageVolumeTargetFormat{Type: "qcow2"}}
	}
	return must(v.Marshal())
}

func (h *host) addVolume(name, format string, size uint64, backing string) libvirt.StorageVol {
	h.Helper()
	v, err := h.l.StorageVolCreateXML(h.pool, volumeXML(name, format, size, backing), 0)
	h.check(err)
	return v
}

func (h *host) addFile(name, text string) libvirt.StorageVol {
	h.Helper()
	v := h.addVolume(name, "raw", uint64(len(text)), "")
	h.check(h.l.StorageVolUpload(v, strings.NewReader(text), 0, uint64(len(text)), 0))
	return v
}

func (h *host) download(path string) []byte {
	h.Helper()
	v, err := h.l.StorageVolLookupByKey(path)
	h.check(err)
	_, size, _, err := h.l.StorageVolGetInfo(v)
	h.check(err)
	// go-libvirt ends a download early if libvirtd's data overtakes its reply, as now and then it does.
	for range 5 {
		var data bytes.Buffer
		if h.check(h.l.StorageVolDownload(v, &data, 0, 0, 0)); uint64(data.Len()) == size {
			return data.Bytes()
		}
	}
	h.Fatalf("no download of %s has its %d bytes", path, size)
	return nil
}

// addDomain defines a domain as OpenShift would, on an overlay of its own name.
func (h *host) addDomain(suffix string, edits ...func(*libvirtxml.Domain)) libvirt.Domain {
	h.Helper()
	h.addVolume(h.name(suffix), "qcow2", baseSize, h.base.Key)
	d, err := h.l.DomainDefineXMLFlags(h.domainXML(suffix, edits...), libvirt.DomainDefineValidate)
	h.check(err)
	return d
}

func (h *host) addRunningDomain(suffix string, edits ...func(*libvirtxml.Domain)) libvirt.Domain {
	h.Helper()
	d := h.addDomain(suffix, edits...)
	h.check(h.l.DomainCreate(d))
	return d
}

func (h *host) domainXML(suffix string, edits ...func(*libvirtxml.Domain)) string {
	var d libvirtxml.Domain
	h.check(d.Unmarshal(libvirtsim.OpenShiftDomain(h.name(suffix), h.id, h.path(h.name(suffix)))))
	for _, edit := range edits {
		edit(&d)
	}
	return must(d.Marshal())
}

func (h *host) domain(name string) libvirt.Domain {
	h.Helper()
	d, err := h.l.DomainLookupByName(name)
	h.check(err)
	return d
}

func (h *host) definition(d libvirt.Domain, flags libvirt.DomainXMLFlags) (def libvirtxml.Domain) {
	h.Helper()
	text, err := h.l.DomainGetXMLDesc(d, flags)
	h.check(errors.Join(err, def.Unmarshal(text)))
	return def
}

func (h *host) state(d libvirt.Domain) libvirt.DomainState {
	h.Helper()
	state, _, err := h.l.DomainGetState(d, 0)
	h.check(err)
	return libvirt.DomainState(state)
}

func (h *host) domains() (names []string) {
	h.Helper()
	all, _, err := h.l.ConnectListAllDomains(1, 0)
	h.check(err)
	for _, d := range all {
		if strings.HasPrefix(d.Name, h.id) {
			names = append(names, d.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func (h *host) volumes() (names []string) {
	h.Helper()
	h.eventually(func() error { return h.l.StoragePoolRefresh(h.pool, 0) }) // A file counts, listed or not.
	all, _, err := h.l.StoragePoolListAllVolumes(h.pool, 1, 0)
	h.check(err)
	for _, v := range all {
		names = append(names, v.Name)
	}
	return slices.Sorted(slices.Values(names))
}

func (h *host) reservations(flags libvirt.NetworkXMLFlags) []libvirtxml.NetworkDHCPHost {
	h.Helper()
	var def libvirtxml.Network
	text, err := h.l.NetworkGetXMLDesc(h.network, uint32(flags))
	h.check(errors.Join(err, def.Unmarshal(text)))
	return def.IPs[0].DHCP.Hosts
}

// contents names every domain, volume and reservation of the test's.
func (h *host) contents() []string {
	h.Helper()
	all := slices.Concat(h.domains(), h.volumes())
	for _, r := range slices.Concat(h.reservations(0), h.reservations(libvirt.NetworkXMLInactive)) {
		all = append(all, r.Name+"="+r.IP)
	}
	return all
}

func (h *host) isBare() {
	h.Helper()
	h.equal("what the host holds", h.contents(), []string{baseVolume})
}

func (h *host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) equal(what string, got, want any) {
	h.Helper()
	if !reflect.DeepEqual(got, want) {
		h.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (h *host) contains(what, text, part string) {
	h.Helper()
	if !strings.Contains(text, part) {
		h.Errorf("%s: %q lacks %q", what, text, part)
	}
}

func (h *host) eventually(holds func() error) {
	h.Helper()
	ctx, cancel := context.WithTimeout(h.Context(), patience)
	defer cancel()
	for err := holds(); err != nil; err = holds() {
		select {
		case <-ctx.Done():
			h.Fatalf("still, after %s: %v", patience, err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// must is for set-up that cannot fail unless the harness is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
