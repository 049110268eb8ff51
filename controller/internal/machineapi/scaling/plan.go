package scaling

import (
	"cmp"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// Step is what a set does next.
type Step struct {
	// Surge is how many of the Machines to create are above the set's replicas.
	Create, Surge int
	Delete        []Deletion
	// Unidentified names the members that further deletions wait for.
	Unidentified []string
	// LeavingFull names the members that further Machines wait for.
	LeavingFull []string
}

// Deletion is a member that is to go.
type Deletion struct {
	Member
	Cause Cause
}

// Why words a Deletion for the history.
func (d Deletion) Why() string {
	switch d.Cause {
	case Noticed:
		notice, _ := model.NoticeOf(d.Machine)
		return notice.String()
	case NoCapacity, InvalidFallback:
		return d.Cause.Why() + ": " + condition.Get(d.Status.Conditions, v1alpha1.ConditionInstanceProvisioned).Message
	}
	return d.Cause.Why()
}

// Held is nil unless the member is one that the set must not delete, and no other can go in its place.
func (d Deletion) Held() *Hold {
	if d.HandedOver() {
		return &Hold{Reason: v1alpha1.ReasonHandedOver, Message: "it is Cluster API's to delete"}
	}
	return d.paused
}

// Plan decides what to create and delete.
func (p *Planner) Plan(members []Member) Step {
	if p.Paused() {
		return Step{}
	}
	byPolicy := policyOrder(p.set)
	if _, surplus := p.Arrivals(members); surplus {
		byPolicy = leastProvenFirst
	}
	// A copy that cannot be deleted must still not count.
	members = filter(p.judge(members), func(m Member) bool { return !m.isCopy() || m.paused == nil })
	if count(members, Member.staying) > p.replicas || slices.ContainsFunc(members, Member.mustGo) { // Most passes choose no one.
		slices.SortFunc(members, deleteOrder(byPolicy))
	}
	step := p.resize(members)
	// Only those go that would go whatever the unidentified turn out to be.
	if unidentified := filter(members, func(m Member) bool { return m.unidentified }); len(unidentified) > 0 && len(step.Delete) > 0 && p.replicas > 0 {
		step.Delete = p.resize(filter(members, func(m Member) bool { return !m.unidentified })).Delete
		step.Unidentified = names(unidentified)
	}
	if !slices.ContainsFunc(step.Delete, func(d Deletion) bool { return d.stuck != "" }) {
		for _, m := range filter(members, func(m Member) bool { return m.stuck != "" && m.paused == nil }) {
			step.Delete = append(step.Delete, Deletion{m, m.stuck})
		}
	}
	if leaving := p.leavingFull(members); len(leaving) > 0 && step.Create > 0 {
		step.Create, step.Surge, step.LeavingFull = max(step.Create-len(leaving), 0), max(step.Surge-len(leaving), 0), names(leaving)
	}
	return step
}

func (m Member) mustGo() bool { return m.isDue() || m.stuck != "" || m.isCopy() }

// resize takes judged members, in their deleteOrder if any is to go.
func (p *Planner) resize(members []Member) Step {
	staying := filter(members, Member.staying)
	surplus := len(staying) - p.replicas
	// A copy will never serve, so it goes before anything can count it.
	if copies := filter(staying, func(m Member) bool { return m.isCopy() && !m.HandedOver() }); len(copies) > 0 {
		return Step{Delete: deletions(copies, Copied)}
	}
	if slices.ContainsFunc(members, Member.isDue) {
		return p.replace(members)
	}
	return Step{Create: max(-surplus, 0), Delete: deletions(staying[:max(surplus, 0)], ScaleDown)}
}

func names(members []Member) (names []string) {
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}

func deletions(members []Member, cause Cause) (all []Deletion) {
	for _, m := range members {
		all = append(all, Deletion{m, cause})
	}
	return all
}

// deleteOrder sorts the members that a scale-down should take first to the front.
func deleteOrder(byPolicy func(a, b Member) int) func(a, b Member) int {
	// Names end in random letters, which makes the last step random and yet repeatable.
	return func(a, b Member) int {
		return cmp.Or(trueFirst(!a.HandedOver(), !b.HandedOver()), trueFirst(a.isChosen(), b.isChosen()), trueFirst(a.marked(), b.marked()),
			trueFirst(a.paused == nil, b.paused == nil), trueFirst(a.failed(), b.failed()), trueFirst(!a.doNotDisrupt, !b.doNotDisrupt), byPolicy(a, b), cmp.Compare(a.Name, b.Name))
	}
}

// policyOrder puts Nodes that are down, and a surge that has lost its purpose, before the policy's
// choice. To ask for the oldest or the newest is also to say what becomes of a Machine that is still starting.
func policyOrder(set *machinev1.MachineSet) func(a, b Member) int {
	down := func(m Member) bool { return m.Status.NodeRef != nil && !m.ready() }
	return func(a, b Member) int {
		switch downFirst := trueFirst(down(a), down(b)); machinev1.MachineSetDeletePolicy(set.Spec.DeletePolicy) {
		case machinev1.OldestMachineSetDeletePolicy:
			return cmp.Or(downFirst, surgeFirst(a, b), oldestFirst(a, b))
		case machinev1.NewestMachineSetDeletePolicy:
			return cmp.Or(downFirst, surgeFirst(a, b), oldestFirst(b, a))
		default:
			return cmp.Or(downFirst, trueFirst(a.Status.NodeRef == nil, b.Status.NodeRef == nil), surgeFirst(a, b))
		}
	}
}

func oldestFirst(a, b Member) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
