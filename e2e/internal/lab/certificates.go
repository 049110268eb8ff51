//go:build vm

package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

type keyPair struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue signs a certificate, with its own key if there is no CA.
func issue(name string, cert *x509.Certificate, ca *keyPair) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert.Subject, cert.BasicConstraintsValid = pkix.Name{CommonName: name}, true
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	pair := &keyPair{cert: cert, key: key}
	if ca == nil {
		ca = pair
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, cert, ca.cert, key.Public(), ca.key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	pair.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	pair.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return pair, errors.Join(certErr, keyErr)
}

// issueCertificates puts libvirtd's own where it looks by default.
func (l *Libvirt) issueCertificates() error {
	ca, err := issue("lab", &x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	if err != nil {
		return err
	}
	const usage = x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment
	server, serverErr := issue("localhost", &x509.Certificate{
		KeyUsage: usage, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, ca)
	client, clientErr := issue("millwright", &x509.Certificate{KeyUsage: usage, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, ca)
	if err := errors.Join(serverErr, clientErr); err != nil {
		return err
	}
	l.CA, l.ClientCert, l.ClientKey = ca.certPEM, client.certPEM, client.keyPEM
	return errors.Join(
		WriteFile("/etc/pki/CA/cacert.pem", string(ca.certPEM)),
		WriteFile("/etc/pki/libvirt/servercert.pem", string(server.certPEM)),
		WriteFile("/etc/pki/libvirt/private/serverkey.pem", string(server.keyPEM)))
}
