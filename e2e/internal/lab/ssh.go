//go:build vm

package lab

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSHAddress is where the lab's sshd listens.
const SSHAddress = "127.0.0.1:2222"

const sshdConf = `ListenAddress ` + SSHAddress + `
HostKey ` + Dir + `/ssh-host
AuthorizedKeysFile ` + Dir + `/ssh-client.pub
PasswordAuthentication no
KbdInteractiveAuthentication no
StrictModes no
`

// SSH admits root at SSHAddress. Its fields are as in OpenSSH's files.
type SSH struct{ PrivateKey, KnownHosts []byte }

// StartSSH starts a real sshd, through which a client can reach Socket.
func StartSSH(ctx context.Context) (*SSH, error) {
	_, hostKey, hostErr := NewSSHKey(ctx, Dir+"/ssh-host")
	private, _, clientErr := NewSSHKey(ctx, Dir+"/ssh-client")
	sshd, pathErr := exec.LookPath("sshd") // It insists on an absolute path.
	if err := errors.Join(hostErr, clientErr, pathErr, makeFolders("/run/sshd"), WriteFile(Dir+"/sshd.conf", sshdConf)); err != nil {
		return nil, err
	}
	if _, err := Start("sshd", nil, sshd, "-D", "-e", "-f", Dir+"/sshd.conf"); err != nil {
		return nil, err
	}
	access := &SSH{PrivateKey: private, KnownHosts: []byte(knownhosts.Line([]string{SSHAddress}, hostKey.PublicKey()) + "\n")}
	return access, Await(ctx, time.Minute, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", SSHAddress)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// NewSSHKey has ssh-keygen write a key at path, and returns that file's contents and the key.
func NewSSHKey(ctx context.Context, path string) ([]byte, ssh.Signer, error) {
	if err := Do(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path); err != nil {
		return nil, nil, err
	}
	private, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	key, err := ssh.ParsePrivateKey(private)
	return private, key, err
}
