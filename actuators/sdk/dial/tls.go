package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// TLS connects with the Secret's keys cacert.pem, clientcert.pem and
// clientkey.pem. A server may refuse the certificate only at the first read.
func TLS(ctx context.Context, address string, secret *actuatorv1.Credentials) (net.Conn, sdk.Error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(sdk.SecretValue(secret, "cacert.pem"))) {
		return nil, lacking("a PEM certificate in cacert.pem")
	}
	pair, err := tls.X509KeyPair([]byte(sdk.SecretValue(secret, "clientcert.pem")), []byte(sdk.SecretValue(secret, "clientkey.pem")))
	if err != nil {
		return nil, lacking("a PEM certificate in clientcert.pem, and its key in clientkey.pem: %v", err)
	}
	name, _, _ := net.SplitHostPort(address) // Dialling reports a bad address.
	return secured(ctx, address, func(raw net.Conn) (net.Conn, error) {
		conn := tls.Client(raw, &tls.Config{ServerName: name, RootCAs: roots, Certificates: []tls.Certificate{pair}})
		return conn, conn.HandshakeContext(ctx)
	})
}
