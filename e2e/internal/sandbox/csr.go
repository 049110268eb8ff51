package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"net"

	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AsNode is the identity that a kubelet has once it has joined.
func (s *Sandbox) AsNode(name string) *rest.Config {
	config := rest.CopyConfig(s.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + name, Groups: []string{"system:nodes"}}
	return config
}

// RequestCertificate asks as a Node's kubelet does: for a serving certificate if
// there are addresses, and else for a client certificate.
func (s *Sandbox) RequestCertificate(ctx context.Context, as *rest.Config, node string, addresses ...string) (*certificatesv1.CertificateSigningRequest, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	var names []string
	var ips []net.IP
	for _, address := range addresses {
		if ip := net.ParseIP(address); ip != nil {
			ips = append(ips, ip)
		} else {
			names = append(names, address)
		}
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, names, ips)
	if err != nil {
		return nil, err
	}
	signer, purpose := certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.UsageClientAuth
	if len(addresses) > 0 {
		signer, purpose = certificatesv1.KubeletServingSignerName, certificatesv1.UsageServerAuth
	}
	api, err := client.New(as, client.Options{Mapper: s.Client.RESTMapper()})
	if err != nil {
		return nil, err
	}
	csr := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"}, Spec: certificatesv1.CertificateSigningRequestSpec{
		Request: request, SignerName: signer, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, purpose},
	}}
	return csr, api.Create(ctx, csr)
}

// AllowCertificateRequests lets Nodes and bootstrap tokens ask, as kubeadm and the node authorizer would.
func (s *Sandbox) AllowCertificateRequests(ctx context.Context) error {
	return client.IgnoreAlreadyExists(s.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "kubelet-bootstrap"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:node-bootstrapper"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:bootstrappers"}, {Kind: rbacv1.GroupKind, Name: "system:nodes"}},
	}))
}
