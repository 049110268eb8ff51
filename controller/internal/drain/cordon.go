package drain

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

var controlPlaneLabels = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

// cordon marks a Node unschedulable. The cordon is also the lock that lets only
// one control-plane Node drain at a time, so it holds across restarts.
func (d *Drainer) cordon(ctx context.Context, n *corev1.Node) Result {
	if n.Spec.Unschedulable {
		return Result{}
	}
	if isControlPlane(n) {
		d.controlPlane.Lock()
		defer d.controlPlane.Unlock()
		cordoned, err := d.core.Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
		if err != nil {
			return failed("listing cordoned Nodes: %v", err)
		}
		var others []string
		for i := range cordoned.Items {
			if other := &cordoned.Items[i]; other.Name == n.Name {
				return Result{}
			} else if isControlPlane(other) {
				others = append(others, other.Name)
			}
		}
		if len(others) > 0 {
			return Result{v1alpha1.ReasonWaitingForControlPlane, "another control-plane Node is cordoned: " + condition.Some(others)}
		}
	}
	// A UID cannot be changed, so the patch fails on a new Node of the same name.
	patch := `{"metadata":{"uid":"` + string(n.UID) + `"},"spec":{"unschedulable":true}}`
	if _, err := d.core.Nodes().Patch(ctx, n.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		return failed("cordoning Node %s: %v", n.Name, err)
	}
	return Result{}
}

func isControlPlane(n *corev1.Node) bool {
	for _, label := range controlPlaneLabels {
		if _, ok := n.Labels[label]; ok {
			return true
		}
	}
	return false
}
