package pool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

// finding is a condition's reason and message. With no reason, nothing is wrong.
type finding struct{ reason, message string }

// facts are all that a pool's status follows from.
type facts struct {
	pool         *mcfgv1.MachineConfigPool
	members      []member
	contested    []string
	rendering    finding
	targetExists bool
}

func (f facts) target() string { return f.pool.Spec.Configuration.Name }

func (p *pass) writeStatus(ctx context.Context) error {
	status := p.status(metav1.Now().Rfc3339Copy())
	if equality.Semantic.DeepEqual(status, p.pool.Status) {
		return nil
	}
	p.pool.Status = status
	return p.client.Status().Update(ctx, p.pool)
}

func (f facts) status(now metav1.Time) mcfgv1.MachineConfigPoolStatus {
	s := *f.pool.Status.DeepCopy()
	tally := func(is func(member) bool) int32 { return int32(count(f.members, is)) }
	s.ObservedGeneration = f.pool.Generation
	s.MachineCount = int32(len(f.members))
	s.UpdatedMachineCount = tally(func(m member) bool { return m.has(f.target()) })
	s.ReadyMachineCount = tally(func(m member) bool { return m.has(f.target()) && m.healthy() })
	s.DegradedMachineCount = tally(member.degraded)
	s.UnavailableMachineCount = tally(func(m member) bool { return !m.healthy() || !m.settled() && (!m.degraded() || !m.underWay()) })

	// Health is no part of it: a cordon or a dead kubelet is not an update.
	updated := s.UpdatedMachineCount == s.MachineCount
	if updated && (s.MachineCount == 0 || tally(member.up) > 0) { // New machines boot from it.
		s.Configuration = f.pool.Spec.Configuration
	}
	progress, failures, assignment := f.progress(s), f.failures(), f.assignment()
	either := finding{cmp.Or(f.rendering.reason, failures.reason), failures.message}
	if f.rendering.reason != "" {
		either.message = strings.TrimSuffix(f.rendering.message+"; "+failures.message, "; ")
	}

	set := func(t mcfgv1.MachineConfigPoolConditionType, holds bool, why finding) {
		c := mcfgv1.MachineConfigPoolCondition{Type: t, Status: corev1.ConditionFalse, LastTransitionTime: now,
			Reason: cmp.Or(why.reason, v1alpha1.ReasonAsExpected), Message: condition.Clip(why.message, 4096)}
		if holds {
			c.Status = corev1.ConditionTrue
		}
		i := slices.IndexFunc(s.Conditions, func(old mcfgv1.MachineConfigPoolCondition) bool { return old.Type == t })
		if i < 0 {
			s.Conditions = append(s.Conditions, c)
			return
		}
		if s.Conditions[i].Status == c.Status {
			c.LastTransitionTime = s.Conditions[i].LastTransitionTime
		}
		s.Conditions[i] = c
	}
	set(mcfgv1.MachineConfigPoolUpdated, updated, progress)
	set(mcfgv1.MachineConfigPoolUpdating, !updated && !f.pool.Spec.Paused && f.targetExists, progress)
	set(mcfgv1.MachineConfigPoolRenderDegraded, f.rendering.reason != "", f.rendering)
	set(mcfgv1.MachineConfigPoolNodeDegraded, failures.reason != "", cmp.Or(failures, f.warnings()))
	set(mcfgv1.MachineConfigPoolDegraded, either.reason != "", either)
	set(v1alpha1.ConditionNodesAssigned, assignment.reason == "", assignment)
	return s
}

// progress says how far the rollout has come, and what it waits for.
func (f facts) progress(s mcfgv1.MachineConfigPoolStatus) finding {
	done := fmt.Sprintf("%d of %d nodes have %s", s.UpdatedMachineCount, s.MachineCount, f.target())
	working := f.describe(func(m member) bool { return !m.settled() && !m.degraded() })
	_, invalid := maxUnavailable(f.pool.Spec.MaxUnavailable, 0)
	switch {
	case s.MachineCount == 0:
		return finding{message: "the pool has no nodes"}
	case s.UpdatedMachineCount == s.MachineCount:
		return finding{message: done}
	case !f.targetExists:
		return finding{v1alpha1.ReasonNoTarget, "there is no rendered config to roll out"}
	case f.pool.Spec.Paused:
		return finding{v1alpha1.ReasonPaused, done + "; the pool is paused"}
	case working != "":
		return finding{v1alpha1.ReasonInProgress, done + "; updating " + working}
	case invalid != nil:
		return finding{v1alpha1.ReasonInvalidSpec, done + "; " + invalid.Error()}
	case s.DegradedMachineCount > 0:
		return finding{v1alpha1.ReasonNodeFailed, done + "; halted by " + f.describe(member.degraded)}
	}
	return finding{v1alpha1.ReasonNodesUnavailable, done + "; waiting for " + f.describe(member.holdsSlot)}
}

func (f facts) describe(is func(member) bool) string {
	var parts []string
	for _, m := range f.members {
		if is(m) {
			parts = append(parts, fmt.Sprintf("%s (%s)", m.Name, m.activity()))
		}
	}
	return condition.Some(parts)
}

func (m member) activity() string {
	switch {
	case m.degraded():
		return m.state()
	case m.Annotations[v1alpha1.DrainProgressAnnotation] != "":
		return "draining: " + m.Annotations[v1alpha1.DrainProgressAnnotation]
	case m.Annotations[v1alpha1.PostConfigActionAnnotation] == v1alpha1.ActionRebooting:
		return "rebooting"
	case !m.up():
		return "not ready"
	case m.settled():
		return "cordoned"
	case m.silent():
		return "no agent has reported"
	}
	return "applying"
}

func (f facts) failures() finding {
	var parts []string
	for _, m := range f.members {
		if m.degraded() {
			parts = append(parts, fmt.Sprintf("node %s: %s", m.Name, condition.Clip(m.Annotations[v1alpha1.ConfigReasonAnnotation], 600)))
		}
	}
	if len(parts) == 0 {
		return finding{}
	}
	return finding{v1alpha1.ReasonNodeFailed, condition.Some(parts)}
}

// warnings are what agents left undone without failing. The Nodes of a pool mostly say the same.
func (f facts) warnings() finding {
	nodes := map[string][]string{}
	for _, m := range f.members {
		if text := m.Annotations[v1alpha1.ConfigWarningAnnotation]; text != "" {
			nodes[text] = append(nodes[text], m.Name)
		}
	}
	if len(nodes) == 0 {
		return finding{}
	}
	var parts []string
	for text, names := range nodes {
		parts = append(parts, fmt.Sprintf("warning from %s: %s", condition.Some(names), condition.Clip(text, 600)))
	}
	return finding{message: condition.Some(parts)}
}

// Check finds what keeps a pool from telling which Nodes are its own, or how many may go at once.
func Check(pool *mcfgv1.MachineConfigPool) error {
	if _, err := selectorOf(pool.Spec.NodeSelector); err != nil {
		return fmt.Errorf("spec.nodeSelector is not valid: %w", err)
	}
	_, err := maxUnavailable(pool.Spec.MaxUnavailable, 0)
	return err
}

func (f facts) assignment() finding {
	if err := Check(f.pool); err != nil {
		return finding{v1alpha1.ReasonInvalidSpec, err.Error()}
	}
	if len(f.contested) > 0 {
		return finding{v1alpha1.ReasonAmbiguousPool, "these nodes match several custom pools, and so are in none: " + condition.Some(f.contested)}
	}
	return finding{}
}
