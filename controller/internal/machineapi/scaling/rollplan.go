package scaling

import (
	"cmp"
	"slices"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

func (m Member) isDue() bool { return m.due != "" }

// isOld members are those that a roll may take now.
func (m Member) isOld() bool { return m.isDue() && m.held == nil }

// awaitsTurn reports whether a member is held by a window, or by something else that the whole set waits out.
func (m Member) awaitsTurn() bool { return m.held != nil && m.held.passes }

// partition sorts judged members by what a roll makes of them. Those that are held count as current.
// leaving are the old Machines that are being deleted: they hold their part of the surge.
func partition(members []Member) (old, current, leaving []Member) {
	for _, m := range members {
		switch {
		case m.isDue() && !m.staying():
			leaving = append(leaving, m)
		case m.isOld():
			old = append(old, m)
		case m.staying():
			current = append(current, m)
		}
	}
	return old, current, leaving
}

func serving(members []Member) int { return count(members, Member.serving) }

// isUpToDate reports whether a judged member is as a new one would be.
func (p *Planner) isUpToDate(m Member) bool {
	if !m.staying() || m.isDue() || m.converged != nil {
		return false
	}
	epoch, stamped := revisionOf(m)
	return p.revision != nil && epoch == p.revision.epoch && stamped == p.digest || m.Annotations[v1alpha1.TemplateAnnotation] == p.templateDigest || !p.differs(m.Machine)
}

// replace is the step of a set that has members due, whatever the cause. It takes them in the order in which a scale-down would.
func (p *Planner) replace(members []Member) (step Step) {
	olds, currents, leaving := partition(members)
	// Until a new Machine has shown that the template works, there is no budget to
	// spend, and old Machines go only as far as replicas has been lowered.
	proven := slices.ContainsFunc(currents, func(m Member) bool { return m.serving() && p.isUpToDate(m) })
	floor, surge := p.replicas, max(p.surge, 1)
	if proven {
		floor, surge = max(p.replicas-p.unavailable, 0), p.surge
	}
	// A surge that was made before a window closed is kept for the next. Either way to shed it would drain a Node.
	spared := min(count(currents, Member.isSurge), count(currents, Member.awaitsTurn))
	wanted, most := p.replicas+spared, p.replicas+max(surge, spared)

	// A surge may fall due itself before it has proven anything. What goes for it is still replaced, and not scaled down.
	surged := slices.ContainsFunc(members, Member.isSurge)

	old, current, up, starting := len(olds), len(currents), serving(members), len(currents)-serving(currents)
	for _, m := range rollOrder(olds, currents) {
		cause := ScaleDown
		if m.isOld() && (proven || surged) && old+current <= max(most, p.replicas+1) {
			cause = m.due
		}
		// An old Machine that is down still counts here: it may come back.
		spare := old+current-starting > floor
		var goes bool
		switch {
		case m.HandedOver():
		case p.isAutoscaled() && m.isGivenUp() && !m.isDue() && old+current <= most: // Its mark must still be there when replicas falls.
		case m.marked() && old+current > p.replicas && (spare || !m.serving()):
			goes, cause = true, ScaleDown // But a mark never starts a scale-down.
		case m.paused != nil:
		case m.serving() && m.isOld():
			goes = up > floor
		case m.serving() && m.isDue():
			goes = current > wanted && up > p.replicas
		case m.serving():
			// A surge that has lost its purpose goes, so that a member which is held need not.
			goes = current > wanted && (up > floor || m.isSurge() && len(olds) == 0)
		case m.isOld():
			goes = spare || proven && m.Status.NodeRef == nil
		case m.isDue():
			goes = current > wanted
		default:
			goes = current > wanted || old+current > most
		}
		if !goes {
			continue
		}
		step.Delete = append(step.Delete, Deletion{m, cause})
		if m.serving() {
			up--
		} else if !m.isOld() {
			starting--
		}
		if m.isOld() {
			old--
		} else {
			current--
		}
	}
	if len(step.Delete) == 0 {
		room := max(p.replicas+surge-len(leaving), floor) - old - current
		step.Create = max(min(room, p.replicas-current), 0)
		step.Surge = min(max(old+current+step.Create-p.replicas, 0), step.Create)
	}
	return step
}

// rollOrder puts the marked first, and then old Machines: those that serve no one, and then the most urgent.
// The rest go only if the set has too many, and a member that asks not to be disrupted last.
func rollOrder(old, current []Member) []Member {
	slices.SortStableFunc(old, func(a, b Member) int {
		order := cmp.Or(trueFirst(!a.serving(), !b.serving()), trueFirst(a.due == Noticed, b.due == Noticed), trueFirst(a.due != Expired, b.due != Expired))
		if order == 0 && a.due == Expired {
			return oldestFirst(a, b)
		}
		return order
	})
	slices.SortStableFunc(current, func(a, b Member) int {
		return cmp.Or(trueFirst(!a.doNotDisrupt, !b.doNotDisrupt), trueFirst(a.awaitsTurn(), b.awaitsTurn()),
			trueFirst(!a.serving(), !b.serving()), surgeFirst(a, b))
	})
	return slices.SortedStableFunc(slices.Values(slices.Concat(old, current)), func(a, b Member) int { return trueFirst(a.marked(), b.marked()) })
}
