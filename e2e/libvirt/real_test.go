//go:build vm

package libvirt

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/millwright-dev/millwright/e2e/internal/lab"
)

// shared is the lab's one daemon. Tests keep apart by their names.
var shared *daemon

var libvirtd *lab.Libvirt

func TestMain(m *testing.M) {
	lab.Main(m, func(ctx context.Context) (err error) {
		if libvirtd, err = lab.StartLibvirt(ctx); err != nil {
			return err
		}
		sshd, err := lab.StartSSH(ctx)
		if err != nil {
			return err
		}
		shared = &daemon{
			socket: lab.Socket, tlsAddress: lab.TLSAddress, sshAddress: lab.SSHAddress,
			tlsSecret: secret{"cacert.pem": libvirtd.CA, "clientcert.pem": libvirtd.ClientCert, "clientkey.pem": libvirtd.ClientKey},
			sshSecret: secret{"ssh-privatekey": sshd.PrivateKey, "known_hosts": sshd.KnownHosts},
			copyFile: func(pool, name string) error {
				return os.WriteFile(filepath.Join(poolsFolder, pool, name), make([]byte, mib), 0o600)
			},
			setMounted: func(pool string, mounted bool) error {
				folder := filepath.Join(poolsFolder, pool)
				if mounted {
					return errors.Join(os.Remove(folder), os.Rename(folder+".away", folder))
				}
				return errors.Join(os.Rename(folder, folder+".away"), os.Mkdir(folder, 0o755))
			},
			restart: func() error {
				libvirtd.Kill()
				return libvirtd.Start(ctx)
			},
		}
		return nil
	})
}

func newDaemon(*testing.T) *daemon { return shared }

// It is not parallel, as other tests open files in the same daemon.
func TestReadingAnIgnKeyLeavesNoFileOpenInLibvirtd(t *testing.T) {
	const reads = 40
	w := furnish(t, shared, shares.Add(1)).overTLS()
	key := w.addFile("worker.ign", ignition)
	before := must(libvirtd.OpenFiles())
	for range reads {
		must(w.validate(func(s *spec) { s.IgnKey = key.Key }))
	}
	if more := must(libvirtd.OpenFiles()) - before; more > reads/4 {
		t.Errorf("libvirtd has %d more files open after %d reads", more, reads)
	}
}
