package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	metal3v1 "github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/metal3"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// joins checks whether the API server takes a token for that of a joining kubeadm node.
func (w *world) joins(token string, want bool) func() error {
	api, err := client.New(w.asToken(token), client.Options{Mapper: w.Client.RESTMapper()})
	w.must(err)
	return func() error {
		review := &authenticationv1.SelfSubjectReview{}
		if err := api.Create(w.Context(), review); err != nil && !apierrors.IsUnauthorized(err) {
			return err
		}
		return equal("whether the token works", slices.Contains(review.Status.UserInfo.Groups, "system:bootstrappers:kubeadm:default-node-token"), want)
	}
}

func TestJoinTokenWorksUntilTheNodeHasLinked(t *testing.T) {
	w := private(t)
	userData := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: sandbox.UserDataSecret}}
	change(w, userData, func() { userData.Data["userData"] = []byte("join ${MILLWRIGHT_JOIN_TOKEN}") })
	c := w.cloud(func(info *actuatorv1.GetInfoResponse) { info.DefaultUserDataSecret = userData.Name })
	c.Play(func(_ context.Context, call scripted.Call) (*actuatorv1.Instance, error) {
		if call.Method == "Create" {
			return nil, coded(transient, "again")
		}
		return nil, nil
	})
	m, doomed := w.machine("a", c.spec), w.machine("b", c.spec)
	await(w, m, blockedBy(v1alpha1.ReasonJoinTokenUnavailable, "--join-tokens"))

	// sent returns the one token of all a Machine's Creates.
	sent := func(m *machinev1.Machine) string {
		var tokens []string
		for _, call := range c.Calls("Create") {
			if call.Machine.GetOwner().GetName() == m.Name {
				tokens = append(tokens, strings.TrimPrefix(string(call.UserData), "join "))
			}
		}
		w.must(equal("the number of different tokens", len(slices.Compact(tokens)), 1))
		return tokens[0]
	}
	for range 2 {
		w.relaunch("--join-tokens")
		w.called(c, "Create", 4)
	}
	token, other := sent(m), sent(doomed)
	w.must(expect(token != other, "two Machines share a token"))
	w.eventually(w.joins(token, true))

	stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + token[:6]}}
	change(w, stored, func() { stored.Data["expiration"] = []byte(time.Now().Add(time.Minute).Format(time.RFC3339)) })
	await(w, stored, func(s *corev1.Secret) error {
		expires, err := time.Parse(time.RFC3339, string(s.Data["expiration"]))
		return errors.Join(err, expect(time.Until(expires) > time.Hour, "the token was not renewed"))
	})

	w.delete(doomed)
	c.Play(nil)
	await(w, m, inPhase(provisioned))
	w.must(w.joins(token, true)())
	w.join(m)
	w.eventually(w.joins(token, false))
	w.eventually(w.joins(other, false))

	c.Play(always("Create", nil, coded(invalidConfig, "never")))
	bad := w.machine("c", c.spec)
	await(w, bad, inPhase(failed))
	w.gone(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + sent(bad)[:6]}})

	// A bare-metal host reads its user data from a Secret, so the Machine gets one of its own.
	spec := metal3.ProviderSpec()
	spec["userDataSecret"] = map[string]string{"name": userData.Name}
	w.rack(metal3.Host{Name: "host", NeverJoins: true})
	await(w, w.machine("metal", spec), inPhase(provisioned))
	host := &metal3v1.BareMetalHost{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: "host"}}
	await(w, host)
	own := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: host.Spec.UserData.Name}}
	await(w, own)
	w.eventually(w.joins(strings.TrimPrefix(string(own.Data["userData"]), "join "), true))
	w.must(errors.Join(equal("its owner", own.OwnerReferences[0].Name, w.name("metal")), equal("log lines with a token", len(w.logLines(token[7:])), 0)))
}
