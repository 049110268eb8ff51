package machine

import (
	"context"
	"errors"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/drain"
	"github.com/millwright-dev/millwright/controller/internal/enqueue"
	"github.com/millwright-dev/millwright/controller/internal/leak"
	"github.com/millwright-dev/millwright/controller/internal/node"
	"github.com/millwright-dev/millwright/controller/internal/secret"
)

// Cache indexes. The first two are on Machines and on Nodes.
const (
	byProviderID = "providerID"
	byAddress    = "internalIP"
	bySecret     = "secret"
)

// Setup adds the Machine controller to a manager. The function that it returns
// reports whether a Machine's status has been brought up to date since start-up.
func Setup(ctx context.Context, mgr ctrl.Manager, resolver *actuator.Resolver, drainer *drain.Drainer, leaks *leak.Detector) (vetted func(*machinev1.Machine) bool, _ error) {
	r := &reconciler{
		client: mgr.GetClient(), cache: mgr.GetCache(), events: mgr.GetEventRecorder("millwright.dev/machine"),
		resolver: resolver, drainer: drainer, leaks: leaks,
	}
	err := errors.Join(
		index(ctx, mgr, &machinev1.Machine{}, byProviderID, func(m *machinev1.Machine) []string { return nonEmpty(actuator.ProviderID(m)) }),
		index(ctx, mgr, &machinev1.Machine{}, byAddress, func(m *machinev1.Machine) []string { return internalIPs(m.Status.Addresses) }),
		index(ctx, mgr, &machinev1.Machine{}, bySecret, actuator.SecretNames),
		index(ctx, mgr, &corev1.Node{}, byProviderID, func(n *corev1.Node) []string { return nonEmpty(n.Spec.ProviderID) }),
		index(ctx, mgr, &corev1.Node{}, byAddress, linkAddress),
	)
	if err != nil {
		return nil, err
	}
	return r.memories.vetted, ctrl.NewControllerManagedBy(mgr).
		For(&machinev1.Machine{}).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.machinesOfNode), builder.WithPredicates(node.Changed)).
		WatchesMetadata(secret.Metadata(), handler.EnqueueRequestsFromMapFunc(r.machinesOfSecret)).
		Watches(&v1alpha1.Actuator{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return r.requests(ctx) // Any Actuator can make any Machine's route ambiguous.
		})).
		WatchesRawSource(source.Func(r.start)).
		WithOptions(controller.Options{
			// Enough that several hung actuators still leave workers for the rest.
			MaxConcurrentReconciles: 8 * actuator.MaxCalls,
			ReconciliationTimeout:   2 * time.Minute,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, maxBackoff),
		}).
		Complete(r)
}

// start runs before the first pass, and only on the leader.
func (r *reconciler) start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.queue = queue
	r.watches = actuator.NewWatches(ctx, func(key types.NamespacedName) {
		if r.memories.wake(key) {
			queue.Add(ctrl.Request{NamespacedName: key})
		}
	})
	return nil
}

func (r *reconciler) machinesOfNode(ctx context.Context, obj client.Object) []ctrl.Request {
	n := obj.(*corev1.Node)
	requests := r.requests(ctx, client.MatchingFields{byProviderID: n.Spec.ProviderID})
	for _, ip := range linkAddress(n) {
		requests = append(requests, r.requests(ctx, client.MatchingFields{byAddress: ip})...)
	}
	if key, linked := node.MachineOf(n); linked {
		requests = append(requests, ctrl.Request{NamespacedName: key})
	}
	return requests
}

func (r *reconciler) machinesOfSecret(ctx context.Context, s client.Object) []ctrl.Request {
	beside := client.InNamespace(s.GetNamespace())
	requests := r.requests(ctx, beside, client.MatchingFields{bySecret: s.GetName()})
	chosen := r.resolver.Pool.Chooses(s.GetName())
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

// linkAddress is the address that a Node may be linked by: its first InternalIP,
// and none if it has a provider ID to go by.
func linkAddress(n *corev1.Node) []string {
	if ips := internalIPs(n.Status.Addresses); len(ips) > 0 && n.Spec.ProviderID == "" {
		return ips[:1]
	}
	return nil
}

func nonEmpty(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func index[T client.Object](ctx context.Context, mgr ctrl.Manager, kind T, name string, values func(T) []string) error {
	return mgr.GetFieldIndexer().IndexField(ctx, kind, name, func(obj client.Object) []string { return values(obj.(T)) })
}
