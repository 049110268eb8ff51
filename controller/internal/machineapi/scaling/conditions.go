package scaling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
)

// Conditions returns those that a Planner decides, and the types of those that the set is not to have.
func (p *Planner) Conditions(members []Member) (shown []machinev1.Condition, hidden []machinev1.ConditionType) {
	upToDate := condition.True(v1alpha1.ConditionUpToDateReplicas)
	upToDate.Message = strconv.Itoa(count(p.judge(members), func(m Member) bool { return p.isUpToDate(m) && !p.isChanging(m) }))
	shown = append(shown, upToDate)
	for t, derive := range map[machinev1.ConditionType]func([]Member) (machinev1.Condition, bool){
		v1alpha1.ConditionActive: p.active, v1alpha1.ConditionUpToDate: p.UpToDate,
		v1alpha1.ConditionOnPreferredSpec: p.onPreferredSpec, v1alpha1.ConditionWithinReplicas: p.Arrivals,
	} {
		if c, show := derive(members); show {
			shown = append(shown, c)
		} else {
			hidden = append(hidden, t)
		}
	}
	return shown, hidden
}

func (p *Planner) active([]Member) (_ machinev1.Condition, shown bool) {
	return condition.Pending(v1alpha1.ConditionActive, v1alpha1.ReasonPaused, p.paused+", so no Machine is made, changed or deleted"), p.Paused()
}

// UpToDate says how far the replacement of members has come, and what holds it up.
// A set that does not roll shows it only while there is something to do.
func (p *Planner) UpToDate(members []Member) (_ machinev1.Condition, shown bool) {
	const t = v1alpha1.ConditionUpToDate
	members = p.judge(members)
	due := filter(members, Member.isDue)
	changing := filter(members, p.isChanging)
	switch {
	case p.frozen != nil && (p.mayRoll || len(due) > 0):
		return condition.Blocked(t, v1alpha1.ReasonInvalidAnnotation, p.frozen.Error()), true
	case len(due) > 0:
		return p.progress(members, due), true
	case len(changing) > 0:
		return p.progressInPlace(changing), true
	case p.revision == nil:
		return machinev1.Condition{}, false
	}
	staying := filter(members, Member.staying)
	if kept := names(filter(staying, func(m Member) bool { return p.differs(m.Machine) })); len(kept) > 0 {
		return condition.Pending(t, v1alpha1.ReasonOldMachinesKept, fmt.Sprintf(
			"%d of %d Machines differ from the template's providerSpec, and are kept until it next changes: %s", len(kept), len(staying), condition.JoinFew(kept))), true
	}
	return condition.True(t), true
}

func (p *Planner) progressInPlace(changing []Member) machinev1.Condition {
	const t = v1alpha1.ConditionUpToDate
	slices.SortFunc(changing, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	text := "these are yet to be changed in place: " + condition.JoinFew(names(changing))
	for _, m := range changing {
		if c := condition.Get(m.Status.Conditions, v1alpha1.ConditionInstanceReconciled); m.paused == nil && c.Severity == machinev1.ConditionSeverityWarning && c.Reason != v1alpha1.ReasonTransientError {
			return condition.Blocked(t, v1alpha1.ReasonRollStalled, text+"; held up by "+m.Name+": "+c.Message)
		}
	}
	if hold := cmp.Or(changing[0].paused, p.rolloutHold()); hold != nil {
		return condition.Pending(t, hold.Reason, text+"; "+hold.Message)
	}
	return condition.Pending(t, v1alpha1.ReasonInProgress, text)
}

var dueWords = map[Cause]string{Noticed: "under a notice", Restarted: "from before the restart", Expired: "past max-age"}

func (p *Planner) progress(members, due []Member) machinev1.Condition {
	const t = v1alpha1.ConditionUpToDate
	fresh := filter(members, func(m Member) bool { return m.staying() && !m.isDue() })
	counts := []string{fmt.Sprintf("%d of %d new Machines are available, and %d old ones are left", serving(fresh), p.replicas, len(due))}
	for _, cause := range slices.Sorted(maps.Keys(dueWords)) {
		if n := count(due, func(m Member) bool { return m.due == cause }); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, dueWords[cause]))
		}
	}
	text := strings.Join(counts, ", ")
	old, _, leaving := partition(members)
	if len(old)+len(leaving) == 0 {
		// What the whole set waits for comes first.
		hold := slices.MinFunc(due, func(a, b Member) int {
			return cmp.Or(trueFirst(a.awaitsTurn(), b.awaitsTurn()), cmp.Compare(a.Name, b.Name))
		}).held
		held := names(filter(due, func(m Member) bool { return *m.held == *hold }))
		return condition.Pending(t, hold.Reason, text+"; "+hold.Message+", which holds "+condition.JoinFew(held))
	}
	var blockers []string
	for _, m := range slices.Concat(fresh, leaving) {
		op := ptr.Deref(m.Status.LastOperation, machinev1.LastOperation{})
		if !m.serving() && m.stuck == "" && slices.Contains([]string{"Failed", "Blocked"}, ptr.Deref(op.State, "")) {
			blockers = append(blockers, m.Name+": "+ptr.Deref(op.Description, ""))
		}
	}
	if len(blockers) > 0 {
		return condition.Blocked(t, v1alpha1.ReasonRollStalled, text+"; held up by "+slices.Min(blockers))
	}
	return condition.Pending(t, v1alpha1.ReasonInProgress, text)
}

// onPreferredSpec says what each member runs on, and what the next would.
func (p *Planner) onPreferredSpec(members []Member) (_ machinev1.Condition, shown bool) {
	const t = v1alpha1.ConditionOnPreferredSpec
	staying := filter(members, Member.staying)
	next := p.firstWithRoom(0)
	if waiting := filter(staying, Member.waitsForCapacity); len(waiting) > 0 && next == nil && len(p.fallbacks) > 0 {
		return condition.Blocked(t, v1alpha1.ReasonInsufficientCapacity,
			"neither the template nor any fallback has room, so these wait: "+condition.JoinFew(names(waiting))), true
	}
	byOption := map[string][]string{}
	for _, m := range filter(staying, func(m Member) bool { return m.patch() != "" }) {
		name := "an unlisted fallback"
		if i := p.optionOf(m); i > 0 {
			name = fmt.Sprintf("fallback %d", i)
		}
		name += " " + condition.Truncate(m.patch(), 100)
		byOption[name] = append(byOption[name], m.Name)
	}
	if len(byOption) == 0 {
		return condition.True(t), len(p.fallbacks) > 0
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byOption)) {
		parts = append(parts, fmt.Sprintf("%d on %s: %s", len(byOption[name]), name, condition.JoinFew(byOption[name])))
	}
	if until, full := p.full[p.options[0].key]; full {
		parts = append(parts, "new Machines try the template again from "+until.UTC().Format(time.RFC3339))
	}
	return condition.Pending(t, v1alpha1.ReasonFallbackInUse, strings.Join(parts, "; ")), true
}
