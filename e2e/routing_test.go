package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestActuatorStatusShowsWhatItSays(t *testing.T) {
	w := shared(t)
	c := w.cloud(func(info *actuatorv1.GetInfoResponse) { info.ProvisioningTimeout = durationpb.New(time.Hour) })
	says := func(want string) func(*v1alpha1.Actuator) error {
		return func(a *v1alpha1.Actuator) error {
			s := a.Status
			return equal("the status", fmt.Sprintln(meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady),
				s.Name, s.Version, s.Capabilities, s.ProvisioningTimeout.Duration), want+"\n")
		}
	}
	await(w, c.object, says("true scripted v1.2.3 [Place Watch Update] 1h0m0s"))
	change(w, c.object, func() { c.object.Spec.ProvisioningTimeout = &metav1.Duration{Duration: time.Minute} })
	c.Stop()
	w.within(healsWithin, holding(w, c.object, func(a *v1alpha1.Actuator) error {
		return expect(meta.IsStatusConditionFalse(a.Status.Conditions, v1alpha1.ConditionReady), "it is still Ready")
	}))

	moved := w.cloud(func(info *actuatorv1.GetInfoResponse) { info.Version, info.Capabilities = "v2", nil })
	change(w, c.object, func() { c.object.Spec.Endpoint = w.Socket(moved.object.Name) })
	await(w, c.object, says("true scripted v2 [] 1m0s"))
	await(w, w.machine("a", c.spec), inPhase(provisioned))
	w.must(equal("calls of an undeclared capability", len(moved.Calls("Place")), 0))
}

func TestMachineWaitsForExactlyOneActuator(t *testing.T) {
	w := private(t)
	w.must(w.Client.DeleteAllOf(w.Context(), &v1alpha1.Actuator{})) // One of the sandbox's own is the default.
	a, b := w.cloud(), w.cloud()
	kind := w.name("kind")
	serve := func(c *cloud, kinds ...string) {
		change(w, c.object, func() { c.object.Spec.ProviderSpecKinds, c.object.Spec.Default = kinds, len(kinds) > 0 })
	}
	unrouted := w.machine("unrouted", scripted.Spec{Kind: "Nobodys"})
	await(w, unrouted, inPhase(provisioning), blockedBy(v1alpha1.ReasonNoActuator, `"Nobodys"`))

	serve(a, kind)
	serve(b, kind)
	w.eventually(func() error { // The controller's cache must have both.
		probe := w.machine(fmt.Sprint("probe", time.Now().UnixNano()), scripted.Spec{Kind: kind})
		await(w, probe, func(m *machinev1.Machine) error { return expect(progress(m) != "", "no status yet") })
		return blockedBy(v1alpha1.ReasonAmbiguousActuator, min(a.object.Name, b.object.Name)+", "+max(a.object.Name, b.object.Name))(probe)
	})
	kindless := w.machine("kindless", scripted.Spec{})
	await(w, kindless, inPhase(provisioning), blockedBy(v1alpha1.ReasonAmbiguousActuator, "default"))
	serve(a)
	await(w, kindless, inPhase(provisioned))
	w.must(contains(kindless.Annotations[v1alpha1.PlacementAnnotation], b.object.Name))

	// Once placed, a Machine stays with its Actuator.
	serve(b)
	serve(a, kind)
	w.delete(kindless)
	w.gone(kindless)
	w.must(errors.Join(equal("Deletes at its own", len(b.Calls("Delete")), 1), equal("Deletes at the other", len(a.Calls("Delete")), 0)))
}

func TestCallsCarryTheSecretsOfTheMachinesOwnNamespace(t *testing.T) {
	w := shared(t)
	c := w.cloud(func(info *actuatorv1.GetInfoResponse) {
		info.DefaultCredentialsSecret, info.DefaultUserDataSecret = "default-keys", sandbox.UserDataSecret
	})
	foreign := w.machine("foreign", map[string]any{"kind": c.spec.Kind, "credentialsSecret": corev1.SecretReference{Namespace: sandbox.Namespace, Name: sandbox.VSphereSecret}})
	await(w, foreign, blockedBy(v1alpha1.ReasonInvalidProviderSpec, "credentialsSecret.namespace"))
	m := w.machine("a", c.spec)
	await(w, m, blockedBy(v1alpha1.ReasonSecretUnavailable, "default-keys"))
	w.must(equal("calls", len(c.Calls("")), 0))

	// With so long a delay, only the change to the Secret can bring the next try.
	c.Play(always("Create", nil, scripted.Fail(&actuatorv1.ActuatorError{Code: unauthorized, Message: "denied", RetryDelay: durationpb.New(time.Hour)})))
	s := create(w, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: "default-keys"}, StringData: map[string]string{"key": "old"}})
	await(w, m, blockedBy(v1alpha1.ReasonUnauthorized, "denied"))
	c.Play(nil)
	change(w, s, func() { s.Data["key"] = []byte("new") })
	await(w, m, inPhase(provisioned))

	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}
	w.must(refresh(w, system))
	call := c.Calls("Create")[1]
	w.must(errors.Join(
		equal("the key", string(call.Machine.GetCredentials().GetData()["key"]), "new"),
		equal("the user data", string(call.UserData), sandbox.UserData),
		equal("the installation", call.Machine.GetOwner().GetInstallation(), string(system.UID)),
	))
}

func TestInstanceLabelsReachTheMachineAndItsNode(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	in := scripted.Provisioned(&actuatorv1.Machine{Owner: &actuatorv1.Owner{Uid: w.ns}})
	in.Labels, in.Annotations, in.NodeLabels = map[string]string{"zone": "a"}, map[string]string{"host": "h1"}, map[string]string{"spot": "yes"}
	c.Play(func(context.Context, scripted.Call) (*actuatorv1.Instance, error) { return in, nil })
	m, n := w.running(c, "a")
	w.must(errors.Join(refresh(w, n), equal("the label", m.Labels["zone"], "a"), equal("the annotation", m.Annotations["host"], "h1"), equal("the Node's label", n.Labels["spot"], "yes")))

	w.called(c, "Get", 2)
	writes := len(w.Tap.Writes(m.Name))
	w.called(c, "Get", 5)
	w.must(equal("writes for an unchanged instance", len(w.Tap.Writes(m.Name)), writes))
}
