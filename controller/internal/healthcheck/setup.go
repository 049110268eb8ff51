package healthcheck

import (
	"context"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/enqueue"
	"github.com/millwright-dev/millwright/controller/internal/node"
)

// gather is how long a check lets changes pile up before one pass takes them all.
const gather = 200 * time.Millisecond

// Setup adds the MachineHealthCheck controller to a manager.
func Setup(mgr ctrl.Manager, vetted func(*machinev1.Machine) bool) error {
	r := &reconciler{client: mgr.GetClient(), cache: mgr.GetCache(), events: mgr.GetEventRecorder("millwright.dev/healthcheck"), vetted: vetted}
	// Checks answer to each other's limits, so what concerns one wakes its whole namespace.
	beside := enqueue.Paced(gather, func(ctx context.Context, obj client.Object) []types.NamespacedName {
		return r.checksIn(ctx, obj.GetNamespace())
	}, r.size)
	return ctrl.NewControllerManagedBy(mgr).
		For(&machinev1.MachineHealthCheck{}).
		Watches(&machinev1.MachineHealthCheck{}, beside, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&machinev1.Machine{}, beside).
		Watches(&v1alpha1.Actuator{}, beside). // It has no namespace, and so is beside them all.
		Watches(&corev1.Node{}, enqueue.Paced(gather, r.checksOfNode, r.size), builder.WithPredicates(node.Changed)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 8,
			ReconciliationTimeout:   2 * time.Minute,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](gather, 10*time.Second),
		}).
		Complete(r)
}

func (r *reconciler) checksOfNode(ctx context.Context, n client.Object) []types.NamespacedName {
	if machine, linked := node.MachineOf(n); linked {
		return r.checksIn(ctx, machine.Namespace)
	}
	return nil
}

func (r *reconciler) checksIn(ctx context.Context, namespace string) []types.NamespacedName {
	return enqueue.All(ctx, r.cache, &machinev1.MachineHealthCheckList{}, client.InNamespace(namespace))
}

// size is how many Machines a check last selected.
func (r *reconciler) size(ctx context.Context, key types.NamespacedName) int {
	check := &machinev1.MachineHealthCheck{}
	_ = r.cache.Get(ctx, key, check, client.UnsafeDisableDeepCopy) // One that is gone has none.
	return ptr.Deref(check.Status.ExpectedMachines, 0)
}
