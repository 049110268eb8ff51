package libvirt

import (
	"io"
	"net"
	"path/filepath"
	"sync"

	"github.com/digitalocean/go-libvirt/socket"

	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
)

// relay is a socket in front of a daemon's, at which a test can stop an actuator between two calls.
type relay struct {
	path string

	mu     sync.Mutex
	target string
	conns  []net.Conn
	stop   *stop
}

// stop holds back one call that would change the host.
type stop struct {
	// before is how many such calls are still to pass.
	before  int
	reached chan struct{}
	fate    chan fate
}

type fate int

const (
	passes fate = iota
	neverArrives
	replyIsLost
)

func (h *host) newRelay() *relay {
	r := &relay{path: filepath.Join(h.shortDir(), "relay"), target: h.socket}
	listener := must(new(net.ListenConfig).Listen(h.Context(), "unix", r.path))
	h.Cleanup(func() {
		listener.Close()
		r.leadTo("")
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(h, client)
		}
	}()
	return r
}

// leadTo cuts every connection, and sends new ones to another socket, or nowhere.
func (r *relay) leadTo(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.target, r.conns = target, nil
}

func (r *relay) stopAfter(calls int) *stop {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop = &stop{calls, make(chan struct{}), make(chan fate, 1)}
	return r.stop
}

func (r *relay) stopAt(p libvirtsim.Packet) (s *stop) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop != nil && p.Type == socket.Call && libvirtsim.Procedure(p.Procedure).Changes() {
		if r.stop.before--; r.stop.before < 0 {
			s, r.stop = r.stop, nil
		}
	}
	return s
}

func (r *relay) serve(h *host, client net.Conn) {
	defer client.Close()
	r.mu.Lock()
	daemon, err := new(net.Dialer).DialContext(h.Context(), "unix", r.target)
	r.conns = append(r.conns, client)
	r.mu.Unlock()
	if err != nil {
		return
	}
	defer daemon.Close()
	answered := make(chan struct{})
	go func() {
		_, _ = io.Copy(client, daemon) // Either end may hang up.
		client.Close()
		close(answered)
	}()
	for p, err := libvirtsim.ReadPacket(client); err == nil; p, err = libvirtsim.ReadPacket(client) {
		fate := passes
		if s := r.stopAt(p); s != nil {
			close(s.reached)
			fate = <-s.fate
		}
		if fate != passes {
			client.Close()
		}
		if fate == neverArrives {
			return
		}
		if _, err := daemon.Write(p.Bytes()); err != nil || fate == replyIsLost {
			<-answered
			return
		}
	}
}

// interrupt runs a call up to one of its changes, does something meanwhile, and then lets the call
// end. It reports false if the call ended without so many changes.
func (r *relay) interrupt(step int, call func(), meanwhile func() fate) bool {
	s, ended := r.stopAfter(step), make(chan struct{})
	go func() {
		defer close(ended)
		call()
	}()
	select {
	case <-ended:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stop = nil
		return false
	case <-s.reached:
		s.fate <- meanwhile()
		<-ended
		return true
	}
}
