// Package drain empties a Node by eviction, one short pass at a time, so that a
// blocked drain never holds a worker.
package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/node"
)

const (
	passTimeout = 20 * time.Second
	// With no kubelet to stop a pod, waiting longer than this gains nothing.
	unreachableGraceSeconds = 1
	maxCauses               = 5
)

// Drainer drains Nodes. It reads pods straight from the API server, one Node at
// a time, so that a cluster's pods need no cache.
type Drainer struct {
	core corev1client.CoreV1Interface
	// controlPlane makes "look, then cordon" one step.
	controlPlane sync.Mutex
	// lists holds a token for each list of pods that is under way.
	lists     chan struct{}
	forUpdate bool
}

// New returns a Drainer.
func New(core corev1client.CoreV1Interface) *Drainer {
	return &Drainer{core: core, lists: make(chan struct{}, maxLists)}
}

// ForUpdates returns a Drainer that marks its cordons with v1alpha1.CordonedForUpdateAnnotation.
func ForUpdates(core corev1client.CoreV1Interface) *Drainer {
	d := New(core)
	d.forUpdate = true
	return d
}

// Result is how far a drain has come. The zero Result means that it is done.
type Result struct {
	// Reason is a reason of the Drained condition.
	Reason  string
	Message string
}

// Done reports whether no pod is left to wait for.
func (r Result) Done() bool { return r.Reason == "" }

// RetryAfter is when another pass is worth making.
func (r Result) RetryAfter() time.Duration {
	if r.Reason == v1alpha1.ReasonDraining {
		return time.Second
	}
	return 5 * time.Second
}

func failed(format string, args ...any) Result {
	return Result{machinev1.MachineDrainError, fmt.Sprintf(format, args...)}
}

// Pass cordons a Node and asks its pods to leave. It waits for none of them.
func (d *Drainer) Pass(ctx context.Context, n *corev1.Node) Result {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if result := d.cordon(ctx, n); !result.Done() {
		return result
	}
	pods, result := d.podsOn(ctx, n)
	if !result.Done() {
		return result
	}

	unreachable := node.Readiness(n).Status == corev1.ConditionUnknown
	var leaving []string
	refused := map[string][]string{} // cause to pods
	reason := machinev1.MachineDrainError
	for i := range pods {
		pod := &pods[i]
		if stays(pod) || unreachable && overdue(pod) {
			continue
		}
		name := pod.Namespace + "/" + pod.Name
		err := d.evict(ctx, pod, unreachable)
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			leaving = append(leaving, name)
			continue
		}
		cause := err.Error()
		if budget, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
			cause, reason = budget.Message, v1alpha1.ReasonEvictionRefused
		}
		refused[cause] = append(refused[cause], name)
	}
	switch {
	case len(refused) > 0:
		return Result{reason, describe(refused)}
	case len(leaving) > 0:
		return Result{v1alpha1.ReasonDraining, "waiting for pods to stop: " + condition.Some(leaving)}
	}
	return Result{}
}

// stays reports whether a pod would only come back to the same Node.
func stays(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return mirror || owner != nil && owner.Kind == "DaemonSet"
}

func overdue(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > unreachableGraceSeconds*time.Second
}

func (d *Drainer) evict(ctx context.Context, pod *corev1.Pod, unreachable bool) error {
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	if unreachable {
		options.GracePeriodSeconds = new(int64(unreachableGraceSeconds))
	}
	// A pod that is leaving is evicted again only to shorten its grace period.
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && (!unreachable || *grace <= unreachableGraceSeconds) {
		return nil
	}
	// The typed client would obey a refusal's Retry-After, ten times over.
	return d.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}).
		Do(ctx).Error()
}

func describe(refused map[string][]string) string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(refused)) {
		if len(parts) == maxCauses {
			parts = append(parts, fmt.Sprintf("and %d more causes", len(refused)-maxCauses))
			break
		}
		parts = append(parts, fmt.Sprintf("cannot evict %s: %s", condition.Some(refused[cause]), cause))
	}
	return strings.Join(parts, "; ")
}
