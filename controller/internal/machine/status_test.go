package machine

import (
	"flag"
	"os"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"pgregory.net/rapid"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can still override.
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "5000")
	os.Exit(m.Run())
}

// life is one Machine with no API server: a pass's pure parts, in a pass's order.
type life struct {
	machine *machinev1.Machine
	memory  *memory
	now     time.Time
	// settleTime is the actuator's.
	settleTime time.Duration
}

func newLife() *life {
	return &life{machine: &machinev1.Machine{}, memory: &memory{}, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func (l *life) pass(a answer, node *corev1.Node) facts {
	a.asked = l.now
	l.memory.record(a, l.now)
	f := facts{now: l.now, answer: a, progress: l.memory.progress, vanished: l.memory.vanished(), node: node}
	f.settledAt = l.memory.unsureSince.Add(l.settleTime)
	f.describe(l.machine, func(string) bool { return false })
	l.machine.Status = deriveStatus(l.machine, f)
	return f
}

var (
	instances = rapid.Custom(func(t *rapid.T) *actuatorv1.Instance {
		return &actuatorv1.Instance{
			State:      rapid.SampledFrom([]actuatorv1.InstanceState{absent, absent, provisioning, provisioned, actuatorv1.InstanceState_INSTANCE_STATE_DELETING}).Draw(t, "state"),
			Power:      actuatorv1.Power(rapid.IntRange(0, 2).Draw(t, "power")),
			ProviderId: "id",
			Addresses:  []*actuatorv1.Address{{Type: actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_IP, Address: "192.0.2.1"}},
		}
	})
	failures = rapid.Map(rapid.SampledFrom([]actuatorv1.ErrorCode{invalidConfig, transient, noCapacity, unauthorized}), func(code actuatorv1.ErrorCode) *actuator.Failure {
		return &actuator.Failure{Code: code, Reason: code.String(), Message: "InvalidConfiguration: not found"}
	})
)

func TestPhasesFollowOnlyTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLife()
		if rapid.Bool().Draw(t, "arrives with a provider ID") {
			l.machine.Spec.ProviderID = new("id")
		}
		var saidProvisioned bool
		var absentSince time.Time
		for range 12 {
			l.now = l.now.Add(rapid.SampledFrom([]time.Duration{0, 1999 * time.Millisecond, time.Millisecond, time.Hour}).Draw(t, "wait"))
			if rapid.IntRange(0, 9).Draw(t, "restart") == 9 {
				l.memory, absentSince = &memory{}, time.Time{}
			}
			hadID, was := actuator.ProviderID(l.machine) != "", phaseOf(l.machine)
			a := answer{call: createCall}
			if hadInstance(l.machine) {
				a.call = getCall
			}
			switch rapid.SampledFrom([]string{"instance", "instance", "failure", "Place fails", "Update fails"}).Draw(t, "outcome") {
			case "instance":
				a.instance = instances.Draw(t, "instance")
			case "Place fails":
				a.call, a.failure = placeCall, failures.Draw(t, "failure")
			case "Update fails":
				if a.failure = failures.Draw(t, "failure"); a.call == getCall {
					a.instance = &actuatorv1.Instance{State: provisioned, ProviderId: "id"}
				}
			default:
				a.failure = failures.Draw(t, "failure")
			}
			var node *corev1.Node
			if rapid.IntRange(0, 3).Draw(t, "node") == 3 {
				node = &corev1.Node{}
			}
			f := l.pass(a, node)

			saidProvisioned = saidProvisioned || a.is(provisioned)
			if a.call != getCall || !a.is(absent) {
				absentSince = time.Time{}
			} else if absentSince.IsZero() {
				absentSince = l.now
			}
			mustFail := !hadID && a.failedWith(invalidConfig) || !absentSince.IsZero() && l.now.Sub(absentSince) >= 2*time.Second
			s, phase := l.machine.Status, phaseOf(l.machine)
			switch {
			case (phase == machinev1.PhaseFailed) != mustFail:
				t.Fatalf("the phase is %s, but whether it must fail is %t", phase, mustFail)
			case mustFail != (s.ErrorReason != nil && s.ErrorMessage != nil):
				t.Fatalf("the error fields do not go with phase %s", phase)
			case !saidProvisioned && (phase == machinev1.PhaseProvisioned || phase == machinev1.PhaseRunning):
				t.Fatalf("%s, which the actuator never said", phase)
			case !saidProvisioned && (len(s.Addresses) > 0 || !hadID && l.machine.Spec.ProviderID != nil):
				t.Fatal("it has an identity too early")
			case a.is(provisioned) && (phase == machinev1.PhaseProvisioning || !condition.IsTrue(s.Conditions, v1alpha1.ConditionInstanceProvisioned)):
				t.Fatal("the actuator said provisioned, and was not believed")
			case phase == machinev1.PhaseRunning && s.NodeRef == nil:
				t.Fatal("Running with no Node")
			case a.instance == nil && node == nil && !mustFail && was != "" && phase != was:
				t.Fatalf("an error moved it from %s to %s", was, phase)
			}

			// The same facts an hour later, and no facts at all, change nothing.
			f.now = f.now.Add(time.Hour)
			for _, f := range []facts{f, {now: f.now}} {
				if again := deriveStatus(l.machine, f); !equality.Semantic.DeepEqual(s, again) {
					t.Fatalf("a second pass would write:\n%+v\n%+v", s, again)
				}
			}
			if mustFail {
				return
			}
		}
	})
}

func TestStageShowsAtOnceAndPercentageNowAndThen(t *testing.T) {
	l := newLife()
	for _, step := range []struct {
		after   time.Duration
		stage   string
		percent uint32
		want    string
	}{
		{0, "Cloning", 0, "Cloning (1/2) 0%: m"},
		{4 * time.Second, "Cloning", 40, "Cloning (1/2) 0%: m"},
		{time.Second, "Cloning", 50, "Cloning (1/2) 50%: m"},
		{time.Second, "Booting", 1, "Booting (1/2) 1%: m"},
	} {
		l.now = l.now.Add(step.after)
		l.pass(answer{call: createCall, instance: &actuatorv1.Instance{
			State: provisioning, Progress: &actuatorv1.Progress{Stage: step.stage, Message: "m", Step: 1, Steps: 2, Percent: &step.percent},
		}}, nil)
		if got := *l.machine.Status.LastOperation.Description; got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}

func TestBackoffStaysWithinItsLimit(t *testing.T) {
	for _, code := range []actuatorv1.ErrorCode{transient, unauthorized} {
		a := answer{failure: &actuator.Failure{Code: code}}
		for failures := 1; failures < 200; failures++ {
			if d := a.nextIn(failures); d < 100*time.Millisecond || d > 10*time.Second || failures > 10 && d < 5*time.Second {
				t.Fatalf("%s, failure %d: %s", code, failures, d)
			}
		}
	}
}
