package machineset

import (
	"context"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/node"
)

// member is one of a set's Machines. It and its Node may be the cache's own: do not change them.
type member struct {
	*machinev1.Machine
	// node is nil if the Machine has none.
	node *corev1.Node
}

// belongs says whether a Machine that matches the selector is the set's. One that
// is being deleted still matters to a roll.
func belongs(set *machinev1.MachineSet, m metav1.Object) bool {
	owner := metav1.GetControllerOfNoCopy(m)
	return owner == nil && m.GetDeletionTimestamp() == nil || owner != nil && owner.UID == set.UID
}

// staying are the members proper: those that are not being deleted.
func staying(all []member) []member {
	return slices.DeleteFunc(slices.Clone(all), func(m member) bool { return m.DeletionTimestamp != nil })
}

func (m member) orphan() bool { return metav1.GetControllerOfNoCopy(m) == nil }

func (m member) marked() bool {
	return m.Annotations[v1alpha1.DeleteMachineAnnotation] != "" || m.Annotations[v1alpha1.LegacyDeleteMachineAnnotation] != ""
}

// availableIn is how much longer a ready member must stay so.
func (m member) availableIn(set *machinev1.MachineSet, now time.Time) (wait time.Duration, ready bool) {
	if m.node == nil || !node.IsReady(m.node) {
		return 0, false
	}
	if set.Spec.MinReadySeconds > 0 {
		wait = node.Readiness(m.node).LastTransitionTime.Add(time.Duration(set.Spec.MinReadySeconds) * time.Second).Sub(now)
	}
	return wait, true
}

func (r *reconciler) cachedMembers(ctx context.Context, set *machinev1.MachineSet, selector labels.Selector) ([]member, error) {
	var machines machinev1.MachineList
	err := r.cache.List(ctx, &machines, client.InNamespace(set.Namespace), client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	var members []member
	for i := range machines.Items {
		if m := &machines.Items[i]; belongs(set, m) {
			n, err := node.Of(ctx, r.cache, m, client.UnsafeDisableDeepCopy)
			if err != nil {
				return nil, err
			}
			members = append(members, member{m, n})
		}
	}
	return members, nil
}

// count fills in a status's counts, and returns how soon another member becomes
// available, or zero.
func count(status *machinev1.MachineSetStatus, set *machinev1.MachineSet, members []member, now time.Time) (soonest time.Duration) {
	template := labels.SelectorFromValidatedSet(set.Spec.Template.Labels)
	status.Replicas, status.FullyLabeledReplicas, status.ReadyReplicas, status.AvailableReplicas = int32(len(members)), 0, 0, 0
	for _, m := range members {
		if template.Matches(labels.Set(m.Labels)) {
			status.FullyLabeledReplicas++
		}
		left, ready := m.availableIn(set, now)
		if !ready {
			continue
		}
		status.ReadyReplicas++
		if left <= 0 {
			status.AvailableReplicas++
		} else if soonest == 0 || left < soonest {
			soonest = left
		}
	}
	return soonest
}
