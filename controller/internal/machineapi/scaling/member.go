package scaling

import (
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// Member is one of a set's Machines, which may be on its way out. It and its Node
// may be a cache's own: do not change them.
type Member struct {
	*machinev1.Machine
	// Node is nil if the Machine has none.
	Node *corev1.Node
	// availableIn is how much longer a Ready Node must stay so.
	availableIn  time.Duration
	unidentified bool
	reclaimed    bool
	// verdict is zero until a Planner has judged the member.
	verdict
}

// NewMember takes a Machine of a set as it stands now.
func NewMember(set *machinev1.MachineSet, m *machinev1.Machine, n *corev1.Node, now time.Time) Member {
	member := Member{Machine: m, Node: n, reclaimed: model.IsReclaimed(m)}
	member.unidentified = member.isUnidentified(now)
	if member.ready() && set.Spec.MinReadySeconds > 0 {
		member.availableIn = node.Readiness(n).LastTransitionTime.Add(time.Duration(set.Spec.MinReadySeconds) * time.Second).Sub(now)
	}
	return member
}

// Belongs says whether a Machine that matches the selector is the set's. One that
// is being deleted still matters to a roll.
func Belongs(set *machinev1.MachineSet, m metav1.Object) bool {
	return metav1.IsControlledBy(m, set) || metav1.GetControllerOfNoCopy(m) == nil && m.GetDeletionTimestamp() == nil
}

// HasLeft reports whether a set must let go of a Machine that it controls, or it would be deleted with the set.
func HasLeft(selector labels.Selector, m *machinev1.Machine) bool {
	return !selector.Matches(labels.Set(m.Labels)) && m.DeletionTimestamp == nil && !model.HandedOver(m.Status.AuthoritativeAPI)
}

// IsOrphan reports whether the set has yet to adopt the member.
func (m Member) IsOrphan() bool { return metav1.GetControllerOfNoCopy(m) == nil && !m.HandedOver() }

// HandedOver members count, but are Cluster API's to change and to delete.
func (m Member) HandedOver() bool { return model.HandedOver(m.Status.AuthoritativeAPI) }

func (m Member) ready() bool { return m.Node != nil && node.IsReady(m.Node) && !m.failed() }

// serving is what a roll's budget counts.
func (m Member) serving() bool {
	return m.staying() && m.ready() && !node.Disrupted(m.Node) && m.availableIn <= 0
}

// staying members are those that count. One that the cloud reclaims is as good as gone.
func (m Member) staying() bool { return m.DeletionTimestamp == nil && !m.reclaimed }

func (m Member) failed() bool { return m.Status.ErrorReason != nil || m.Status.ErrorMessage != nil }

func (m Member) marked() bool {
	return metav1.HasAnnotation(m.ObjectMeta, v1alpha1.DeleteMachineAnnotation) || metav1.HasAnnotation(m.ObjectMeta, v1alpha1.LegacyDeleteMachineAnnotation)
}

func filter(members []Member, keep func(Member) bool) (kept []Member) {
	for i, m := range members {
		if keep(m) {
			kept = append(slices.Grow(kept, len(members)-i), m)
		}
	}
	return kept
}

func count(members []Member, counts func(Member) bool) (n int) {
	for _, m := range members {
		if counts(m) {
			n++
		}
	}
	return n
}

// Count fills in a status's counts, and returns how soon another member becomes available, or zero.
func Count(status *machinev1.MachineSetStatus, set *machinev1.MachineSet, members []Member) (soonest time.Duration) {
	template := labels.SelectorFromValidatedSet(set.Spec.Template.Labels)
	members = filter(members, Member.staying)
	labeled := count(members, func(m Member) bool { return template.Matches(labels.Set(m.Labels)) })
	ready := filter(members, Member.ready)
	status.Replicas, status.FullyLabeledReplicas, status.ReadyReplicas, status.AvailableReplicas = int32(len(members)), int32(labeled), int32(len(ready)), 0
	for _, m := range ready {
		if m.availableIn <= 0 {
			status.AvailableReplicas++
		} else if soonest == 0 || m.availableIn < soonest {
			soonest = m.availableIn
		}
	}
	return soonest
}
