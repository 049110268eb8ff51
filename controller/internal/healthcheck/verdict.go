package healthcheck

import (
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

const (
	defaultStartupTimeout = 10 * time.Minute
	defaultUpdateGrace    = 15 * time.Minute
)

// target is a Machine that a check selects. It may be the cache's own copy: do not change it.
type target struct {
	*machinev1.Machine
	// node is nil if the Machine has none.
	node *corev1.Node
	// actuator is nil unless the Machine is placed and has no Node yet.
	actuator *v1alpha1.Actuator
}

// verdict is what a check makes of a target. The zero verdict is "not healthy,
// and no rule applies": it is still starting, or waits for something.
type verdict struct {
	// sound is set if the Machine has a Node and matches no rule.
	sound bool
	// rule describes the rule that matches, and that falls due first.
	rule string
	// since is when it began to match, and is zero if it is due at once.
	since   time.Time
	timeout time.Duration
}

// due is when the rule calls for remediation.
func (v verdict) due() time.Time {
	if v.timeout == 0 {
		return time.Time{}
	}
	// A transition time has lost its fraction of a second, and we must not be early.
	return v.since.Add(v.timeout).Add(time.Second)
}

func (v verdict) isDue(now time.Time) bool { return v.rule != "" && !now.Before(v.due()) }

// describe says which rule fired, and for how long it has held.
func (v verdict) describe(now time.Time) string {
	if v.since.IsZero() {
		return v.rule
	}
	return fmt.Sprintf("%s for %s, and the limit is %s", v.rule, now.Sub(v.since).Truncate(time.Second), v.timeout)
}

func (t target) healthy(v verdict) bool { return v.sound && t.DeletionTimestamp == nil && !t.cycling() }

func (t target) cycling() bool {
	return metav1.HasAnnotation(t.ObjectMeta, v1alpha1.ExternalRemediationAnnotation)
}

func (t target) failed() bool { return ptr.Deref(t.Status.Phase, "") == machinev1.PhaseFailed }

func (t target) provisioned() bool {
	return t.Status.NodeRef != nil || condition.IsTrue(t.Status.Conditions, v1alpha1.ConditionInstanceProvisioned)
}

// judge tries a check's rules in order. It is pure, and does not depend on the time.
func judge(spec machinev1.MachineHealthCheckSpec, updateGrace time.Duration, t target) verdict {
	switch {
	case t.failed():
		return verdict{rule: "the Machine is Failed: " + ptr.Deref(t.Status.ErrorMessage, "no reason is given")}
	case t.Status.NodeRef == nil:
		return judgeStartup(spec, t)
	case t.node == nil:
		return verdict{rule: fmt.Sprintf("Node %s no longer exists", t.Status.NodeRef.Name)}
	}
	if t.node.Annotations[v1alpha1.ConfigStateAnnotation] != v1alpha1.StateWorking {
		updateGrace = 0
	}
	first := verdict{sound: true}
	for _, rule := range spec.UnhealthyConditions {
		for _, c := range t.node.Status.Conditions {
			v := verdict{rule: fmt.Sprintf("Node condition %s has been %s", c.Type, c.Status), since: c.LastTransitionTime.Time, timeout: rule.Timeout.Duration}
			// The sum of two long durations must not wrap around.
			v.timeout = max(v.timeout, v.timeout+updateGrace)
			if c.Type == rule.Type && c.Status == rule.Status && (first.sound || v.due().Before(first.due())) {
				first = v
			}
		}
	}
	return first
}

// judgeStartup has two clocks: the actuator's until the Machine is provisioned,
// and the check's from then on.
func judgeStartup(spec machinev1.MachineHealthCheckSpec, t target) verdict {
	startup := defaultStartupTimeout
	if spec.NodeStartupTimeout != nil {
		startup = spec.NodeStartupTimeout.Duration
	}
	if startup <= 0 {
		return verdict{}
	}
	provisioned := condition.Get(t.Status.Conditions, v1alpha1.ConditionInstanceProvisioned)
	if provisioned.Status == corev1.ConditionTrue {
		return verdict{rule: "the Machine has been Provisioned with no Node", since: provisioned.LastTransitionTime.Time, timeout: startup}
	}

	// Only work under way can take too long. Behind any blocker, a replacement would wait as well.
	exists := condition.Get(t.Status.Conditions, machinev1.InstanceExistsCondition)
	if provisioned.Reason != v1alpha1.ReasonInProgress || exists.Status != corev1.ConditionTrue ||
		t.actuator == nil || !meta.IsStatusConditionTrue(t.actuator.Status.Conditions, v1alpha1.ConditionReady) {
		return verdict{}
	}
	limit := t.actuator.Status.ProvisioningTimeout
	if limit == nil || limit.Duration <= 0 {
		return verdict{}
	}
	return verdict{
		rule:  fmt.Sprintf("the instance (%s) has been provisioning", provisioned.Message),
		since: exists.LastTransitionTime.Time, timeout: limit.Duration,
	}
}
