package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/binaries"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const vsphereBinary = "millwright-actuator-vsphere"

// presenting trusts this authority, and shows some identities whether or not the server wants them.
func (a authority) presenting(ids ...identity) credentials.TransportCredentials {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "vsphere.test"}
	config.RootCAs.AddCert(a.certificate)
	for _, id := range ids {
		pair, err := tls.LoadX509KeyPair(id.file("tls.crt"), id.file("tls.key"))
		a.must(err)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return credentials.NewTLS(config)
}

func TestActuatorAdmitsOnlyTheController(t *testing.T) {
	w := private(t)
	ca, other, address := w.authority(), w.authority(), w.freeAddress()
	own := ca.issue("vsphere.test")
	w.launch(vsphereBinary, append(own.flags(), "--listen", address)...)
	ask := func(security credentials.TransportCredentials) error {
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(security), grpc.WithNoProxy())
		w.must(err)
		defer conn.Close()
		_, err = actuatorv1.NewActuatorServiceClient(conn).GetInfo(w.Context(), &actuatorv1.GetInfoRequest{})
		return err
	}
	controller := ca.issue(controllerName)
	w.must(ask(ca.presenting(controller)))
	for who, security := range map[string]credentials.TransportCredentials{
		"plaintext":          insecure.NewCredentials(),
		"no certificate":     ca.presenting(),
		"another CA's":       ca.presenting(other.issue(controllerName)),
		"another actuator's": ca.presenting(ca.issue("aws.test")),
	} {
		w.must(expect(ask(security) != nil, "%s was admitted", who))
	}

	other.reissue(own, "vsphere.test")
	w.must(errors.Join(ask(other.presenting(other.issue(controllerName))), expect(ask(other.presenting(controller)) != nil, "the old CA is still trusted")))

	// And from the controller's side.
	w.relaunch(controller.flags()...)
	dns := w.dns()
	dns.Set("vsphere.test", "127.0.0.1")
	a := create(w, &v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: "remote"}, Spec: v1alpha1.ActuatorSpec{
		Endpoint: dns.Endpoint("vsphere.test" + portOf(address)), TLS: &v1alpha1.ActuatorTLS{},
	}})
	await(w, a, readiness(false, "unknown authority"))
	other.reissue(controller, controllerName)
	await(w, a, readiness(true, ""))
	for text, settings := range map[string]*v1alpha1.ActuatorTLS{
		"not aws.test": {ServerName: "aws.test"}, "unknown authority": {CABundle: string(ca.pem)}, "--allow-plaintext": nil,
	} {
		change(w, a, func() { a.Spec.TLS = settings })
		await(w, a, readiness(false, text))
	}

	// Plaintext takes a flag on each side.
	address = w.freeAddress()
	out, _ := exec.CommandContext(w.Context(), filepath.Join(binaries.MustDir(w), vsphereBinary), "--listen", address).CombinedOutput()
	w.must(contains(string(out), "or else --allow-plaintext"))
	w.launch(vsphereBinary, "--listen", address, "--allow-plaintext")
	w.relaunch("--allow-plaintext")
	change(w, a, func() { a.Spec.Endpoint, a.Spec.TLS = "dns:///"+address, nil })
	await(w, a, readiness(true, ""))
}
