package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

type csr = certificatesv1.CertificateSigningRequest

// request retries, as a new token or binding takes a moment to count.
func (w *world) request(as *rest.Config, node string, addresses ...string) (c *csr) {
	w.Helper()
	w.must(w.AllowCertificateRequests(w.Context()))
	w.eventually(func() (err error) {
		c, err = w.RequestCertificate(w.Context(), as, node, addresses...)
		return err
	})
	return c
}

func (w *world) asToken(token string) *rest.Config {
	config := rest.AnonymousClientConfig(w.Config)
	config.BearerToken = token
	return config
}

func approved(c *csr) error {
	return expect(len(c.Status.Conditions) == 1 && c.Status.Conditions[0].Type == certificatesv1.CertificateApproved, "%s is not approved", c.Name)
}

func (w *world) notes(c *csr) (notes []string) {
	w.Helper()
	var events corev1.EventList
	w.must(w.Client.List(w.Context(), &events, client.MatchingFields{"involvedObject.name": c.Name}))
	for _, e := range events.Items {
		notes = append(notes, e.Reason+": "+e.Message)
	}
	return notes
}

// pending waits for the event that gives the cause.
func (w *world) pending(c *csr, cause string) {
	w.Helper()
	w.eventually(func() error {
		notes := w.notes(c)
		return expect(slices.ContainsFunc(notes, func(note string) bool { return strings.HasPrefix(note, "NotApproved") && strings.Contains(note, cause) }),
			"none of %q says %q", notes, cause)
	})
	w.must(errors.Join(refresh(w, c), equal("its conditions", len(c.Status.Conditions), 0)))
}

// reporting gives each instance its Machine's name, and these addresses.
func reporting(ips map[string]string) scripted.Script {
	return func(_ context.Context, call scripted.Call) (*actuatorv1.Instance, error) {
		if call.Method == "Delete" {
			return nil, nil
		}
		in, name := scripted.Provisioned(call.Machine), call.Machine.GetOwner().GetName()
		in.PollAfter = scripted.In(in.GetState()).GetPollAfter()
		in.Addresses = []*actuatorv1.Address{
			{Type: actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_DNS, Address: name},
			{Type: actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_IP, Address: ips[name]},
		}
		return in, nil
	}
}

func TestServingCertificateMustMatchItsMachine(t *testing.T) {
	w := private(t)
	a, b, stranger := w.name("a"), w.name("b"), w.name("stranger")
	c := w.cloud()
	// The second guest reports the API server's address as its own.
	c.Play(reporting(map[string]string{b: "127.0.0.1"}))
	m := w.machine("a", c.spec)
	w.running(c, "b")
	create(w, sandbox.Host{Name: stranger, IP: "192.0.2.9"}.Node(corev1.ConditionTrue))
	w.relaunch("--approve-kubelet-certificates")

	renewal := w.request(w.AsNode(a), a)
	honest := w.request(w.AsNode(a), a, a, "192.0.2.1")
	refused := map[string]*csr{
		"does not have the address bank.example": w.request(w.AsNode(a), a, a, "bank.example"),
		"does not have the address 192.0.2.2":    w.request(w.AsNode(a), a, a, "192.0.2.2"),
		"no live Machine has " + stranger:        w.request(w.AsNode(stranger), stranger, stranger, "192.0.2.9"),
		"is not Node " + a + " itself":           w.request(w.AsNode(b), a, a),
		"is an address of the API server":        w.request(w.AsNode(b), b, b, "127.0.0.1"),
	}
	w.pending(honest, "is not linked")
	w.join(m)
	w.pending(honest, "does not have the address 192.0.2.1")
	c.Play(reporting(map[string]string{a: "192.0.2.1", b: "127.0.0.1"}))
	await(w, honest, approved)
	w.must(contains(honest.Status.Conditions[0].Message, w.ns+"/"+a))
	for cause, request := range refused {
		w.pending(request, cause)
	}
	w.must(errors.Join(refresh(w, renewal), equal("what a client renewal got", fmt.Sprint(renewal.Status.Conditions, w.notes(renewal)), "[] []")))
}

func TestClientCertificateNeedsTheRightToken(t *testing.T) {
	w := private(t)
	w.relaunch("--approve-kubelet-certificates", "--join-tokens")
	userData := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: sandbox.UserDataSecret}}
	change(w, userData, func() { userData.Data["userData"] = []byte(v1alpha1.JoinTokenPlaceholder) })
	own, plain := w.cloud(func(info *actuatorv1.GetInfoResponse) { info.DefaultUserDataSecret = userData.Name }), w.cloud()
	own.Play(reporting(nil))
	a, b, late := w.machine("a", own.spec), w.machine("b", own.spec), w.machine("late", plain.spec)
	w.all(3, inPhase(provisioned))
	tokenOf := func(m *machinev1.Machine) string {
		calls := own.Calls("Create")
		return string(calls[slices.IndexFunc(calls, func(c scripted.Call) bool { return c.Machine.GetOwner().GetName() == m.Name })].UserData)
	}
	secretOf := func(token string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + token[:6]}}
	}
	const sharedToken = "shared.0123456789abcdef"
	s := secretOf(sharedToken)
	s.Type, s.StringData = corev1.SecretTypeBootstrapToken, map[string]string{
		"token-id": sharedToken[:6], "token-secret": sharedToken[7:], "usage-bootstrap-authentication": "true",
	}
	create(w, s)

	// A token as an earlier release stored it is brought up to date.
	old := secretOf(tokenOf(a))
	change(w, old, func() { old.Data["auth-extra-groups"] = []byte("system:bootstrappers:old") })
	await(w, old, func(s *corev1.Secret) error {
		return equal("its groups", string(s.Data["auth-extra-groups"]), "system:bootstrappers:old,"+v1alpha1.JoinTokenGroupPrefix+string(a.UID))
	})

	ofA, shared := w.asToken(tokenOf(a)), w.asToken(sharedToken)
	forB, forLate := w.request(ofA, b.Name), w.request(ofA, late.Name)
	sharedForB, forNobody, early := w.request(shared, b.Name), w.request(shared, w.name("nobody")), w.request(shared, late.Name)
	await(w, w.request(ofA, a.Name), approved)
	w.join(a)
	w.gone(old)
	w.pending(early, "no live Machine")
	plain.Play(reporting(nil))
	await(w, early, approved)

	// Though revoked, the token does not pass for a shared one.
	w.pending(forLate, "the join token of another Machine")
	w.pending(forB, "the join token of another Machine")
	w.pending(sharedForB, "has a join token of its own")
	w.pending(forNobody, "no live Machine")
	w.pending(w.request(shared, a.Name), "already has Node")
}
