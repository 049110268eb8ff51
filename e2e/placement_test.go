package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"google.golang.org/protobuf/types/known/durationpb"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestPlacementIsStoredBeforeAnyCreateAndReplacedWhenUsedUp(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	c.Play(func(ctx context.Context, call scripted.Call) (*actuatorv1.Instance, error) {
		if call.Method != "Create" {
			return nil, nil
		}
		stored := &machinev1.Machine{}
		err := w.Client.Get(ctx, client.ObjectKey{Namespace: w.ns, Name: call.Machine.GetOwner().GetName()}, stored)
		if err := errors.Join(err, contains(stored.Annotations[v1alpha1.PlacementAnnotation], fmt.Sprintf("%q", call.Machine.GetPlacement())),
			expect(slices.Contains(stored.Finalizers, machinev1.MachineFinalizer), "there is no finalizer")); err != nil {
			t.Errorf("at Create: %v", err)
		}
		if call.Machine.GetPlacement() == "p" {
			return nil, scripted.Fail(&actuatorv1.ActuatorError{Code: transient, Message: "taken", PlacementUsedUp: true})
		}
		return nil, nil
	})
	await(w, w.machine("a", c.spec), inPhase(provisioned))
	w.called(c, "Get", 1)
	w.must(errors.Join(equal("Places", len(c.Calls("Place")), 2), equal("the placement", c.Calls("Get")[0].Machine.GetPlacement(), "pp")))
}

// This is version 1 of the annotation, which every later release must read.
func TestStoredPlacementIsRead(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	m := w.machine("a", scripted.Spec{Kind: "Unrouted"})
	w.annotate(m, v1alpha1.PlacementAnnotation, `{"version":2}`)
	await(w, m, blockedBy(v1alpha1.ReasonInvalidAnnotation, v1alpha1.PlacementAnnotation))
	change(w, m, func() {
		m.Spec.ProviderSpec.Value = nil
		m.Annotations[v1alpha1.PlacementAnnotation] = fmt.Sprintf(
			`{"version":1,"uid":%q,"actuator":%q,"placement":"rack 7","credentialsSecret":%q,"providerID":"scripted://1","spec":"0011223344556677"}`, m.UID, c.object.Name, sandbox.VSphereSecret)
	})
	w.eventually(func() error { return expect(len(c.Calls("Get")) > 0, "Get has not been called") })
	sent := c.Calls("Get")[0].Machine
	w.must(errors.Join(equal("the placement", sent.GetPlacement(), "rack 7"), equal("the Secret", sent.GetCredentials().GetSecretName(), sandbox.VSphereSecret),
		equal("Places", len(c.Calls("Place")), 0)))
}

func TestDroppedProviderIDComesBackWithoutACreate(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	m, _ := w.running(c, "a")
	creates := len(c.Calls("Create"))
	change(w, m, func() { m.Spec.ProviderID, m.Annotations, m.Finalizers = nil, nil, nil })
	await(w, m, func(m *machinev1.Machine) error {
		return expect(m.Spec.ProviderID != nil && len(m.Finalizers) == 1, "the Machine is not whole again")
	})
	w.must(equal("Creates", len(c.Calls("Create")), creates))
}

func TestEditedProviderIDIsPutBack(t *testing.T) {
	w := shared(t)
	vc := w.vcenter()
	m := w.machine("a", vc.ProviderSpec())
	await(w, m, inPhase(running))
	change(w, m, func() { m.Spec.ProviderID = new("vsphere://00000000-0000-0000-0000-000000000000") })
	await(w, m, inPhase(running), func(m *machinev1.Machine) error {
		return equal("the provider ID", *m.Spec.ProviderID, vc.VMs()[0].ProviderID)
	})
}

func TestEditedProviderSpecIsSentToUpdateUntilItHolds(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	m, _ := w.running(c, "a")
	w.called(c, "Get", 2)
	w.must(equal("Updates", len(c.Calls("Update")), 0))

	c.Play(always("Update", nil, coded(transient, "tagging failed")))
	c.spec.IP = "192.0.2.9"
	change(w, m, func() { m.Spec.ProviderSpec = sandbox.ProviderSpec(c.spec) })
	await(w, m, inPhase(running), blockedBy(v1alpha1.ReasonTransientError, "tagging failed"), isTrue(machinev1.InstanceExistsCondition))
	c.Play(nil)
	await(w, m, unblocked)
	updates := len(c.Calls("Update"))
	w.called(c, "Get", 3)
	w.must(equal("Updates", len(c.Calls("Update")), updates))
}

