// Package dial reaches a hypervisor's daemon with the keys in a Machine's
// credentials Secret. It always verifies the server, and uses no key, agent or
// trust of the process's own. A refusal by either side is UNAUTHORIZED.
package dial

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// Plain connects with no check of either side.
func Plain(ctx context.Context, network, address string) (net.Conn, sdk.Error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, unreachable(address, err)
	}
	return conn, nil
}

// secured connects, and runs a handshake that ends with the context.
func secured(ctx context.Context, address string, handshake func(net.Conn) (net.Conn, error)) (net.Conn, sdk.Error) {
	raw, failure := Plain(ctx, "tcp", address)
	if failure != nil {
		return nil, failure
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := handshake(raw)
	if !stop() {
		return nil, unreachable(address, ctx.Err())
	}
	if err == nil {
		return layered{conn, raw}, nil
	}
	_ = raw.Close() // The handshake's error says more.
	if coded, ok := errors.AsType[sdk.Error](err); ok {
		return nil, coded
	}
	// A server that is full, or is restarting, hangs up. A network can fail at any time.
	if _, broken := errors.AsType[syscall.Errno](err); broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, unreachable(address, err)
	}
	return nil, sdk.Unauthorized("LoginRefused", "logging in to %s: %v", address, err)
}

// layered closes the connection underneath, which needs nothing from a server that hangs.
type layered struct {
	net.Conn
	raw net.Conn
}

func (c layered) Close() error { return c.raw.Close() }

func unreachable(address string, err error) sdk.Error {
	return sdk.Transient("Unreachable", "%s cannot be reached: %v", address, err)
}

func lacking(format string, args ...any) sdk.Error {
	return sdk.Unauthorized("InvalidCredentials", "the credentialsSecret needs "+format, args...).WithField("credentialsSecret")
}
