package machine

import (
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestInvalidConfigFailsOnlyOnceALostCreateHasSettled(t *testing.T) {
	const settleTime = time.Minute
	var (
		refused = &actuator.Failure{Code: invalidConfig, Reason: v1alpha1.ReasonInvalidConfiguration, Message: "no such image"}
		lost    = answer{call: createCall, failure: actuator.Blocker(v1alpha1.ReasonActuatorUnavailable, "the call timed out")}
		full    = answer{call: createCall, failure: &actuator.Failure{Code: noCapacity}}
		invalid = answer{call: createCall, failure: refused}
		nowhere = answer{call: placeCall, failure: refused}
		booted  = answer{call: createCall, instance: &actuatorv1.Instance{State: provisioned, ProviderId: "id"}}
	)
	type step struct {
		after  time.Duration
		answer answer
		phase  string
	}
	const waits, fails = machinev1.PhaseProvisioning, machinev1.PhaseFailed
	for name, c := range map[string]struct {
		restarted bool
		steps     []step
	}{
		"nothing was lost":           {false, []step{{0, invalid, fails}}},
		"nothing was ever placed":    {false, []step{{0, nowhere, fails}}},
		"the cloud had said no":      {false, []step{{0, full, waits}, {time.Second, invalid, fails}}},
		"the instance shows up":      {false, []step{{0, lost, waits}, {time.Second, invalid, waits}, {time.Second, booted, machinev1.PhaseProvisioned}}},
		"it never does":              {false, []step{{0, lost, waits}, {settleTime - time.Second, invalid, waits}, {time.Second, invalid, fails}}},
		"a second reply is lost":     {false, []step{{0, lost, waits}, {settleTime / 2, lost, waits}, {settleTime / 2, invalid, waits}}},
		"Place refuses":              {false, []step{{0, lost, waits}, {time.Second, nowhere, waits}, {settleTime, nowhere, fails}}},
		"the last controller's call": {true, []step{{time.Second, invalid, waits}, {settleTime, invalid, fails}}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLife()
			if l.settleTime = settleTime; c.restarted {
				l.machine.Finalizers = []string{machinev1.MachineFinalizer}
				l.memory = new(memories).of(l.machine, l.now)
			}
			for i, s := range c.steps {
				l.now = l.now.Add(s.after)
				f := l.pass(s.answer, nil)
				if got := phaseOf(l.machine); got != s.phase {
					t.Fatalf("step %d: the phase is %s, not %s", i, got, s.phase)
				}
				if s.phase != waits || s.answer.failure != refused {
					continue
				}
				blocker := condition.Get(l.machine.Status.Conditions, v1alpha1.ConditionInstanceReconciled)
				if blocker.Reason != refused.Reason || !strings.HasPrefix(blocker.Message, refused.Message) || !strings.Contains(blocker.Message, "earlier create") {
					t.Errorf("step %d: the blocker is %+v", i, blocker)
				}
				// Time alone does not do it: only a call that was made afterwards.
				if f.now = f.now.Add(time.Hour); derivePhase(l.machine, f) != waits {
					t.Errorf("step %d: it fails on an answer from before the settle time", i)
				}
			}
		})
	}
}
