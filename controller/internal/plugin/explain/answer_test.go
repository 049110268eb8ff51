package explain

import (
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/scaling"
	"github.com/millwright-dev/millwright/controller/internal/plugin/cluster"
	"github.com/millwright-dev/millwright/controller/internal/plugin/screen"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a set of one Running Machine, under a check that gives its Node five minutes of Unknown.
type world struct {
	*cluster.Snapshot

	set     *machinev1.MachineSet
	machine *machinev1.Machine
	check   *machinev1.MachineHealthCheck
	node    *corev1.Node
}

func newWorld(edits ...func(world)) world {
	s := &cluster.Snapshot{
		Sets:   []machinev1.MachineSet{{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "set", UID: "set"}}},
		Checks: []machinev1.MachineHealthCheck{{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "check"}}},
		Nodes:  []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "n"}}},
	}
	s.Machines = append(s.Machines, *scaling.NewMachine(&s.Sets[0]))
	w := world{s, &s.Sets[0], &s.Machines[0], &s.Checks[0], &s.Nodes[0]}
	w.set.Status = machinev1.MachineSetStatus{Replicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
	w.machine.Name, w.machine.Status.Phase, w.machine.Status.NodeRef = "m", new(machinev1.PhaseRunning), &corev1.ObjectReference{Name: "n"}
	w.check.Status.ExpectedMachines = new(1)
	w.check.Spec.UnhealthyConditions = []machinev1.UnhealthyCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Timeout: metav1.Duration{Duration: 5 * time.Minute}}}
	nodeIs(corev1.ConditionTrue)(w)
	for _, edit := range edits {
		edit(w)
	}
	return w
}

func nodeIs(ready corev1.ConditionStatus) func(world) {
	return func(w world) {
		w.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(epoch)}}
	}
}

func machineHas(t machinev1.ConditionType, reason string) func(world) {
	return func(w world) {
		condition.Set(&w.machine.Status.Conditions, condition.Blocked(t, reason, "their words"), epoch)
	}
}

func setHas(t machinev1.ConditionType, reason string) func(world) {
	return func(w world) {
		condition.Set(&w.set.Status.Conditions, condition.Blocked(t, reason, "their words"), epoch)
	}
}

func checkHas(t machinev1.ConditionType, reason string) func(world) {
	return func(w world) {
		condition.Set(&w.check.Status.Conditions, condition.Blocked(t, reason, "their words"), epoch)
	}
}

func starting(w world) { w.machine.Status.NodeRef, w.set.Status.AvailableReplicas = nil, 0 }

func failedAs(reason machinev1.MachineStatusError) func(world) {
	return func(w world) {
		w.machine.Status.Phase, w.machine.Status.ErrorReason = new(machinev1.PhaseFailed), &reason
	}
}

func deleting(w world) {
	w.machine.DeletionTimestamp, w.machine.Status.Phase = &metav1.Time{Time: epoch}, new(machinev1.PhaseDeleting)
}

var invalid = failedAs(machinev1.InvalidConfigurationMachineError)

func braked(w world) { model.EngageBrake(nil, w.set, w.machine, "", epoch).Store(w.set) }

func ofMachine(w world) client.Object { return &w.Machines[0] }

func ofSet(w world) client.Object { return w.set }

func ofCheck(w world) client.Object { return w.check }

type whyCase struct {
	world world
	of    func(world) client.Object
	state State
	// want are parts of the text.
	want []string
}

func testWhy(t *testing.T, cases map[string]whyCase) {
	t.Helper()
	for name, tc := range cases {
		a := New(tc.world.Snapshot, epoch).Why(tc.of(tc.world))
		text := strings.Join(a.Lines(screen.New(&strings.Builder{}), epoch), "\n")
		for _, part := range tc.want {
			if a.State != tc.state || !strings.Contains(text, part) {
				t.Errorf("%s: it is %s, and should be %s and say %q:\n%s", name, a.State, tc.state, part, text)
			}
		}
	}
}

