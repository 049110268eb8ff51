package libvirt

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// settles repeats a call while its error is transient, as one on a connection that has just been cut may be.
func (w *world) settles(call func(*machine) (*instance, error), m *machine) (err error) {
	w.eventually(func() error {
		if _, err = call(m); faultOf(err).GetCode() == transient {
			return err
		}
		return nil
	})
	return err
}

func TestLostConnectionIsNeverAbsent(t *testing.T) {
	h := newHost(t)
	r := h.newRelay()
	w := h.overSocket(r.path)
	m := w.running("a", w.reserving)
	events := w.watch(m)
	r.leadTo("")
	for range 3 {
		w.fails("Get", errorOf(w.get(m)), transient)
		w.fails("Delete", errorOf(w.delete(m)), transient)
	}
	event, err := events.Recv()
	for ; err == nil; event, err = events.Recv() {
		w.equal("whether Watch says absent", event.GetInstance().GetState() == absent && event.GetInstance().GetProviderId() == m.GetProviderId(), false)
	}
	w.fails("Watch", err, transient)
	r.leadTo(h.socket)
	w.until(provisioned, w.get, m)
	w.isWhole(m)
}

// A daemon that restarts does this, and so does a load balancer in front of one.
func TestHangUpBeforeALoginIsNoRefusal(t *testing.T) {
	h := newHost(t)
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 4096)) // With nothing unread, the end is no reset.
			conn.Close()
		}
	}()
	address := listener.Addr().String()
	_, hostKey, _ := strings.Cut(string(h.sshSecret["known_hosts"]), " ")
	overTLS, overSSH := h.overTLS(), h.overSSH().with(secret{"known_hosts": []byte(knownhosts.Normalize(address) + " " + hostKey)})
	overTLS.uri, overSSH.uri = "qemu+tls://"+address+"/system", "qemu+ssh://root@"+address+"/system"
	for _, w := range []*world{overTLS, overSSH} {
		w.fails(w.uri, errorOf(w.validate()), transient)
	}
}

func TestCallEndsWithItsCallerThoughTheDaemonHangs(t *testing.T) {
	h := newHost(t)
	r := h.newRelay()
	w := h.overSocket(r.path)
	m := w.placed("a", w.reserving)
	hung := r.stopAfter(1)
	defer func() { hung.fate <- neverArrives }()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := w.actuator.Create(ctx, &actuatorv1.CreateRequest{Machine: m, UserData: []byte(ignition)})
	w.equal("whether it failed", err != nil, true)
	w.isWhole(w.provision(m))
}

func TestAnotherHostBehindTheSameURIIsNeverAbsent(t *testing.T) {
	h := newHost(t)
	r := h.newRelay()
	w := h.overSocket(r.path)
	m, fresh := w.running("a", w.reserving), w.placed("b")
	// It has a pool, a base volume and a network of the same names.
	standIn, _ := newStandIn(t, libvirtsim.Options{})
	other := furnish(t, standIn, h.number)
	r.leadTo(other.socket)
	w.fails("Get", w.settles(w.get, m), unauthorized, "WrongHost")
	w.fails("Delete", w.settles(w.delete, m), unauthorized, "WrongHost")
	w.fails("SetPower", errorOf(w.setPower(m, off)), unauthorized, "WrongHost")
	w.fails("Create", w.settles(w.create, fresh), unauthorized, "WrongHost")
	other.isBare()
	r.leadTo(h.socket)
	w.remove(m)
	w.isBare()
}

// It runs alone, as the real daemon is shared. The host's UUID may be new after a restart.
func TestRestartedDaemonIsTheSameHost(t *testing.T) {
	h := furnish(t, newDaemon(t), shares.Add(1))
	worlds := map[string]*world{"tls": h.overTLS(), "ssh": h.overSSH()}
	machines := map[string]*machine{}
	for suffix, w := range worlds {
		machines[suffix] = w.running(suffix, w.reserving)
	}
	h.check(h.restart())
	h.reconnect()
	for suffix, w := range worlds {
		w.check(w.settles(w.get, machines[suffix]))
		w.equal("the state", w.mustGet(machines[suffix]).GetState(), provisioned)
		w.remove(machines[suffix])
	}
	h.isBare()
}
