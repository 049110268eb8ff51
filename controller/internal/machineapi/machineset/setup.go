package machineset

import (
	"context"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/kube/enqueue"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/scaling"
)

// batchDelay is how long a set lets its members' changes pile up before one pass takes them all.
const batchDelay = 200 * time.Millisecond

var setKind, machineKind = machinev1.GroupVersion.WithKind("MachineSet"), machinev1.GroupVersion.WithKind("Machine")

// actuatorChanged passes what a Planner reads of an Actuator.
var actuatorChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1alpha1.Actuator), e.ObjectNew.(*v1alpha1.Actuator)
	return before.Generation != after.Generation || !slices.Equal(before.Status.UpdatableFields, after.Status.UpdatableFields)
}}

// Setup adds the MachineSet controller to a manager.
func Setup(ctx context.Context, mgr ctrl.Manager, gate *disruption.Gate, clock clock.PassiveClock, observedSinceStart func(*machinev1.Machine) bool) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &machinev1.Machine{}, byController, controllerUID); err != nil {
		return err
	}
	live := mgr.GetAPIReader()
	r := &reconciler{mgr.GetClient(), mgr.GetCache(), live, newLister(live), gate.Delete, mgr.GetEventRecorder("millwright.dev/machineset"), clock, observedSinceStart}
	if err := setupSurgeGuard(mgr); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&machinev1.MachineSet{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Watches(&machinev1.Machine{}, enqueue.Paced(batchDelay, r.setsOfMachine, r.size)).
		Watches(&machinev1.Machine{}, enqueue.After(0, r.setLeftBy), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Node{}, enqueue.Paced(batchDelay, r.setsOfNode, r.size), builder.WithPredicates(node.Changed)).
		Watches(&v1alpha1.Actuator{}, enqueue.After(0, enqueue.Every(r.cache, &machinev1.MachineSetList{})), builder.WithPredicates(actuatorChanged)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 16,
			ReconciliationTimeout:   2 * time.Minute,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](batchDelay, retryScalingAfter),
		}).
		Complete(r)
}

// setsOfMachine returns a Machine's set or, for an orphan, those that could adopt it.
func (r *reconciler) setsOfMachine(ctx context.Context, m client.Object) (keys []types.NamespacedName) {
	if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
		if owner.Kind == setKind.Kind {
			keys = append(keys, types.NamespacedName{Namespace: m.GetNamespace(), Name: owner.Name})
		}
		return keys
	}
	var sets machinev1.MachineSetList
	if err := r.cache.List(ctx, &sets, client.InNamespace(m.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "listing MachineSets to wake")
	}
	for i := range sets.Items {
		if selector, err := scaling.Validate(&sets.Items[i]); err == nil && selector.Matches(labels.Set(m.GetLabels())) {
			keys = append(keys, client.ObjectKeyFromObject(&sets.Items[i]))
		}
	}
	return keys
}

// setLeftBy returns the set that must let go of a Machine. That cannot wait: the set may be deleted next.
func (r *reconciler) setLeftBy(ctx context.Context, m client.Object) []types.NamespacedName {
	owner, set := metav1.GetControllerOfNoCopy(m), &machinev1.MachineSet{}
	if owner == nil || r.cache.Get(ctx, client.ObjectKey{Namespace: m.GetNamespace(), Name: owner.Name}, set, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	if selector, err := scaling.Validate(set); err != nil || !scaling.HasLeft(selector, m.(*machinev1.Machine)) {
		return nil
	}
	return []types.NamespacedName{client.ObjectKeyFromObject(set)}
}

func (r *reconciler) setsOfNode(ctx context.Context, n client.Object) []types.NamespacedName {
	m, _ := node.CachedMachine(ctx, r.cache, n)
	if m == nil {
		return nil
	}
	return r.setsOfMachine(ctx, m)
}

// size is how many members a set last had.
func (r *reconciler) size(ctx context.Context, key types.NamespacedName) int {
	set := &machinev1.MachineSet{}
	_ = r.cache.Get(ctx, key, set, client.UnsafeDisableDeepCopy) // One that is gone has none.
	return int(set.Status.Replicas)
}
