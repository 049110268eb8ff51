package roll

import (
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

// Member is one of a set's Machines, which may be on its way out.
type Member struct {
	*machinev1.Machine

	Available bool
	// Marked is set if it has been annotated to go first.
	Marked bool
}

// Step is what a set does next.
type Step struct {
	Create int
	Delete []*machinev1.Machine
}

// census sorts members by what a roll makes of them.
type census struct {
	old, current []Member
	// leaving are old Machines that are being deleted. They hold their part of the surge.
	leaving int
}

func (r *Roll) census(members []Member) (c census) {
	for _, m := range members {
		switch old := r.isOld(m.Machine); {
		case m.DeletionTimestamp != nil && old:
			c.leaving++
		case m.DeletionTimestamp != nil:
		case old:
			c.old = append(c.old, m)
		default:
			c.current = append(c.current, m)
		}
	}
	return c
}

func available(members []Member) (n int) {
	for _, m := range members {
		if m.Available {
			n++
		}
	}
	return n
}

func names(members []Member) (names []string) {
	for _, m := range members {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return names
}

// Plan takes members in the order in which a scale-down would. It is false unless
// a roll is under way, and then the set scales as any other.
func (r *Roll) Plan(members []Member) (step Step, rolling bool) {
	if r == nil {
		return step, false
	}
	c := r.census(members)
	if len(c.old)+c.leaving == 0 {
		return step, false
	}
	// Until a new Machine has shown that the template works, there is no budget to
	// spend, and old Machines go only as far as replicas has been lowered.
	proven := available(c.current) > 0 && !r.frozen
	floor, surge := r.replicas, max(r.surge, 1)
	if proven {
		floor, surge = max(r.replicas-r.unavailable, 0), r.surge
	} else if r.frozen {
		surge = 0
	}

	old, current, up := len(c.old), len(c.current), available(c.old)+available(c.current)
	starting := current - available(c.current)
	for _, m := range c.inTurn() {
		isOld := r.isOld(m.Machine)
		// An old Machine that is down still counts here: it may come back.
		spare := old+current-starting > floor
		var goes bool
		switch {
		case m.Marked && old+current > r.replicas && (spare || !m.Available):
			goes = true // But a mark never starts a scale-down.
		case m.Available:
			goes = up > floor && (isOld || current > r.replicas)
		case isOld:
			goes = spare || proven && m.Status.NodeRef == nil
		default:
			goes = current > r.replicas || old+current > r.replicas+surge
		}
		if !goes {
			continue
		}
		step.Delete = append(step.Delete, m.Machine)
		if m.Available {
			up--
		} else if !isOld {
			starting--
		}
		if isOld {
			old--
		} else {
			current--
		}
	}
	if len(step.Delete) == 0 {
		room := max(r.replicas+surge-c.leaving, floor) - old - current
		step.Create = max(min(room, r.replicas-current), 0)
	}
	return step, true
}

// inTurn puts the marked first, then old Machines, and of each those that serve no one.
func (c census) inTurn() []Member {
	var first, rest []Member
	for _, group := range [][]Member{c.old, c.current} {
		for _, serving := range []bool{false, true} {
			for _, m := range group {
				if m.Available == serving && m.Marked {
					first = append(first, m)
				} else if m.Available == serving {
					rest = append(rest, m)
				}
			}
		}
	}
	return append(first, rest...)
}

// Condition says how far the roll has come, and what holds it up.
func (r *Roll) Condition(members []Member) machinev1.Condition {
	const t = v1alpha1.ConditionUpToDate
	c := r.census(members)
	if len(c.old)+c.leaving == 0 {
		if kept := slices.DeleteFunc(slices.Clone(c.current), func(m Member) bool { return !r.differs(m.Machine) }); len(kept) > 0 {
			return condition.Pending(t, v1alpha1.ReasonOldMachinesKept, fmt.Sprintf(
				"%d of %d Machines differ from the template's providerSpec, and are kept until it next changes: %s", len(kept), len(c.current), condition.Some(names(kept))))
		}
		return condition.True(t)
	}
	progress := fmt.Sprintf("%d of %d new Machines are available, and %d old ones are left", available(c.current), r.replicas, len(c.old)+c.leaving)
	var stuck []string
	for _, m := range members {
		op := ptr.Deref(m.Status.LastOperation, machinev1.LastOperation{})
		awaited := r.isOld(m.Machine) == (m.DeletionTimestamp != nil) && !m.Available
		if awaited && slices.Contains([]string{"Failed", "Blocked"}, ptr.Deref(op.State, "")) {
			stuck = append(stuck, m.Name+": "+ptr.Deref(op.Description, ""))
		}
	}
	if len(stuck) > 0 {
		return condition.Blocked(t, v1alpha1.ReasonRollStalled, progress+"; held up by "+slices.Min(stuck))
	}
	return condition.Pending(t, v1alpha1.ReasonInProgress, progress)
}
