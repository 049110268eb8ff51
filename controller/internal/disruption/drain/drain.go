// Package drain empties a Node by eviction, one pass at a time. A pass waits for
// the API server but never for a pod, so a blocked drain holds no worker.
package drain

import (
	"context"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

const passTimeout = 20 * time.Second

// Drainer drains Nodes. It reads pods straight from the API server, so that a
// cluster's pods need no cache.
type Drainer struct {
	core corev1client.CoreV1Interface
	// client has a cache.
	client client.Client
	clock  clock.Clock
	lists  listQueue
}

// New returns a Drainer.
func New(core corev1client.CoreV1Interface, c client.Client, clock clock.Clock) *Drainer {
	return &Drainer{core: core, client: c, clock: clock}
}

// Purpose is what a Node is drained for.
type Purpose int

const (
	// ForDeletion is for good.
	ForDeletion Purpose = iota
	// ForUpdate marks its cordon as one that a rollout undoes, and leaves load balancers and volumes alone.
	ForUpdate
	// ForNotice is as ForDeletion, but Undo takes it back.
	ForNotice
)

// Result is how far a drain has come. The zero Result means that it is done.
type Result struct {
	// Reason is a reason of the Drained condition.
	Reason  string
	Message string
}

// Done reports whether nothing is left to wait for.
func (r Result) Done() bool { return r.Reason == "" }

// InProgress reports whether the drain goes on with nothing in its way.
func (r Result) InProgress() bool {
	return r.Reason == v1alpha1.ReasonDraining || r.Reason == v1alpha1.ReasonWaitingForVolumes
}

// RetryAfter is when another pass is worth making.
func (r Result) RetryAfter() time.Duration {
	if r.InProgress() {
		return time.Second
	}
	return 5 * time.Second
}

func failed(format string, args ...any) Result {
	return Result{machinev1.MachineDrainError, fmt.Sprintf(format, args...)}
}

// Pass cordons a Node and asks its pods to leave. It waits for none of them.
// If there is a deadline, their grace periods end before it.
func (d *Drainer) Pass(ctx context.Context, n *corev1.Node, purpose Purpose, deadline time.Time) Result {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	began, err := d.Cordon(ctx, n, purpose)
	if err != nil {
		return failed("cordoning Node %s: %v", n.Name, err)
	}
	pods, result := d.podsOn(ctx, n, !deadline.IsZero())
	if !result.Done() {
		return result
	}
	switch due, staying := sortPods(n, pods, began, d.clock.Now()); {
	case len(due) > 0:
		return d.evictAll(ctx, due, unreachable(n), deadline)
	case purpose == ForUpdate || unreachable(n):
		return Result{}
	default:
		return d.awaitVolumes(ctx, n, staying)
	}
}
