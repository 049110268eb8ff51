// Package actuator serves Millwright's contract for libvirt.
package actuator

import (
	"context"
	"time"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/scope"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	loginTimeout = 10 * time.Second
	// callTimeout is under the controller's deadline, so that it hears the cause.
	callTimeout = 13 * time.Second
)

// Actuator makes, finds and removes domains. Its fields are its flags.
type Actuator struct {
	LocalSocket string
	AllowTCP    bool
	logins      scope.Pool[access, *scope.Login[host]]
}

// Info implements [sdk.Actuator].
func (*Actuator) Info() sdk.Info {
	return sdk.Info{
		Name: "libvirt", UserDataSecretFields: []string{"ignition.userDataSecret", "cloudInit.userDataSecret"},
		ProvisioningTimeout: 10 * time.Minute, SettleTime: 5 * time.Second,
	}
}

// onHost runs work on a shared connection. libvirt's calls take no context, so
// work that outlasts its own is ended by closing the connection.
func (a *Actuator) onHost(ctx context.Context, uri string, secret *actuatorv1.Credentials, work func(h host, scope string) error) sdk.Error {
	u, err := parseURI(uri)
	switch {
	case err != nil:
		return err
	// A flag mends these two, and a domain may be running there: neither is INVALID_CONFIG.
	case u.Scheme == "qemu" && a.LocalSocket == "":
		return sdk.Unauthorized("TransportNotAllowed", "%s needs the actuator's --local-socket; or use qemu+tls or qemu+ssh", u).WithField("uri")
	case u.Scheme == "qemu+tcp" && !a.AllowTCP:
		return sdk.Unauthorized("TransportNotAllowed", "%s checks neither side, and sends user data in the clear; use qemu+tls or qemu+ssh, or give the actuator --allow-tcp", u).WithField("uri")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	value := func(key string) string { return sdk.SecretValue(secret, key) }
	keys := access{u.String(), value("cacert.pem"), value("clientcert.pem"), value("clientkey.pem"), value("ssh-privatekey"), value("known_hosts")}
	h, err := a.logins.Get(keys, func() *scope.Login[host] { return new(scope.Login[host]) }).Get(ctx, func(ctx context.Context) (host, sdk.Error) {
		h, err := a.dial(ctx, u, keys)
		return h, classify(err)
	})
	if err != nil {
		return err
	}
	select {
	case err := <-sdk.Go(ctx, func(context.Context) sdk.Error { return classify(work(h, keys.uri)) }):
		return err
	case <-ctx.Done():
		_ = h.Close() // The next call opens another.
		return sdk.Transient("Timeout", "libvirtd at %s has not answered in time", u)
	}
}

// Watch implements [sdk.Watcher]. It polls, as libvirt has no event for a new address.
func (a *Actuator) Watch(ctx context.Context, req *actuatorv1.WatchRequest, stream *sdk.Stream) sdk.Error {
	return stream.Poll(ctx, 2*time.Second, func(ctx context.Context) ([]*actuatorv1.Instance, sdk.Error) {
		var instances []*actuatorv1.Instance
		// The end of a stream must not close the connection that others share.
		if err := a.onHost(context.WithoutCancel(ctx), req.GetScope(), req.GetCredentials(), func(h host, scope string) error {
			return h.eachDomain(func(d *domain) error {
				instance, err := h.describe(d)
				instance.Scope, instances = scope, append(instances, instance)
				return err
			})
		}); err != nil {
			return nil, sdk.NotFatal(err)
		}
		return instances, nil
	})
}
