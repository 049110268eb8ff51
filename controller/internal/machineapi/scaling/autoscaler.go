package scaling

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	autoscalingv1 "github.com/millwright-dev/millwright/controller/api/autoscaling/v1beta1"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// The cluster autoscaler marks each Machine that it wants gone, and lowers replicas by one. It does so again on each of
// its rounds until the deletion begins, and also for a Machine that only stood in for one that works. Each such
// step would cost a member that it never chose, so the set takes those steps back.

// scaledByAutoscaler reports whether replicas is as the cluster autoscaler left it, by the set's managedFields.
func (p *Planner) scaledByAutoscaler(writes []metav1.ManagedFieldsEntry, members []Member) bool {
	if i := slices.IndexFunc(writes, ownsReplicas); i >= 0 {
		return writes[i].Subresource == "scale" && strings.Contains(writes[i].Manager, "autoscaler")
	}
	// A zero that came through the scale subresource has no owner. Only the marks can tell then.
	least, _ := strconv.Atoi(p.set.Annotations[autoscalingv1.MinSizeAnnotation]) // The bounds may have been removed since.
	return p.replicas == 0 && least == 0 && slices.ContainsFunc(autoscalersMarks(members), spentUntil(p.set).Before)
}

func ownsReplicas(write metav1.ManagedFieldsEntry) bool {
	var fields struct {
		Spec struct {
			Replicas *struct{} `json:"f:replicas"`
		} `json:"f:spec"`
	}
	return write.FieldsV1 != nil && json.Unmarshal(write.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.Replicas != nil
}

// hasLiveMark reports whether the autoscaler could have lowered replicas for a member just now. It leaves one
// that is being deleted alone, but may be late to see that, and one with no Node is gone in moments.
func (m Member) hasLiveMark() bool {
	return m.marked() && (m.DeletionTimestamp == nil || m.Node == nil)
}

func (p *Planner) isAutoscaled() bool {
	return metav1.HasAnnotation(p.set.ObjectMeta, autoscalingv1.MaxSizeAnnotation)
}

func (m Member) hasRun() bool { return !model.NeverRan(m.Machine) }

// isGivenUp reports whether a member is marked, and never brought a Node.
func (m Member) isGivenUp() bool { return m.marked() && !m.hasRun() }

// toBeDeletedTaint is put on a Node by the autoscaler before it scales that Node down.
const toBeDeletedTaint = "ToBeDeletedByClusterAutoscaler"

// isUnmatched reports whether the autoscaler takes a member that works for one that never brought a Node.
// It compares provider IDs letter by letter, and knows nothing of a link by address.
func (m Member) isUnmatched() bool {
	return m.ready() && m.Node.Spec.ProviderID != ptr.Deref(m.Spec.ProviderID, "") &&
		!slices.ContainsFunc(m.Node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == toBeDeletedTaint })
}

// isChosen reports whether a member has a mark that the autoscaler may lower replicas for.
func (m Member) isChosen() bool { return m.marked() && !m.isUnmatched() }

// Unmatched names the members that are marked though the autoscaler cannot have seen their Nodes.
func Unmatched(members []Member) []string {
	return names(filter(members, func(m Member) bool { return m.marked() && m.isUnmatched() }))
}

// GiveBack takes the set's managedFields. It returns how far replicas must be raised, and the members that must then go, or
// the autoscaler would lower it for them again.
func (p *Planner) GiveBack(writes []metav1.ManagedFieldsEntry, members []Member) (n int, givenUp []Deletion) {
	if p.Paused() || !p.scaledByAutoscaler(writes, members) {
		return 0, nil
	}
	members = filter(p.judge(members), func(m Member) bool { return !m.isCopy() })
	if n = p.leastReplicas(members) - p.replicas; n <= 0 {
		return 0, nil
	}
	return n, deletions(filter(members, func(m Member) bool { return m.staying() && m.isGivenUp() }), ScaleDown)
}

// leastReplicas is how far the marks of the judged members let replicas fall.
func (p *Planner) leastReplicas(members []Member) int {
	// The record may have come with an old export of the set, so it counts only as far as the members bear it out.
	filled := min(model.FilledReplicas(p.set), count(members, Member.hasRun)+p.unavailable)
	if filled > 0 && slices.ContainsFunc(members, Member.isDue) {
		// A roll deletes a marked member at once, which may be before replicas falls for it.
		fallIsExplained := slices.ContainsFunc(members, Member.isGivenUp)
		return filled - count(members, func(m Member) bool {
			return m.isChosen() && m.hasRun() && m.paused == nil && (m.staying() || m.DeletionTimestamp != nil && !fallIsExplained)
		})
	}
	// Otherwise a surplus is not the autoscaler's doing.
	if !slices.ContainsFunc(members, Member.hasLiveMark) {
		return 0
	}
	return count(members, func(m Member) bool { return m.staying() && !m.isChosen() && (m.hasRun() || !m.isSurge()) })
}

// FilledReplicas is what a set with so many replicas is to record. Its members alone cannot tell that
// during a replacement: a surge that runs is one too many, and max-unavailable leaves some too few.
func (p *Planner) FilledReplicas(members []Member, replicas int) int {
	if !p.isAutoscaled() || !slices.ContainsFunc(p.judge(members), Member.isDue) {
		return 0
	}
	ran := count(members, func(m Member) bool { return m.staying() && m.hasRun() })
	return min(replicas, max(ran, model.FilledReplicas(p.set)), ran+p.unavailable)
}
