package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func braked(reason, text string) func(*machinev1.MachineSet) error {
	return func(set *machinev1.MachineSet) error {
		return hasCondition(set.Status.Conditions, v1alpha1.ConditionReplacingFreely, corev1.ConditionFalse, reason, text)
	}
}

func unbraked(set *machinev1.MachineSet) error {
	return errors.Join(hasCondition(set.Status.Conditions, v1alpha1.ConditionReplacingFreely, corev1.ConditionTrue, "", ""),
		equal("the brake", set.Annotations[v1alpha1.BrakeAnnotation], ""))
}

// births returns when each Machine that the namespace has had was made, in order.
func (w *world) births() (times []time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	known := map[string]bool{}
	for _, m := range w.seen {
		if !known[m.Name] {
			known[m.Name], times = true, append(times, m.CreationTimestamp.Time)
		}
	}
	return times
}

func (w *world) born(n int) {
	w.Helper()
	w.eventually(func() error { return expect(len(w.births()) >= n, "%d Machines were made, not %d", len(w.births()), n) })
}

func TestBadTemplateUnderACheckIsBrakedUntilCorrected(t *testing.T) {
	w := private(t)
	bad := w.VCenter.ProviderSpec()
	bad.Template = "no-such-template"
	check := w.check("check")
	set := create(w, sandbox.MachineSet(w.ns, w.name("set"), 3, bad))
	await(w, set, braked(v1alpha1.ReasonInvalidConfiguration, bad.Template))
	w.event(set, "ReplacementSlowed", bad.Template)

	w.born(4)
	w.Controller.Kill()
	w.must(w.Controller.Start())
	w.born(5)
	births := w.births()
	w.outlast(check, time.Minute-time.Since(births[0]), 0, 0)
	w.must(errors.Join(
		equal("Machines made in the first minute", len(w.births()), 5),
		expect(births[3].Sub(births[2]) >= 10*time.Second && births[4].Sub(births[3]) >= 20*time.Second, "they were made at %v", births),
	))

	change(w, set, func() { set.Spec.Template.Spec.ProviderSpec = sandbox.ProviderSpec(w.VCenter.ProviderSpec()) })
	w.within(10*time.Second, holding(w, set, counts(3, 3, 3), unbraked))
}

func TestCorrectedTemplateReplacesFailedMembers(t *testing.T) {
	onBothCRDs(t, func(w *world) {
		good, bad := w.cloud(), w.cloud()
		bad.Play(always("Create", nil, coded(invalidConfig, "no such image")))
		// One member was not made by the set, as after a takeover.
		w.machine("inherited", bad.spec, inSet)
		set := create(w, sandbox.MachineSet(w.ns, "set", 2, bad.spec))
		w.all(2, inPhase(failed))
		await(w, set, braked(v1alpha1.ReasonInvalidConfiguration, "no such image"))

		// A scale-up is no replacement.
		w.scale(set, 4)
		w.all(4, inPhase(failed))
		w.must(expect(w.births()[3].Sub(w.births()[2]) < 10*time.Second, "the scale-up was braked"))

		change(w, set, func() { set.Spec.Template.Spec.ProviderSpec = sandbox.ProviderSpec(good.spec) })
		w.all(4, inPhase(provisioned))
		await(w, set, unbraked)
		w.must(equal("Machines made", len(w.births()), 8))
	})
}

func TestMemberThatRunsLiftsTheBrake(t *testing.T) {
	w := shared(t)
	set := create(w, sandbox.MachineSet(w.ns, w.name("set"), 3, w.cloud().spec))
	w.all(3, inPhase(provisioned))
	check := w.check("check", startupTimeout(time.Millisecond))
	await(w, set, counts(0, 0, 0), braked(v1alpha1.ReasonNeverRan, "Provisioned with no Node"))
	w.delete(check)
	w.all(0)

	w.join(&w.all(1)[0])
	await(w, set, counts(3, 1, 1), unbraked)
}

func TestRefusedDeletionDoesNotEngageTheBrake(t *testing.T) {
	w := private(t)
	w.Tap.Refuse(func(write sandbox.Write) bool { return write.Method == http.MethodDelete })
	set := create(w, sandbox.MachineSet(w.ns, "set", 1, w.cloud().spec))
	m := &w.all(1, inPhase(provisioned))[0]
	await(w, set, unbraked) // A member can be Provisioned before its set has any status.
	w.check("check", startupTimeout(time.Millisecond))
	w.event(m, "MachineDeletionFailed", "refused by the tap")
	w.must(holding(w, set, unbraked)())
}

func TestScaleDownsAndReclaimsDoNotEngageTheBrake(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	w.check("check")
	set := create(w, sandbox.MachineSet(w.ns, w.name("set"), 3, c.spec))
	w.all(3, inPhase(provisioned))
	w.scale(set, 2)
	members := w.all(2)
	w.setReady(w.join(&members[0]), corev1.ConditionUnknown)
	c.Play(func(_ context.Context, call scripted.Call) (*actuatorv1.Instance, error) {
		if call.Machine.GetOwner().GetName() == members[1].Name {
			return scripted.In(stateAbsent), nil
		}
		return nil, nil
	})
	w.gone(&members[0])
	w.gone(&members[1])
	await(w, set, counts(2, 0, 0), unbraked)
	w.must(expect(!slices.ContainsFunc(w.Tap.Writes(w.ns+"/machinesets/"), func(write sandbox.Write) bool { return write.Method == http.MethodPatch }),
		"the brake was engaged"))
}

// This is the annotation as it was first released, which every later release must read.
func TestStoredBrakeIsRead(t *testing.T) {
	w := shared(t)
	set := create(w, sandbox.MachineSet(w.ns, "set", 1, w.cloud().spec))
	m := &w.all(1, inPhase(provisioned))[0]
	change(w, set, func() {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.BrakeAnnotation, fmt.Sprintf(
			`{"template":%q,"since":"2026-01-01T00:00:00Z","next":"2999-01-01T00:00:00Z","replaced":7,"replicas":1,"reason":"NeverRan","cause":"why"}`,
			m.Annotations[v1alpha1.TemplateAnnotation]))
	})
	w.delete(m)
	await(w, set, counts(0, 0, 0), braked(v1alpha1.ReasonNeverRan, "2999-01-01T00:00:00Z"))
	change(w, set, func() { set.Annotations = nil })
	await(w, set, counts(1, 0, 0), unbraked)
}
