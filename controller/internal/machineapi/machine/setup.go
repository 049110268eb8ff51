package machine

import (
	"context"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/kube/enqueue"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/kube/secret"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/actuator"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/ipam"
)

// Setup adds the Machine controller to a manager. The function that it returns
// reports whether a Machine's status has been brought up to date since start-up.
func Setup(ctx context.Context, mgr ctrl.Manager, pool *actuator.Pool, queues *instance.Queues, gate *disruption.Gate, claims *ipam.Claims) (observedSinceStart func(*machinev1.Machine) bool, _ error) {
	r := &reconciler{
		client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader(), clock: clock.RealClock{}, calls: queues.NewTracker(), gate: gate, claims: claims,
		events: mgr.GetEventRecorder("millwright.dev/machine"), powerEvents: mgr.GetEventRecorder("millwright.dev/powercycle"),
	}
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return nil, err
	}
	return r.observedSinceStart, ctrl.NewControllerManagedBy(mgr).
		For(&machinev1.Machine{}).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.machinesOfNode), builder.WithPredicates(node.Changed)).
		WatchesMetadata(secret.Metadata(), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, s client.Object) []ctrl.Request {
			return r.machinesOfSecret(ctx, s, pool.Chooses(s.GetName()))
		})).
		Watches(&v1alpha1.Actuator{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return r.requests(ctx) // Any Actuator can make any Machine's route ambiguous.
		}), builder.WithPredicates(actuator.Changed)).
		WatchesRawSource(r.calls).
		WatchesRawSource(claims.Changes).
		WatchesRawSource(source.Func(func(_ context.Context, passes workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			r.turns = newTurns(func(key client.ObjectKey) { passes.Add(ctrl.Request{NamespacedName: key}) })
			return nil
		})).
		WithOptions(controller.Options{
			// A pass waits only for the API server, but a drain can keep it at that for some time.
			MaxConcurrentReconciles: 128,
			ReconciliationTimeout:   2 * time.Minute,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, retryAfter),
		}).
		Complete(r)
}

func (r *reconciler) machinesOfNode(ctx context.Context, obj client.Object) []ctrl.Request {
	n := obj.(*corev1.Node)
	requests := r.requests(ctx, client.MatchingFields{byProviderID: strings.ToLower(n.Spec.ProviderID)})
	for _, ip := range linkAddress(n) {
		requests = append(requests, r.requests(ctx, client.MatchingFields{byAddress: ip})...)
	}
	if m, _ := node.CachedMachine(ctx, r.cache, n); m != nil {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(m)})
	}
	return requests
}

func (r *reconciler) machinesOfSecret(ctx context.Context, s client.Object, chosen func(*machinev1.Machine) bool) []ctrl.Request {
	beside := client.InNamespace(s.GetNamespace())
	requests := r.requests(ctx, beside, client.MatchingFields{bySecret: s.GetName()})
	if chosen == nil {
		return requests
	}
	var machines machinev1.MachineList
	if err := r.cache.List(ctx, &machines, beside, client.MatchingFields{bySecret: ""}, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "listing objects to wake")
	}
	for i := range machines.Items {
		if m := &machines.Items[i]; chosen(m) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(m)})
		}
	}
	return requests
}

func (r *reconciler) requests(ctx context.Context, opts ...client.ListOption) (requests []ctrl.Request) {
	for _, key := range enqueue.All(ctx, r.cache, &machinev1.MachineList{}, opts...) {
		requests = append(requests, ctrl.Request{NamespacedName: key})
	}
	return requests
}