func TestAbsentCountsOnlyAfterTheSettleTime(t *testing.T) {
	w := private(t)
	const settle = 3 * time.Second
	c := w.cloud(func(info *actuatorv1.GetInfoResponse) { info.SettleTime = durationpb.New(settle) })
	last := func(method string) time.Time { return c.Calls(method)[len(c.Calls(method))-1].At }
	settling := isFalse(v1alpha1.ConditionInstanceDeleted, v1alpha1.ReasonSettling, "")

	c.Play(always("Create", nil, context.DeadlineExceeded))
	lost := w.machine("lost", c.spec)
	await(w, lost, blockedBy(v1alpha1.ReasonActuatorUnavailable, ""))
	w.delete(lost)
	await(w, lost, settling)
	w.gone(lost)
	w.must(expect(last("Delete").Sub(last("Create")) >= settle, "it was released %s after a lost Create", last("Delete").Sub(last("Create"))))

	// A new controller cannot know how its predecessor's last Create ended.
	c.Play(always("Create", scripted.In(stateAbsent), nil))
	queued := w.machine("queued", c.spec)
	await(w, queued, showing("queued"))
	w.Controller.Kill()
	w.delete(queued)
	restarted := time.Now()
	w.must(w.Controller.Start())
	w.gone(queued)
	w.must(expect(last("Delete").Sub(restarted) >= settle, "it was released %s after a restart", last("Delete").Sub(restarted)))
}

func TestLostCreateIsGivenItsSettleTimeBeforeAMachineFails(t *testing.T) {
	w := shared(t)
	const settle = 3 * time.Second
	c := w.cloud(func(info *actuatorv1.GetInfoResponse) { info.SettleTime = durationpb.New(settle) })
	c.Play(func(_ context.Context, call scripted.Call) (*actuatorv1.Instance, error) {
		name := call.Machine.GetOwner().GetName()
		creates := slices.DeleteFunc(c.Calls("Create"), func(other scripted.Call) bool { return other.Machine.GetOwner().GetName() != name })
		switch {
		case call.Method != "Create", name == w.name("shows-up") && time.Since(creates[0].At) >= settle:
			return nil, nil
		case len(creates) == 1:
			return nil, context.DeadlineExceeded
		default:
			return nil, coded(invalidConfig, "no such image")
		}
	})
	showsUp, never := w.machine("shows-up", c.spec), w.machine("never", c.spec)
	await(w, showsUp, inPhase(machinev1.PhaseProvisioned))
	w.neverFailed(showsUp)
	await(w, never, failedWith(machinev1.InvalidConfigurationMachineError, "no such image"))
}

func TestBlockedDeletionEndsWhenAbandoned(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	m, n := w.running(c, "a")
	c.Play(always("Delete", nil, coded(invalidConfig, "cannot")))
	w.delete(m)
	await(w, m, inPhase(deleting), isFalse(v1alpha1.ConditionInstanceDeleted, v1alpha1.ReasonInvalidConfiguration, "cannot"))
	w.event(m, "FailedDelete", "cannot")

	w.delete(c.object)
	w.annotate(m, v1alpha1.AbandonInstanceAnnotation, "false")
	await(w, m, isFalse(v1alpha1.ConditionInstanceDeleted, v1alpha1.ReasonNoActuator, c.object.Name))
	w.annotate(m, v1alpha1.AbandonInstanceAnnotation, "maybe")
	await(w, m, showing(`not "maybe"`))
	w.annotate(m, v1alpha1.AbandonInstanceAnnotation, "true")
	w.gone(m)
	w.gone(n)
	w.event(m, "InstanceAbandoned", "")
}

func TestInheritedMachineThatCannotBePlacedCanBeDeleted(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	c.Play(always("Place", nil, coded(invalidConfig, "no such folder")))
	m := w.machine("a", c.spec, func(m *machinev1.Machine) { m.Finalizers = []string{machinev1.MachineFinalizer} })
	await(w, m, failedWith(machinev1.InvalidConfigurationMachineError, "no such folder"))
	w.delete(m)
	w.gone(m)
	w.must(equal("Deletes", len(c.Calls("Delete")), 1))
}

func TestBrokenProviderSpecNeverBlocksDeletion(t *testing.T) {
	w := shared(t)
	vc := w.vcenter()
	for name, spec := range map[string]machinev1.ProviderSpec{
		"missing": {},
		"kind":    sandbox.ProviderSpec(map[string]string{"kind": "AnotherCloud"}),
		"types":   sandbox.ProviderSpec(map[string]string{"kind": "VSphereMachineProviderSpec", "workspace": "text"}),
	} {
		m := w.machine(name, vc.ProviderSpec())
		await(w, m, inPhase(running))
		change(w, m, func() { m.Spec.ProviderSpec = spec })
		await(w, m, inPhase(running), showing("providerSpec.value"), isTrue(machinev1.InstanceExistsCondition))
		w.delete(m)
		w.gone(m)
	}
	w.must(holdsVMs(vc, 0))
}
