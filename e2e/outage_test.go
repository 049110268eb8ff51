package e2e

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// healsWithin is the promise made of every fault that passes.
const healsWithin = 20 * time.Second

// outage is a fault that must leave phases alone, show, and heal unaided.
type outage struct {
	// old is Running before the fault begins; a new Machine gets the same providerSpec.
	old          *machinev1.Machine
	begin, end   func()
	reason, text string
}

func (w *world) rideOut(o outage) {
	w.Helper()
	await(w, o.old, inPhase(running))
	o.begin()
	fresh := w.machine("new", o.old.Spec.ProviderSpec.Value)
	await(w, fresh, inPhase(provisioning), blockedBy(o.reason, o.text), isFalse(v1alpha1.ConditionInstanceProvisioned, o.reason, o.text), showing(o.text))
	await(w, o.old, inPhase(running), blockedBy(o.reason, o.text), isTrue(v1alpha1.ConditionInstanceProvisioned), func(m *machinev1.Machine) error {
		return hasCondition(m.Status.Conditions, machinev1.InstanceExistsCondition, corev1.ConditionUnknown, machinev1.ErrorCheckingProviderReason, o.text)
	})
	o.end()
	w.within(healsWithin, func() error {
		return errors.Join(holding(w, o.old, unblocked, inPhase(running))(), holding(w, fresh, unblocked)())
	})
	await(w, fresh, isTrue(v1alpha1.ConditionInstanceProvisioned))
	w.neverFailed(o.old)
	w.neverFailed(fresh)
}

func TestVCenterAnswers503(t *testing.T) {
	w := shared(t)
	vc := w.vcenter()
	w.rideOut(outage{
		w.machine("old", vc.ProviderSpec()),
		func() { vc.SetUnavailable(true) }, func() { vc.SetUnavailable(false) },
		v1alpha1.ReasonTransientError, "503",
	})
}

// The password is mended in vCenter, so no change to the Secret helps.
func TestWrongPassword(t *testing.T) {
	w := shared(t)
	vc := w.vcenter()
	vc.SetPassword("the-right-one")
	w.setCredentials(vc.Credentials())
	w.rideOut(outage{
		w.machine("old", vc.ProviderSpec()),
		func() { vc.SetPassword("not-that-one") }, func() { vc.SetPassword("the-right-one") },
		v1alpha1.ReasonUnauthorized, "Login",
	})
}

func TestStoppedActuator(t *testing.T) {
	w := private(t)
	w.rideOut(outage{
		w.machine("old", w.VCenter.ProviderSpec()),
		func() { w.must(w.VSphere.Stop()) }, func() { w.must(w.VSphere.Start()) },
		v1alpha1.ReasonActuatorUnavailable, "actuator vsphere",
	})
}

func TestPlainGRPCErrorsMeanNothing(t *testing.T) {
	t.Parallel()
	for _, code := range []codes.Code{codes.NotFound, codes.InvalidArgument} {
		t.Run(code.String(), func(t *testing.T) {
			w := shared(t)
			c := w.cloud()
			old, _ := w.running(c, "old")
			w.rideOut(outage{
				old,
				func() {
					began := time.Now()
					c.Play(func(context.Context, scripted.Call) (*actuatorv1.Instance, error) {
						return nil, status.Error(code, "no such thing")
					})
					w.eventually(func() error {
						gets := c.Calls("Get")
						return expect(gets[len(gets)-1].At.Sub(began) > 3*time.Second, "an absence would not be confirmed yet")
					})
				},
				func() { c.Play(nil) },
				v1alpha1.ReasonTransientError, code.String() + ": no such thing",
			})
		})
	}
}

func TestRetryDelayOutlastsEveryWakeUp(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	m, n := w.running(c, "a")
	const delay = 1500 * time.Millisecond
	c.Play(always("Get", nil, scripted.Fail(&actuatorv1.ActuatorError{Code: transient, Message: "slow down", RetryDelay: durationpb.New(delay)})))
	await(w, m, blockedBy(v1alpha1.ReasonTransientError, "slow down"))
	first := len(c.Calls("Get")) - 1
	w.eventually(func() error {
		c.Nudge(w.ns, m.Name)
		change(w, n, func() { n.Labels["touched"] = n.ResourceVersion })
		return expect(len(c.Calls("Get")) >= first+3, "it has not retried")
	})
	gets := c.Calls("Get")[first:]
	for i := 1; i < len(gets); i++ {
		w.must(expect(gets[i].At.Sub(gets[i-1].At) >= delay, "it retried after %s", gets[i].At.Sub(gets[i-1].At)))
	}
}

func TestNoCapacityWaitsAndSaysWhy(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	c.Play(always("Create", nil, scripted.Fail(&actuatorv1.ActuatorError{Code: noCapacity, Message: "the cluster is full", RetryDelay: durationpb.New(time.Second)})))
	m := w.machine("a", c.spec)
	await(w, m, inPhase(provisioning), blockedBy(v1alpha1.ReasonInsufficientCapacity, "the cluster is full"))
	c.Play(nil)
	await(w, m, inPhase(provisioned))
}

func TestHungActuatorHoldsUpOnlyItsOwnMachines(t *testing.T) {
	w := private(t)
	hung, well := w.cloud(), w.cloud()
	var inside, most atomic.Int32
	release := make(chan struct{})
	hung.Play(func(ctx context.Context, _ scripted.Call) (*actuatorv1.Instance, error) {
		defer inside.Add(-1)
		if n := inside.Add(1); n > most.Load() {
			most.Store(n)
		}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil, nil
	})
	// More Machines than the controller has workers.
	create(w, sandbox.MachineSet(w.ns, "hung", 270, hung.spec))
	w.all(270)
	w.eventually(func() error {
		silent := slices.DeleteFunc(w.machines(), func(m machinev1.Machine) bool { return m.Status.Phase != nil })
		return expect(len(silent) <= 32, "%d Machines have no phase, though most of them are in no call", len(silent))
	})
	await(w, w.machine("well", well.spec), inPhase(provisioned))
	w.must(expect(most.Load() < 64, "%d calls were in flight at once", most.Load()))
	close(release)
	w.all(271, inPhase(provisioned))
}

func TestInstanceThatTheWatchNeverSawIsStillMissed(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	w.running(c, "first") // The stream is open from now on.
	var gone atomic.Bool
	c.Play(func(_ context.Context, call scripted.Call) (*actuatorv1.Instance, error) {
		if call.Machine.GetOwner().GetName() != w.name("brief") || call.Method == "Place" {
			return nil, nil
		}
		if gone.Swap(call.Method == "Get") {
			return scripted.In(stateAbsent), nil
		}
		return scripted.Provisioned(call.Machine), nil
	})
	w.within(healsWithin, holding(w, w.machine("brief", c.spec), inPhase(failed)))
}
