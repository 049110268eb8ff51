package libvirt

import (
	"bytes"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
)

func (h *host) overSSH() *world {
	return &world{h, h.startActuator(), "qemu+ssh://root@" + h.sshAddress + "/system", h.sshSecret, ignition}
}

// with is the same world, with other values in the Secret. A nil one is left out.
func (w world) with(values secret) *world {
	w.secret = maps.Clone(w.secret)
	maps.Copy(w.secret, values)
	maps.DeleteFunc(w.secret, func(_ string, value []byte) bool { return value == nil })
	return &w
}

// asSavedOnWindows has a byte-order mark, carriage returns, and no last line end.
func asSavedOnWindows(clean secret) secret {
	saved := secret{}
	for key, value := range clean {
		saved[key] = append([]byte("\uFEFF"), bytes.ReplaceAll(bytes.TrimSpace(value), []byte("\n"), []byte("\r\n"))...)
	}
	return saved
}

// admitsOnlyItsOwn tries each Secret while a good connection is open, which none of them may borrow.
func (w *world) admitsOnlyItsOwn(wrong map[string]secret) {
	m := w.running("a")
	for what, values := range wrong {
		intruder := changed(m, func(m *machine) { m.Credentials.Data = w.with(values).secret })
		w.fails("Get with "+what, errorOf(w.get(intruder)), unauthorized)
		w.fails("Delete with "+what, errorOf(w.delete(intruder)), unauthorized)
	}
	w.fails("no Secret", errorOf(w.get(changed(m, func(m *machine) { m.Credentials = nil }))), unauthorized, "credentialsSecret")
	w.until(provisioned, w.get, changed(m, func(m *machine) { m.Credentials.Data = asSavedOnWindows(w.secret) }))
	w.remove(m)
	w.isBare()
	for key, value := range w.secret {
		if lines := strings.Split(string(value), "\n"); strings.Contains(key, "key") && strings.Contains(w.actuator.logs(), lines[2]) {
			w.Errorf("%s is in the log", key)
		}
	}
}

func TestTLSCredentials(t *testing.T) {
	w := newWorld(t)
	other, _ := newStandIn(t, libvirtsim.Options{})
	w.admitsOnlyItsOwn(map[string]secret{
		"another authority":   {"cacert.pem": other.tlsSecret["cacert.pem"]},
		"another certificate": {"clientcert.pem": other.tlsSecret["clientcert.pem"], "clientkey.pem": other.tlsSecret["clientkey.pem"]},
		"another key":         {"clientkey.pem": other.tlsSecret["clientkey.pem"]},
		"no authority":        {"cacert.pem": nil},
		"no certificate":      {"clientcert.pem": nil, "clientkey.pem": nil},
	})
}

func TestSSHCredentials(t *testing.T) {
	w := newHost(t).overSSH()
	other, _ := newStandIn(t, libvirtsim.Options{})
	name, _, _ := strings.Cut(string(w.secret["known_hosts"]), " ")
	_, otherKey, _ := strings.Cut(string(other.sshSecret["known_hosts"]), " ")
	w.admitsOnlyItsOwn(map[string]secret{
		"another key":         {"ssh-privatekey": other.sshSecret["ssh-privatekey"]},
		"another host key":    {"known_hosts": []byte(name + " " + otherKey)},
		"another host's line": {"known_hosts": other.sshSecret["known_hosts"]},
		"no known hosts":      {"known_hosts": nil},
		"a key that is none":  {"ssh-privatekey": []byte("/root/.ssh/id_ed25519")},
	})
}

func TestLocalSocketNeedsTheFlag(t *testing.T) {
	h := newHost(t)
	allowed, w := h.overSocket(h.socket), h.overTLS()
	m := allowed.running("a")
	w.fails("Get", errorOf(w.get(m)), unauthorized, "--local-socket")
	w.fails("Delete", errorOf(w.delete(m)), unauthorized, "--local-socket")
	for _, uri := range []string{"qemu:///system", "qemu+unix:///system"} {
		w.fails(uri, errorOf(w.validate(func(s *spec) { s.URI = uri })), unauthorized, "--local-socket")
		w.check(errorOf(allowed.validate(func(s *spec) { s.URI = uri })))
	}
	w.fails("plain TCP", errorOf(w.validate(func(s *spec) { s.URI = "qemu+tcp://" + w.tlsAddress + "/system" })), unauthorized, "--allow-tcp")
	allowed.remove(m)
	w.isBare()
}

