package actuator

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/url"
	"os"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

const localURI = "qemu:///system"

// access is all that a login is made from. go-libvirt's own dialers would read
// files, and fall back on this process's keys.
type access struct{ uri, ca, cert, key, sshKey, knownHosts string }

// host is a connection to one libvirtd.
type host struct {
	*libvirt.Libvirt
	io.Closer
}

var defaultPorts = map[string]string{"qemu+tls": "16514", "qemu+tcp": "16509", "qemu+ssh": "22"}

func (a *Actuator) dial(ctx context.Context, u *url.URL, keys access) (host, error) {
	network, address := "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
	secure := func(conn net.Conn) (net.Conn, error) { return conn, nil }
	var err error
	switch u.Scheme {
	case "qemu":
		network, address = "unix", a.LocalSocket
	case "qemu+tls":
		secure, err = overTLS(u.Hostname(), keys)
	case "qemu+ssh":
		secure, err = overSSH(u.User.Username(), address, keys)
	}
	if err != nil {
		return host{}, sdk.Unauthorized("InvalidCredentials", "%s needs a credentialsSecret with %v", u, err).WithField("credentialsSecret")
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return host{}, sdk.Transient("Unreachable", "%s cannot be reached: %v", u, err)
	}
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := secure(raw)
	if _, network := errors.AsType[*net.OpError](err); err != nil && ctx.Err() == nil && !errors.Is(err, errNoDaemon) && (!network || u.Scheme == "qemu+tls") {
		return host{}, sdk.Unauthorized("LoginRefused", "logging in to %s: %v", u, err)
	} else if err != nil {
		return host{}, sdk.Transient("Unreachable", "connecting to %s: %v", u, cmp.Or(ctx.Err(), err))
	}
	client := libvirt.NewWithDialer(dialers.NewAlreadyConnected(&framedConn{Conn: conn}))
	if err := client.ConnectToURI(localURI); err != nil {
		return host{}, cmp.Or(ctx.Err(), err)
	}
	keep()
	return host{client, raw}, nil
}

func overTLS(name string, keys access) (func(net.Conn) (net.Conn, error), error) {
	pair, err := tls.X509KeyPair([]byte(keys.cert), []byte(keys.key))
	config := &tls.Config{ServerName: name, RootCAs: x509.NewCertPool(), GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }}
	if !config.RootCAs.AppendCertsFromPEM([]byte(keys.ca)) {
		return nil, errors.New("a PEM certificate in cacert.pem")
	} else if err != nil {
		return nil, errors.New("a pair in clientcert.pem and clientkey.pem: " + err.Error())
	}
	return func(raw net.Conn) (net.Conn, error) {
		// libvirtd sends one byte once it has accepted our certificate.
		conn, verdict := tls.Client(raw, config), []byte{0}
		if _, err := conn.Read(verdict); verdict[0] != 1 {
			if err == nil || errors.Is(err, io.EOF) {
				err = errors.New("libvirtd did not accept clientcert.pem")
			}
			return nil, err
		}
		return conn, nil
	}, nil
}

var errNoDaemon = errors.New("sshd does not forward to libvirtd's socket")

func overSSH(user, address string, keys access) (func(net.Conn) (net.Conn, error), error) {
	signer, err := ssh.ParsePrivateKey([]byte(keys.sshKey + "\n"))
	if err != nil {
		return nil, errors.New("a key with no passphrase in ssh-privatekey: " + err.Error())
	}
	known, err := readKnownHosts(keys.knownHosts)
	if err != nil || len(known.HostKeyAlgorithms(address)) == 0 {
		return nil, errors.Join(errors.New("the key of "+knownhosts.Normalize(address)+" in known_hosts"), err)
	}
	return func(raw net.Conn) (net.Conn, error) {
		conn, channels, requests, err := ssh.NewClientConn(raw, address, &ssh.ClientConfig{
			User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
			HostKeyCallback: known.HostKeyCallback(), HostKeyAlgorithms: known.HostKeyAlgorithms(address),
		})
		if err != nil {
			return nil, err
		}
		client := ssh.NewClient(conn, channels, requests)
		for _, socket := range []string{"libvirt-sock", "virtqemud-sock"} {
			if conn, err := client.Dial("unix", "/var/run/libvirt/"+socket); err == nil {
				return conn, nil
			}
		}
		return nil, errNoDaemon
	}, nil
}

// readKnownHosts goes through a file, as the library reads nothing else.
func readKnownHosts(text string) (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	if _, err := file.WriteString(text); errors.Join(err, file.Close()) != nil {
		return nil, errors.New("cannot write " + file.Name())
	}
	return knownhosts.NewDB(file.Name())
}
