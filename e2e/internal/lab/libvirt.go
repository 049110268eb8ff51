//go:build vm

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"syscall"
	"time"
)

// What the lab's libvirtd has from the start.
const (
	// Address is the lab's own on Network, and the guests' gateway.
	Address = "192.168.77.1"
	Network = "default"
	Pool    = "default"
	// PoolFolder holds Pool's volumes.
	PoolFolder = "/var/lib/libvirt/images"

	Socket     = "/run/libvirt/libvirt-sock"
	TLSAddress = "127.0.0.1:16514"
)

// The lab has no user, label or cgroup to confine QEMU with.
const qemuConf = `user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
stdio_handler = "file"
`

const libvirtdConf = `listen_addr = "127.0.0.1"
auth_unix_rw = "none"
auth_unix_ro = "none"
`

// Mode "open" gives guests a default route, as on a user's host, and adds no firewall rule.
const networkXML = `<network>
  <name>` + Network + `</name>
  <forward mode="open"/>
  <bridge name="guests" stp="off"/>
  <ip address="` + Address + `" prefix="24">
    <dhcp><range start="192.168.77.100" end="192.168.77.254"/></dhcp>
  </ip>
</network>`

// Libvirt is a real libvirtd. A lab has room for one.
type Libvirt struct {
	// CA, ClientCert and ClientKey are PEM, and admit a client at TLSAddress.
	CA, ClientCert, ClientKey []byte

	daemon *exec.Cmd
}

// StartLibvirt starts libvirtd, with Pool and Network active.
func StartLibvirt(ctx context.Context) (*Libvirt, error) {
	l := &Libvirt{}
	// The machine may have domains of its own.
	if err := Empty("/etc/libvirt", PoolFolder); err != nil {
		return nil, err
	}
	if err := errors.Join(WriteFile("/etc/libvirt/qemu.conf", qemuConf), WriteFile("/etc/libvirt/libvirtd.conf", libvirtdConf), l.issueCertificates(), hideFalseKVM()); err != nil {
		return nil, err
	}
	// Debian's libvirtd looks this user up, even to run QEMU as root.
	if _, err := user.Lookup("libvirt-qemu"); err != nil {
		if err := Do(ctx, "useradd", "--system", "--user-group", "libvirt-qemu"); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(WriteFile(Dir+"/network.xml", networkXML), l.Start(ctx)); err != nil {
		return nil, err
	}
	for _, command := range [][]string{
		{"pool-define-as", Pool, "dir", "--target", PoolFolder},
		{"pool-start", Pool},
		{"net-define", Dir + "/network.xml"},
		{"net-start", Network},
	} {
		if _, err := Virsh(ctx, command...); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// hideFalseKVM covers a /dev/kvm that has no hardware behind it, as in some virtual machines.
// libvirtd would offer it, though it is not made for ordinary guests.
func hideFalseKVM() error {
	cpu, err := os.ReadFile("/proc/cpuinfo")
	if err != nil || regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpu) {
		return err
	}
	if _, err := os.Stat("/dev/kvm"); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// While it can be written to, libvirtd probes QEMU again for each definition, which takes seconds.
	const cover = Dir + "/no-kvm"
	return errors.Join(WriteFile(cover, ""), syscall.Mount(cover, "/dev/kvm", "", syscall.MS_BIND, ""),
		syscall.Mount("", "/dev/kvm", "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY, ""))
}

// Start starts the daemon again after Kill.
func (l *Libvirt) Start(ctx context.Context) (err error) {
	if l.daemon, err = Start("libvirtd", nil, "libvirtd", "--listen"); err != nil {
		return err
	}
	return Await(ctx, time.Minute, func() error {
		_, err := Virsh(ctx, "version")
		return err
	})
}

// Kill ends the daemon. Its guests run on.
func (l *Libvirt) Kill() {
	_, _ = l.daemon.Process.Kill(), l.daemon.Wait() // Its exit says only that it was killed.
}

// OpenFiles counts the daemon's file descriptors.
func (l *Libvirt) OpenFiles() (int, error) {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", l.daemon.Process.Pid))
	return len(open), err
}

// Virsh runs one virsh command against the lab's libvirtd.
func Virsh(ctx context.Context, args ...string) (string, error) {
	return Run(ctx, "", append([]string{"virsh", "--quiet", "--connect", "qemu:///system"}, args...)...)
}
