package dial

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// SSH connects to the first of some Unix sockets that a server will forward,
// with the Secret's keys ssh-privatekey and known_hosts. It runs no command.
func SSH(ctx context.Context, user, address string, secret *actuatorv1.Credentials, sockets ...string) (net.Conn, sdk.Error) {
	signer, err := ssh.ParsePrivateKey([]byte(sdk.SecretValue(secret, "ssh-privatekey")))
	if err != nil {
		return nil, lacking("a key with no passphrase in ssh-privatekey: %v", err)
	}
	known, failure := readKnownHosts(sdk.SecretValue(secret, "known_hosts"))
	if failure != nil {
		return nil, failure
	}
	// A server has keys of several types, and must show one that is known.
	algorithms := known.HostKeyAlgorithms(address)
	if len(algorithms) == 0 {
		return nil, lacking("the key of %s in known_hosts", knownhosts.Normalize(address))
	}
	return secured(ctx, address, func(raw net.Conn) (net.Conn, error) {
		conn, channels, requests, err := ssh.NewClientConn(raw, address, &ssh.ClientConfig{
			User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: known.HostKeyCallback(), HostKeyAlgorithms: algorithms,
		})
		if err != nil {
			return nil, err
		}
		client := ssh.NewClient(conn, channels, requests)
		for _, socket := range sockets {
			var forwarded net.Conn
			if forwarded, err = client.Dial("unix", socket); err == nil {
				return forwarded, nil
			}
		}
		return nil, sdk.Transient("Unreachable", "%s forwards none of %q for user %s: %v", address, sockets, user, err)
	})
}

// readKnownHosts goes through a file, as the library reads nothing else.
func readKnownHosts(text string) (*knownhosts.HostKeyDB, sdk.Error) {
	file, err := os.CreateTemp("", "known_hosts")
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, sdk.Transient("NoTempFolder", "the actuator cannot write a temporary file: %v", err)
	}
	known, err := knownhosts.NewDB(file.Name())
	if err != nil {
		return nil, lacking("lines in known_hosts as ssh-keyscan prints them")
	}
	return known, nil
}
