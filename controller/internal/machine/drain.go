package machine

import (
	"context"
	"fmt"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

// drain owns the Drained condition, and reports whether deletion may go on.
func (p *pass) drain(ctx context.Context) bool {
	before := condition.Get(p.machine.Status.Conditions, machinev1.MachineDrained)
	// A skipped drain is looked at again, as a Node may yet join.
	if before.Status == corev1.ConditionTrue && before.Reason != v1alpha1.ReasonDrainSkipped {
		return true
	}
	began := before.LastTransitionTime
	if before.Status != corev1.ConditionFalse || before.Reason == v1alpha1.ReasonWaitingForControlPlane {
		began = metav1.Now().Rfc3339Copy()
	}
	drained := p.drainOnce(ctx, began.Time)
	if drained.Status == corev1.ConditionFalse && drained.Reason != v1alpha1.ReasonWaitingForControlPlane {
		drained.LastTransitionTime = began
	}
	p.facts.note(drained)
	return drained.Status == corev1.ConditionTrue
}

func (p *pass) drainOnce(ctx context.Context, began time.Time) machinev1.Condition {
	over := func(reason, message string) machinev1.Condition {
		c := condition.True(machinev1.MachineDrained)
		c.Reason, c.Message = reason, message
		return c
	}
	if _, excluded := p.machine.Annotations[v1alpha1.ExcludeNodeDrainingAnnotation]; excluded || p.facts.node == nil {
		return over(v1alpha1.ReasonDrainSkipped, "Node drain skipped")
	}
	result := p.drainer.Pass(ctx, p.facts.node)
	if result.Done() {
		return over("", "Drain finished successfully")
	}
	p.comeBackIn(result.RetryAfter())

	// To give up waiting for another control-plane Node would take both down at once.
	if text, set := p.machine.Annotations[v1alpha1.DrainTimeoutAnnotation]; set && result.Reason != v1alpha1.ReasonWaitingForControlPlane {
		timeout, err := time.ParseDuration(strings.TrimSpace(text))
		if err != nil || timeout < 0 {
			return condition.Blocked(machinev1.MachineDrained, v1alpha1.ReasonInvalidAnnotation,
				fmt.Sprintf("annotation %s must be a duration such as 10m, not %.40q; meanwhile: %s", v1alpha1.DrainTimeoutAnnotation, text, result.Message))
		}
		left := timeout - time.Since(began)
		if left <= 0 {
			// The pass may end with the Machine gone, and no status left to show this.
			message := fmt.Sprintf("gave up after %s: %s", timeout, result.Message)
			p.warn(p.machine, eventDrainTimedOut, message)
			return over(v1alpha1.ReasonDrainTimedOut, message)
		}
		p.comeBackIn(left)
	}
	if result.Reason == v1alpha1.ReasonDraining {
		return condition.Pending(machinev1.MachineDrained, result.Reason, result.Message)
	}
	return condition.Blocked(machinev1.MachineDrained, result.Reason, result.Message)
}
