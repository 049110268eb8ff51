package dial

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"
)

// Two refusals bar a login for minutes, so a broken connection must not count as one.
func TestBrokenHandshakeIsNoRefusal(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for cause, want := range map[error]string{
		io.EOF: "Unreachable", io.ErrUnexpectedEOF: "Unreachable",
		&net.OpError{Op: "read", Err: syscall.ECONNRESET}:         "Unreachable",
		&net.OpError{Op: "read", Err: syscall.EHOSTUNREACH}:       "Unreachable",
		&net.OpError{Op: "remote error", Err: tls.AlertError(42)}: "LoginRefused",
		errors.New("unable to authenticate"):                      "LoginRefused",
	} {
		_, got := secured(t.Context(), listener.Addr().String(), func(net.Conn) (net.Conn, error) { return nil, fmt.Errorf("handshake: %w", cause) })
		if got.Reason() != want {
			t.Errorf("%v: got %s, want %s", cause, got.Reason(), want)
		}
	}
}
