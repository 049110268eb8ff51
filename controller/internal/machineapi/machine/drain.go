package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/disruption/drain"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/kube/policy"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// volumePatience is longer than the six minutes after which Kubernetes itself detaches by force.
const volumePatience = 10 * time.Minute

// drainReasons are those of a drain that is under way. Any other reason of a false Drained is a Hold's.
var drainReasons = []string{
	v1alpha1.ReasonDraining, v1alpha1.ReasonWaitingForVolumes, v1alpha1.ReasonEvictionRefused, v1alpha1.ReasonInvalidAnnotation, machinev1.MachineDrainError,
}

// drain owns the Drained condition, and reports whether the gate lets deletion go on.
func (p *pass) drain(ctx context.Context) (bool, error) {
	drained := cmp.Or(p.memory.drained, p.storedDrained())
	var hold *disruption.Hold
	var err error
	switch n := p.facts.node; {
	case n == nil && drained.Status == corev1.ConditionTrue, n != nil && p.staysDrained(drained):
		hold, err = p.gate.Admit(ctx, p.deletion())
	case n == nil || p.has(v1alpha1.ExcludeNodeDrainingAnnotation):
		drained = drainOver(v1alpha1.ReasonDrainSkipped, "Node drain skipped")
		hold, err = p.gate.Admit(ctx, p.deletion())
	default: // Also for a Node that has joined late, or has been uncordoned since its drain.
		var result drain.Result
		p.memory.drainEnded = false
		if result, hold, err = p.gate.Drain(ctx, p.deletion()); hold == nil && err == nil {
			drained = p.drainProgress(drained, result)
			p.memory.drainEnded = drained.Status == corev1.ConditionTrue
			// In a burst, to say that nothing has happened yet would only lengthen the wait.
			if result == drain.AwaitsTurn && model.Phase(p.machine) != machinev1.PhaseDeleting && p.storedDrained().Type == "" {
				p.memory.progressSince = p.machine.DeletionTimestamp.Time
				p.skipStatus = drained.Status == corev1.ConditionFalse && !hasBegun(drained) && p.facts.now.Sub(p.memory.progressSince) < maxProgressWait
			}
		}
	}
	if err != nil {
		return false, err
	} else if hold != nil {
		drained = p.heldBy(machinev1.MachineDrained, hold)
	}
	p.memory.drained = drained
	p.facts.note(drained)
	return drained.Status == corev1.ConditionTrue, nil
}

func (p *pass) storedDrained() machinev1.Condition {
	return condition.Get(p.machine.Status.Conditions, machinev1.MachineDrained)
}

// staysDrained reports whether a finished drain need not be repeated. Pods may have come while nobody
// looked, whatever the status says, so only this process's own drain counts, or the user's timeout.
func (p *pass) staysDrained(c machinev1.Condition) bool {
	if !node.Cordoned(p.facts.node) || !isDrained(c) {
		return false
	}
	podsGivenUp := c.Reason == v1alpha1.ReasonDrainTimedOut && p.has(v1alpha1.DrainTimeoutAnnotation)
	return p.memory.drainEnded || podsGivenUp
}

func hasBegun(c machinev1.Condition) bool {
	return c.Status == corev1.ConditionFalse && slices.Contains(drainReasons, c.Reason) && !strings.HasPrefix(c.Message, model.DrainNotBegun)
}

func isDrained(c machinev1.Condition) bool {
	return c.Status == corev1.ConditionTrue && c.Reason != v1alpha1.ReasonDrainSkipped
}

func drainOver(reason, message string) machinev1.Condition {
	return machinev1.Condition{Type: machinev1.MachineDrained, Status: corev1.ConditionTrue, Reason: reason, Message: message}
}

// drainOutcome asks for another pass unless the drain is done. It keeps when the drain began as the
// condition's transition time. A wait for a Hold, or for the first list of pods, does not count.
func (p *pass) drainOutcome(before machinev1.Condition, result drain.Result) machinev1.Condition {
	if result.Done() {
		return drainOver("", "Drain finished successfully")
	}
	p.again.In(result.RetryAfter())
	c := condition.Blocked(machinev1.MachineDrained, result.Reason, result.Message)
	if result.InProgress() {
		c.Severity = machinev1.ConditionSeverityInfo
	}
	c.LastTransitionTime = metav1.NewTime(p.clock.Now()).Rfc3339Copy()
	if hasBegun(before) {
		c.LastTransitionTime = before.LastTransitionTime
	} else if result == drain.AwaitsTurn {
		c.Message = model.DrainNotBegun + c.Message
	}
	return c
}

// drainProgress is drainOutcome with the limits on how long a deletion waits.
func (p *pass) drainProgress(before machinev1.Condition, result drain.Result) machinev1.Condition {
	// A slow or failing API server must not begin the wait for volumes anew.
	foundPods := result.Reason != v1alpha1.ReasonWaitingForVolumes && result != drain.AwaitsTurn && result.Reason != machinev1.MachineDrainError
	if foundPods || !hasBegun(before) {
		p.memory.volumesSince = time.Time{}
	}
	c := p.drainOutcome(before, result)
	timeout, limited, err := policy.DrainTimeout(p.machine)
	if givenUp := limited && err == nil && timeout == 0; result.Done() || !hasBegun(c) && !givenUp {
		return c
	}

	since := c.LastTransitionTime.Time
	if result.Reason == v1alpha1.ReasonWaitingForVolumes && !limited {
		p.memory.volumesSince = cmp.Or(p.memory.volumesSince, p.facts.now)
		limited, timeout, since = true, volumePatience, p.memory.volumesSince
	}
	switch left := timeout - p.clock.Since(since); {
	case !limited:
	case err != nil:
		c.Severity, c.Reason = machinev1.ConditionSeverityWarning, v1alpha1.ReasonInvalidAnnotation
		c.Message = fmt.Sprintf("%v; meanwhile: %s", err, result.Message)
	case left > 0:
		p.again.In(left)
	default:
		c = drainOver(v1alpha1.ReasonDrainTimedOut, fmt.Sprintf("gave up after %s: %s", timeout, result.Message))
		// The pass may end with the Machine gone, and no status left to show this.
		p.warn(eventDrainTimedOut, c.Message)
	}
	return c
}

func (p *pass) heldBy(t machinev1.ConditionType, hold *disruption.Hold) machinev1.Condition {
	p.again.In(max(hold.Until.Sub(p.facts.now), time.Second))
	return blocked(t, hold.Reason, hold.Message)
}
