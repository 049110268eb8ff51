package csr

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
)

const (
	clientSigner  = certificatesv1.KubeAPIServerClientKubeletSignerName
	servingSigner = certificatesv1.KubeletServingSignerName

	nodePrefix = "system:node:"
)

// awaitsUs reports whether a request is undecided, and of a kind that is judged here.
// A Node's renewal of its client certificate is kube-controller-manager's.
func awaitsUs(c *certificatesv1.CertificateSigningRequest) bool {
	decided := slices.ContainsFunc(c.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
		return c.Type == certificatesv1.CertificateApproved || c.Type == certificatesv1.CertificateDenied || c.Type == certificatesv1.CertificateFailed
	})
	return !decided && (c.Spec.SignerName == servingSigner || c.Spec.SignerName == clientSigner && !strings.HasPrefix(c.Spec.Username, nodePrefix))
}

// request is one that has the form of a kubelet's.
type request struct {
	*certificatesv1.CertificateSigningRequest

	// node is the name in its subject. It, names and ips are in canonical form.
	node       string
	names, ips []string
}

func (r *request) serving() bool { return r.Spec.SignerName == servingSigner }

// addresses are all that the certificate would vouch for.
func (r *request) addresses() []string { return slices.Concat([]string{r.node}, r.names, r.ips) }

// parse checks all that can be told from a request alone.
func parse(c *certificatesv1.CertificateSigningRequest) (*request, error) {
	block, _ := pem.Decode(c.Spec.Request)
	if block == nil {
		return nil, errors.New("the request is not PEM")
	}
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the request cannot be read: %w", err)
	}
	name, isNode := strings.CutPrefix(asked.Subject.CommonName, nodePrefix)
	r := &request{CertificateSigningRequest: c, node: canonical(name)}
	for _, name := range asked.DNSNames {
		r.names = append(r.names, canonical(name))
	}
	for _, ip := range asked.IPAddresses {
		r.ips = append(r.ips, canonical(ip.String()))
	}
	purpose := certificatesv1.UsageClientAuth
	if r.serving() {
		purpose = certificatesv1.UsageServerAuth
	}

	switch alternatives := len(r.names) + len(r.ips); {
	case !isNode || r.node == "":
		return nil, fmt.Errorf("the common name %q is not %sNAME", asked.Subject.CommonName, nodePrefix)
	case !slices.Equal(asked.Subject.Organization, []string{user.NodesGroup}):
		return nil, fmt.Errorf("the organization must be only %s, not %q", user.NodesGroup, asked.Subject.Organization)
	case !sets.New(c.Spec.Usages...).Delete(certificatesv1.UsageKeyEncipherment).Equal(sets.New(certificatesv1.UsageDigitalSignature, purpose)):
		return nil, fmt.Errorf("the usages must be digital signature, %s and at most key encipherment, not %q", purpose, c.Spec.Usages)
	case len(asked.EmailAddresses)+len(asked.URIs) > 0:
		return nil, errors.New("a kubelet's certificate has no e-mail address or URI")
	case !r.serving() && alternatives > 0:
		return nil, errors.New("a client certificate has no DNS name or IP address")
	case r.serving() && alternatives == 0:
		return nil, errors.New("a serving certificate needs a DNS name or an IP address")
	case r.serving() && (c.Spec.Username != asked.Subject.CommonName || !sets.New(c.Spec.Groups...).HasAll(user.NodesGroup, user.AllAuthenticated)):
		return nil, fmt.Errorf("the requester %s is not Node %s itself", c.Spec.Username, name)
	case !r.serving() && !isBootstrapper(c.Spec):
		return nil, fmt.Errorf("the requester %s is neither a bootstrap token nor OpenShift's node-bootstrapper", c.Spec.Username)
	}
	return r, nil
}

func isBootstrapper(spec certificatesv1.CertificateSigningRequestSpec) bool {
	const openShift = "openshift-machine-config-operator"
	groups := sets.New(spec.Groups...)
	if spec.Username == "system:serviceaccount:"+openShift+":node-bootstrapper" {
		return groups.Equal(sets.New("system:serviceaccounts", "system:serviceaccounts:"+openShift, user.AllAuthenticated))
	}
	return strings.HasPrefix(spec.Username, "system:bootstrap:") && groups.Has("system:bootstrappers")
}
