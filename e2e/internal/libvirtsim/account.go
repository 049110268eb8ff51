package libvirtsim

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/e2e/internal/cloudsim"
)

const (
	// OpenShift's installer gives each cluster a pool and a network of the cluster's name.
	cluster    = "sandbox"
	baseVolume = "base-image"
	imagesDir  = "/var/lib/libvirt/openshift-images"
)

var _ cloudsim.Account = (*Host)(nil)

func (h *Host) furnish() error {
	defer h.lock()()
	h.clusterPool(cluster).put(baseVolume, "qcow2", 16<<30).listed = true
	n, err := h.defineNetwork(`<network><name>` + cluster + `</name><ip address="100.64.0.1" prefix="16">` +
		`<dhcp><range start="100.64.128.1" end="100.64.255.254"/></dhcp></ip></network>`)
	if err != nil {
		return err
	}
	n.active = true
	return nil
}

func (h *Host) clusterPool(clusterID string) *pool {
	if h.pools[clusterID] == nil {
		h.addPool(clusterID, path.Join(imagesDir, clusterID)).active = true
	}
	return h.pools[clusterID]
}

func (p *pool) put(name, format string, capacity uint64) *volume {
	p.files[name] = &volume{pool: p, name: name, format: format, capacity: capacity, byHand: true}
	return p.files[name]
}

// CopyFile puts a blank file in a pool's folder, behind libvirt's back.
func (h *Host) CopyFile(pool, name string, size uint64) {
	defer h.lock()()
	h.pools[pool].put(name, "raw", size)
}

// RemoveImages deletes the base volume that ProviderSpec names.
func (h *Host) RemoveImages() {
	defer h.lock()()
	delete(h.pools[cluster].files, baseVolume)
}

// SecretName is the one that ProviderSpec names.
func (*Host) SecretName() string { return "libvirt-credentials" }

// Credentials admit a client over TLS.
func (h *Host) Credentials() map[string][]byte {
	ca, cert, key := h.certificates.clientFiles()
	return map[string][]byte{"cacert.pem": ca, "clientcert.pem": cert, "clientkey.pem": key}
}

// RotateCredentials revokes the client's certificate. Open connections stay, as on the real daemon.
func (h *Host) RotateCredentials() {
	if err := h.certificates.renewClient(); err != nil {
		panic(err) // The same authority has signed one before.
	}
}

// Instances lists the domains, by name.
func (h *Host) Instances() (list []cloudsim.Instance) {
	defer h.lock()()
	for _, d := range h.domains {
		list = append(list, d.summary())
	}
	slices.SortFunc(list, func(a, b cloudsim.Instance) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// Leftovers names the domains, volumes and reservations that were made through the API.
func (h *Host) Leftovers() (names []string) {
	defer h.lock()()
	for _, d := range h.domains {
		if !d.byHand {
			names = append(names, "domain "+d.name)
		}
	}
	for _, p := range h.pools {
		for _, v := range p.files {
			if !v.byHand {
				names = append(names, "volume "+v.name)
			}
		}
	}
	for _, n := range h.networks {
		for _, r := range slices.Concat(n.live, n.config) {
			names = append(names, "reservation "+r.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Stats counts procedure calls, and the domains that they defined.
func (h *Host) Stats() cloudsim.Stats {
	defer h.lock()()
	return h.stats
}

// AddOpenShiftInstance makes a running domain that has no stamp, on a volume of its own name in the cluster's pool.
func (h *Host) AddOpenShiftInstance(name, clusterID string) cloudsim.Instance {
	defer h.lock()()
	disk := h.clusterPool(clusterID).put(name, "qcow2", 16<<30)
	disk.listed = true
	d, err := h.define(OpenShiftDomain(name, cluster, disk.path()), true)
	if err != nil {
		panic(err) // The name is taken.
	}
	h.lastID++
	d.byHand, d.live, d.id = true, new(*d.config), h.lastID
	h.boot(d)
	return d.summary()
}

// OpenShiftDomain is the XML of a small domain that has no stamp.
func OpenShiftDomain(name, network, diskPath string) string {
	return format(&libvirtxml.Domain{
		Type: "qemu", Name: name, Memory: &libvirtxml.DomainMemory{Value: 32, Unit: "MiB"}, OS: &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm"}},
		Devices: &libvirtxml.DomainDeviceList{
			Disks: []libvirtxml.DomainDisk{{
				Driver: &libvirtxml.DomainDiskDriver{Type: "qcow2"}, Target: &libvirtxml.DomainDiskTarget{Dev: "vda", Bus: "virtio"},
				Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: diskPath}},
			}},
			Interfaces: []libvirtxml.DomainInterface{{
				Model: &libvirtxml.DomainInterfaceModel{Type: "virtio"}, ROM: &libvirtxml.DomainROM{Enabled: "no"},
				Source: &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: network}},
			}},
		},
	})
}

// Stop switches a domain off, as virsh destroy does.
func (h *Host) Stop(name string) error {
	defer h.lock()()
	d := h.domainNamed(name)
	if d == nil || d.live == nil {
		return fmt.Errorf("there is no running domain named %s", name)
	}
	h.stop(d, libvirt.DomainShutoffDestroyed, libvirt.DomainEventStoppedDestroyed)
	return nil
}

// Destroy stops and undefines a domain. As with virsh, its volumes and its reservation stay.
func (h *Host) Destroy(name string) error {
	defer h.lock()()
	d := h.domainNamed(name)
	if d == nil {
		return fmt.Errorf("there is no domain named %s", name)
	}
	if d.live != nil {
		h.stop(d, libvirt.DomainShutoffDestroyed, libvirt.DomainEventStoppedDestroyed)
	}
	h.undefine(d)
	return nil
}
