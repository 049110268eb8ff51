package drain

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

const (
	// An API server that cannot serve a consistent list from its cache loads every
	// pod in the cluster for each one, and many at once would exhaust its memory.
	maxLists    = 4
	turnTimeout = 2 * time.Second
)

// podsOn reads consistently: a cached answer could lack a pod that was bound just before the cordon.
func (d *Drainer) podsOn(ctx context.Context, n *corev1.Node) ([]corev1.Pod, Result) {
	select {
	case d.lists <- struct{}{}:
		defer func() { <-d.lists }()
	case <-time.After(turnTimeout):
		return nil, Result{v1alpha1.ReasonDraining, "waiting for its turn: the API server is slow to list the pods of other Nodes"}
	}
	pods, err := d.core.Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String()})
	if err != nil {
		return nil, failed("listing the pods of Node %s: %v", n.Name, err)
	}
	return pods.Items, Result{}
}
