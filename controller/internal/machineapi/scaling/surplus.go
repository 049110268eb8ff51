package scaling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// nodeMayShowWithin is how long a Machine that came with an instance gets to find its Node.
const nodeMayShowWithin = time.Minute

// isUnidentified reports whether a member could yet turn out to be a copy, or an original with a Node at work.
func (m Member) isUnidentified(now time.Time) bool {
	switch {
	case model.ProviderID(m.Machine) == "", m.failed(), m.isCopy(), m.marked(), m.HandedOver(), !m.staying():
		return false
	case m.cameWithInstance():
		// Its actuator may have answered long after it was made, and a restored answer is from before.
		answered := condition.Get(m.Status.Conditions, v1alpha1.ConditionInstanceOwned).LastTransitionTime
		return m.Node == nil && min(now.Sub(answered.Time), now.Sub(m.CreationTimestamp.Time)) < nodeMayShowWithin
	}
	// A status that is older than its Machine was restored along with it.
	if condition.IsTrue(m.Status.Conditions, v1alpha1.ConditionInstanceReconciled) && !m.Status.LastUpdated.Before(&m.CreationTimestamp) {
		return false
	}
	_, confirmed := model.OwnershipOf(m.Machine)
	return !confirmed
}

func (m Member) isCopy() bool { return model.IsCopy(m.Machine) }

func (m Member) cameWithInstance() bool {
	owned := condition.Get(m.Status.Conditions, v1alpha1.ConditionInstanceOwned)
	return owned.Status == corev1.ConditionFalse || owned.Reason == v1alpha1.ReasonAdopted
}

// Arrivals is condition WithinReplicas, if a set has too many members because some have arrived, from
// a backup say, and not because replicas fell. The condition is also what remembers that.
func (p *Planner) Arrivals(members []Member) (_ machinev1.Condition, surplus bool) {
	has, wants := count(members, Member.staying), p.replicas
	grew := has > int(p.set.Status.Replicas) || condition.Get(p.set.Status.Conditions, v1alpha1.ConditionWithinReplicas).Type != ""
	if has <= wants || !grew || has <= wants+max(p.surge, 1) && slices.ContainsFunc(p.judge(members), Member.isDue) {
		return machinev1.Condition{}, false
	}
	return condition.Pending(v1alpha1.ConditionWithinReplicas, v1alpha1.ReasonMembersArrived, fmt.Sprintf(
		"there are %d Machines for %d replicas, as some have joined or come back that the set did not count on; those with no Node or the youngest Nodes go", has, wants)), true
}

// leastProvenFirst takes the place of a set's policy after an arrival. A restored
// Machine is young, so it is the age of its Node that tells.
func leastProvenFirst(a, b Member) int {
	if a.Node == nil || b.Node == nil {
		return cmp.Or(trueFirst(a.Node == nil, b.Node == nil), trueFirst(!a.cameWithInstance(), !b.cameWithInstance()), oldestFirst(a, b))
	}
	return cmp.Or(b.Node.CreationTimestamp.Compare(a.Node.CreationTimestamp.Time), oldestFirst(a, b))
}
