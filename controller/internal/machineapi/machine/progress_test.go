package machine

import (
	"fmt"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption/drain"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestWhatIsOnlyProgress(t *testing.T) {
	status := func(phase string, conditions ...machinev1.Condition) machinev1.MachineStatus {
		return machinev1.MachineStatus{Phase: &phase, Conditions: conditions}
	}
	const provisioning, deleting = machinev1.PhaseProvisioning, machinev1.PhaseDeleting
	queued := condition.Pending(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonQueued, "queued")
	cloning := condition.Pending(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonInProgress, "cloning")
	full := condition.Blocked(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonInsufficientCapacity, "no room")
	exists := condition.True(machinev1.InstanceExistsCondition)
	draining := condition.Pending(machinev1.MachineDrained, v1alpha1.ReasonDraining, "pods")
	noted := status(provisioning, cloning)
	noted.ProviderStatus = &runtime.RawExtension{Raw: []byte(`{"task":1}`)}

	for name, c := range map[string]struct {
		before, after machinev1.MachineStatus
		want          bool
	}{
		"the first status":          {machinev1.MachineStatus{}, status(provisioning, queued), true},
		"a new stage":               {status(provisioning, queued), status(provisioning, cloning, exists), true},
		"a drain begins":            {status(machinev1.PhaseRunning, exists), status(deleting, exists, draining), true},
		"a blocker":                 {status(provisioning, queued), status(provisioning, full), false},
		"the end of a blocker":      {status(provisioning, full), status(provisioning, cloning), false},
		"the actuator's own record": {status(provisioning, cloning), noted, false},
		"whose it is":               {status(provisioning), status(provisioning, condition.True(v1alpha1.ConditionInstanceOwned)), false},
		"a pause":                   {status(provisioning), status(provisioning, condition.Pending(v1alpha1.ConditionActive, v1alpha1.ReasonPaused, "")), false},
		"a hook":                    {status(deleting), status(deleting, condition.Blocked(machinev1.MachineDrainable, machinev1.MachineHookPresent, "")), false},
		"a step back":               {status(deleting, condition.True(machinev1.MachineDrained)), status(deleting, draining), false},
		"a drain that was given up": {status(deleting, draining), status(deleting, drainOver(v1alpha1.ReasonDrainTimedOut, "")), false},
		"provisioned":               {status(provisioning), status(machinev1.PhaseProvisioned), false},
		"failed":                    {status(provisioning), status(machinev1.PhaseFailed), false},
	} {
		if got := isOnlyProgress(c.before, c.after); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// useUpTurns leaves the Machines of the rig's namespace the longest wait for their progress.
func (r *rig) useUpTurns() {
	for range progressBurst + progressRate*int(maxProgressWait.Seconds()) {
		p := &pass{reconciler: r.reconciler, machine: &machinev1.Machine{}, memory: &memory{}, facts: facts{now: time.Now()}}
		p.machine.Namespace = "ns"
		p.progressWait()
	}
}

func (r *rig) beingCloned(name string, edits ...func(*machinev1.Machine)) *machinev1.Machine {
	m := r.machine(name, edits...)
	r.cloud(func() {
		r.instances[name] = &actuatorv1.Instance{State: instance.Provisioning, Owner: &actuatorv1.Owner{Installation: "ours", Uid: string(m.UID)}}
	})
	return m
}

func TestABurstsProgressIsSpreadOut(t *testing.T) {
	inRig(t, func(r *rig) {
		var burst []*machinev1.Machine
		for i := range 3 * progressBurst {
			burst = append(burst, r.beingCloned(fmt.Sprint("m-", i)))
		}
		told := func() (n int) {
			for _, m := range burst {
				if model.Phase(r.get(m)) == machinev1.PhaseProvisioning {
					n++
				}
			}
			return n
		}
		r.run(1500 * time.Millisecond)
		r.expect(told() >= progressBurst && told() < len(burst), "%d show their progress at first", told())
		r.run(5 * time.Second)
		r.expect(told() == len(burst), "%d show it in the end", told())
	})
}

func TestOnlyProgressWaitsForItsTurn(t *testing.T) {
	inRig(t, func(r *rig) {
		r.useUpTurns()
		slow, quick := r.beingCloned("slow"), r.machine("quick")
		elsewhere := r.beingCloned("elsewhere", func(m *machinev1.Machine) { m.Namespace = "other" })
		r.settle()
		r.expectPhase(slow, "")
		r.expect(!r.reconciler.observedSinceStart(slow), "a health check may judge a status that is yet to be stored")
		r.expectPhase(quick, machinev1.PhaseProvisioned)
		r.expectPhase(elsewhere, machinev1.PhaseProvisioning)
		r.run(maxProgressWait)
		r.expectPhase(slow, machinev1.PhaseProvisioning)
		r.expect(r.reconciler.observedSinceStart(slow), "a health check may not judge a status that is stored")
	})
}

func TestADeletionGoesOnWhileItsProgressWaits(t *testing.T) {
	inRig(t, func(r *rig) {
		m, _ := r.running()
		r.useUpTurns()
		writes := r.statusWrites
		r.draining = drain.Result{Reason: v1alpha1.ReasonDraining}
		r.must(r.api.Delete(r.Context(), m))
		r.settle()
		r.expectChanges("Drain m")
		r.draining = drain.Result{}
		r.settle()
		r.expectChanges("Drain m, Delete m, DeleteNode m")
		r.expect(r.statusWrites == writes, "there were %d writes of the status", r.statusWrites-writes)
	})
}
