package scaling

import (
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// isCorrected reports whether a member failed as invalid on an earlier template.
func (m Member) isCorrected(set *machinev1.MachineSet, digest string) bool {
	return m.staying() && !m.HandedOver() && model.FailedAsInvalid(m.Machine) && model.FromOldTemplate(set, digest, m.Machine)
}

// ReviewBrake engages or lifts a set's brake, and returns what is to be stored.
func ReviewBrake(set *machinev1.MachineSet, members []Member, now time.Time) *model.Brake {
	b, digest := model.BrakeOf(set), model.TemplateDigest(set)
	if slices.ContainsFunc(members, func(m Member) bool { return m.isCorrected(set, digest) }) {
		return b // It stays until they are gone, as it may be what marks them.
	}
	current := filter(members, func(m Member) bool { return m.staying() && !model.FromOldTemplate(set, digest, m.Machine) })
	// A member that runs vouches for the template, against all that failed before it was made.
	var newest *metav1.Time
	if ran := filter(current, func(m Member) bool { return !model.NeverRan(m.Machine) }); len(ran) > 0 {
		newest = &slices.MaxFunc(ran, oldestFirst).CreationTimestamp
	}
	vouchedFor := func(since metav1.Time) bool { return newest != nil && !newest.Before(&since) }
	if b != nil && (b.Template != digest || vouchedFor(b.Since)) {
		b = nil
	}
	if b.On() {
		b.Replicas = min(b.Replicas, model.Replicas(set))
		b.Exempt(names(filter(members, func(m Member) bool { return m.reclaimed && !model.NeverRan(m.Machine) })))
		return b
	}
	for _, m := range slices.SortedFunc(slices.Values(filter(current, func(m Member) bool { return IsKeptInSight(m.Machine) })), oldestFirst) {
		if !vouchedFor(m.CreationTimestamp) && !m.hasInvalidFallback() {
			b = model.EngageBrake(b, set, m.Machine, "", now)
		}
	}
	return b
}

// IsKeptInSight reports whether a member engages the brake, and stays until its replacement is due, so that
// people and the autoscaler can see it. A Failed one that did run goes at once, as its pods wait for that.
func IsKeptInSight(m *machinev1.Machine) bool {
	return model.Phase(m) == machinev1.PhaseFailed && model.NeverRan(m) && !model.IsReclaimed(m)
}

// ReplacementDue is when a set would replace a Failed member, or zero if its brake is off.
func ReplacementDue(set *machinev1.MachineSet, members []Member, now time.Time) time.Time {
	b := ReviewBrake(set, members, now)
	switch {
	case !b.On() && slices.ContainsFunc(members, func(m Member) bool { return m.staying() && m.hasInvalidFallback() }):
		return now.Add(time.Second) // The set replaces it, and must first see which fallback to pass over.
	case !b.On() || b.Template != model.TemplateDigest(set):
		return time.Time{}
	case count(members, Member.staying) < model.Replicas(set) && !now.Before(b.Next.Time):
		return now.Add(time.Second) // This turn goes to a member that is gone already.
	}
	return b.Next.Time
}

// ReplacingFreely is the condition that shows a brake, or that there is none.
func ReplacingFreely(b *model.Brake) machinev1.Condition {
	if !b.On() {
		return condition.True(v1alpha1.ConditionReplacingFreely)
	}
	return condition.Blocked(v1alpha1.ConditionReplacingFreely, b.Reason, fmt.Sprintf(
		"Machines are replaced one at a time, the next no sooner than %s, until one runs or the template changes. The last did not run: %s",
		b.Next.UTC().Format(time.RFC3339), b.Cause))
}