// decoy listens at a socket that nothing may call.
func (h *host) decoy(path string) {
	listener := must(new(net.ListenConfig).Listen(h.Context(), "unix", path))
	var called atomic.Bool
	go func() {
		if conn, err := listener.Accept(); err == nil {
			called.Store(true)
			conn.Close()
		}
	}()
	h.Cleanup(func() {
		listener.Close()
		h.equal("whether "+path+" was called", called.Load(), false)
	})
}

func TestSpecReachesNoFileOrSocketOfTheActuators(t *testing.T) {
	h := newHost(t)
	w := h.overSocket(h.socket)
	// The actuator's own account has all that it takes, where libvirt's clients look by default.
	home := w.actuator.home
	for path, data := range map[string][]byte{
		".pki/libvirt/cacert.pem": h.tlsSecret["cacert.pem"], ".pki/libvirt/clientcert.pem": h.tlsSecret["clientcert.pem"], ".pki/libvirt/clientkey.pem": h.tlsSecret["clientkey.pem"],
		".ssh/id_ed25519": h.sshSecret["ssh-privatekey"], ".ssh/known_hosts": h.sshSecret["known_hosts"],
	} {
		w.check(errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(home, path)), 0o700), os.WriteFile(filepath.Join(home, path), data, 0o600)))
	}
	h.decoy(home + "/agent")
	h.decoy(home + "/private")
	overTLS, overSSH := "qemu+tls://"+h.tlsAddress+"/system", "qemu+ssh://root@"+h.sshAddress+"/system"
	for _, w.uri = range []string{overTLS, overSSH} {
		w.fails(w.uri, w.launch(w.machine("a")), unauthorized, "credentialsSecret")
	}
	for _, w.uri = range []string{
		overTLS + "?pkipath=" + home + "/.pki/libvirt", overTLS + "?no_verify=1",
		overSSH + "?keyfile=" + home + "/.ssh/id_ed25519", overSSH + "?no_verify=1", overSSH + "?known_hosts_verify=ignore", overSSH + "?sshauth=agent",
		overSSH + "?socket=" + home + "/private", "qemu:///system?socket=" + home + "/private", "qemu+unix:///system?socket=" + home + "/private",
		"qemu+unix://" + home + "/private", "qemu+ext:///system?command=true", "qemu:///session", "qemu:///embed?root=" + home, "test://" + home + "/log",
		"qemu+ssh://root:hunter2@" + h.sshAddress + "/system",
	} {
		err := w.launch(w.machine("a"))
		if w.fails(w.uri, err, invalidConfig, "uri"); strings.Contains(faultOf(err).GetMessage()+w.actuator.logs(), "hunter2") {
			w.Error("a password is in the error or the log")
		}
	}
	w.isBare()
}

func TestSpecNamesNoPathOutsideThePools(t *testing.T) {
	w := newWorld(t)
	w.userData = ""
	outside := filepath.Join(t.TempDir(), "private")
	w.check(os.WriteFile(outside, []byte(ignition), 0o600))
	const up = "../../../../../.."
	for _, path := range []string{outside, up + outside, w.path("") + "/" + up + outside, "file://" + outside, w.path("")} {
		w.fails("a base at "+path, w.launch(w.machine("a", func(s *spec) { s.Volume.BaseVolumeID = path })), invalidConfig, "VolumeNotFound")
		w.fails("a key at "+path, w.launch(w.machine("a", func(s *spec) { s.IgnKey = path })), invalidConfig, "VolumeNotFound")
		w.fails("a pool at "+path, w.launch(w.machine("a", func(s *spec) { s.Volume.PoolName = path })), invalidConfig, "PoolNotFound")
	}
	markup := w.id + `"/></interface><disk type="file"><source file="` + outside + `"/><target dev="vdx"/></disk><interface type="network"><source network="` + w.id
	w.fails("markup as a network", w.launch(w.machine("a", func(s *spec) { s.NetworkInterfaceName = markup })), invalidConfig, "NetworkNotFound")
	w.isBare()
}
