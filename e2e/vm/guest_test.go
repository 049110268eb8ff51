//go:build vm

package vm

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
)

// login runs a shell command on a Machine's guest.
func login(m machinev1.Machine, user string, key ssh.Signer, command string) (string, error) {
	at := slices.IndexFunc(m.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	if at < 0 {
		return "", fmt.Errorf("%s has no address", m.Name)
	}
	conn, err := ssh.Dial("tcp", net.JoinHostPort(m.Status.Addresses[at].Address, "22"), &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, Timeout: 10 * time.Second,
		HostKeyCallback: ssh.InsecureIgnoreHostKey(), // Only the lab's own guests are on its network.
	})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	// A guest that reboots meanwhile would never answer.
	defer time.AfterFunc(patience, func() { conn.Close() }).Stop()
	session, err := conn.NewSession()
	if err != nil {
		return "", err
	}
	out, err := session.CombinedOutput(command)
	if err != nil {
		err = fmt.Errorf("%s on %s: %w: %s", command, m.Name, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

// shell runs a command as root, with the key that is in the image.
func (w *world) shell(m machinev1.Machine, command string) string {
	w.Helper()
	private, err := os.ReadFile(tools + "/guest/key")
	w.must(err)
	key, err := ssh.ParsePrivateKey(private)
	w.must(err)
	return w.output(login(m, "root", key, command))
}