func TestWhy(t *testing.T) {
	down := nodeIs(corev1.ConditionUnknown)
	testWhy(t, map[string]whyCase{
		"all is well":    {newWorld(), ofSet, Ready, []string{"1/1 ready, and waiting on nothing"}},
		"a Node is down": {newWorld(down), ofMachine, Warning, []string{"its Node is not Ready", "Health check check deletes it, if nothing changes: in 5m1s", "kubectl describe nodes/n"}},
		"a member is blocked": {
			newWorld(starting, machineHas(v1alpha1.ConditionInstanceReconciled, v1alpha1.ReasonUnauthorized)), ofSet, Blocked,
			[]string{"refuses the credentials", "Of     m", "their words", "at once when the Secret changes"},
		},
		"an error is unknown": {
			newWorld(starting, machineHas(v1alpha1.ConditionInstanceReconciled, v1alpha1.ReasonUnknownError)), ofMachine, Blocked,
			[]string{"may never pass", "their words", "within 30s"},
		},
		"an instance has a problem": {
			newWorld(machineHas(v1alpha1.ConditionInstanceHealthy, v1alpha1.ReasonInstanceProblem)), ofMachine, Warning,
			[]string{"something is wrong with its instance", "their words"},
		},
		"a member is invalid": {newWorld(starting, invalid, braked), ofSet, Failed, []string{"can never work", "BrakeOn", "millwright.dev/brake- -n ns"}},
		"a budget blocks a drain": {
			newWorld(deleting, machineHas(machinev1.MachineDrained, v1alpha1.ReasonEvictionRefused)), ofMachine, Blocked,
			[]string{"disruption budget", "spec.nodeName=n", "drain-timeout=0s"},
		},
		"a drain has yet to begin": {
			newWorld(deleting, func(w world) {
				condition.Set(&w.machine.Status.Conditions, condition.Pending(machinev1.MachineDrained, v1alpha1.ReasonDraining, model.DrainNotBegun+"its turn"), epoch)
			}), ofMachine, Progressing,
			[]string{"has yet to begin", "a timeout counts from then"},
		},
		"a check is over its limit": {
			newWorld(down, checkHas(machinev1.RemediationAllowedCondition, machinev1.TooManyUnhealthyReason)), ofCheck, Blocked,
			[]string{`'{"spec":{"maxUnhealthy":1}}'`, "leaves it alone while check is over its limit"},
		},
		"a set's deletion is held": {
			newWorld(setHas(v1alpha1.ConditionReconciled, v1alpha1.ReasonWaitingForControlPlane)), ofSet, Blocked, []string{"one control-plane Node", "their words"},
		},
		"a check's remediation is held": {
			newWorld(checkHas(v1alpha1.ConditionRemediatingFreely, v1alpha1.ReasonWaitingForControlPlane)), ofCheck, Blocked, []string{"one control-plane Node", "their words"},
		},
	})
}

func TestAwaited(t *testing.T) {
	edited := func(w world) { w.set.Generation++ }
	corrected := func(w world) { w.set.Spec.Template.Labels = map[string]string{"new": "template"} }
	for name, tc := range map[string]struct {
		world       world
		ready, done bool
	}{
		"all available":                    {newWorld(), true, true},
		"preflight has no say":             {newWorld(setHas(v1alpha1.ConditionTemplateValid, v1alpha1.ReasonInvalidConfiguration)), true, true},
		"nor have Machines that are kept":  {newWorld(setHas(v1alpha1.ConditionUpToDate, v1alpha1.ReasonOldMachinesKept)), true, true},
		"a roll":                           {newWorld(setHas(v1alpha1.ConditionUpToDate, v1alpha1.ReasonRollStalled)), false, false},
		"a restart that is yet to be seen": {newWorld(setSays(v1alpha1.RestartedAtAnnotation, "now")), false, false},
		"a fallback that is not valid":     {newWorld(starting, invalid, machineSays(v1alpha1.FallbackAnnotation, `{"a":1}`)), false, false},
		"the cloud has reclaimed a member": {newWorld(failedAs(v1alpha1.ReasonInstanceMissing), noticed(v1alpha1.ReasonReclaim), confirmed), false, false},
		"an old status":                    {newWorld(edited), false, false},
		"a member has failed":              {newWorld(starting, invalid), false, true},
		"though its Node is still Ready":   {newWorld(failedAs(v1alpha1.ReasonInstanceMissing)), false, true},
		"or the counts are behind":         {newWorld(invalid, corrected), false, false},
		"on a template since corrected":    {newWorld(starting, invalid, corrected), false, false},
		"only the brake remembers it":      {newWorld(starting, invalid, braked, deleting), false, true},
		"a replacement is starting":        {newWorld(starting, invalid, braked, func(w world) { w.machine.Status = machinev1.MachineStatus{} }), false, false},
	} {
		if ready, done := New(tc.world.Snapshot, epoch).Awaited(tc.world.set); ready != tc.ready || done != tc.done {
			t.Errorf("%s: ready is %t, and done %t", name, ready, done)
		}
	}
}
