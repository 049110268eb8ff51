// Package leak reports instances and parts that have this installation's stamp and no Machine.
// It deletes those that a person names, and those whose Machine vanished with no provider ID.
package leak

import (
	"context"
	"errors"
	"sync"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/ipam"
)

const (
	// soon lets the work that led to a scope begin first.
	soon = 2 * time.Second
	// A scope is listed at the first rate, or at the second while something is amiss.
	restEvery, recheckEvery = 5 * time.Minute, 20 * time.Second
	// lag is how far a cloud's listing may be behind.
	lag = 2 * time.Minute
	// accessLife is longer than the pause between two calls about a scope's Machines or sets.
	accessLife = 20 * time.Minute
)

// scopeKey is one scope of one Actuator.
type scopeKey struct{ actuator, scope string }

// leakKey tells one leak from all others. A twin has the same UID, and a host that is used again the same provider ID.
type leakKey struct {
	scope, name string
	uid         types.UID
}

func keyOf(leak v1alpha1.Leak) leakKey { return leakKey{leak.Scope, leak.Name(), leak.UID} }

type queue = workqueue.TypedRateLimitingInterface[scopeKey]

// Detector learns of scopes from the other controllers, and lists each now and then.
type Detector struct {
	client    client.Client
	resolver  *instance.Resolver
	clock     clock.PassiveClock
	namespace string

	// ways has the latest way into each scope, and suspects the scopes that have just lost a Machine.
	ways, suspects *cache.Expiring
	// released has the UIDs of Machines whose instances were seen to go, and the leakKey of what a command has deleted.
	released   *cache.Expiring
	scopeByUID sync.Map // a Machine's UID to its scopeKey

	// queue is made early, as calls may end before the controller starts.
	queue queue
}

// Setup adds the controllers to a manager that works in namespace.
func Setup(mgr ctrl.Manager, queues *instance.Queues, claims *ipam.Claims, namespace string) error {
	d := &Detector{
		client: mgr.GetClient(), resolver: &queues.Resolver, clock: clock.RealClock{}, namespace: namespace,
		ways: cache.NewExpiring(), suspects: cache.NewExpiring(), released: cache.NewExpiring(),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[scopeKey]()),
	}
	queues.Observer = d
	r := &reaper{
		client: d.client, clock: d.clock, calls: queues.NewTracker(), claims: claims, namespace: namespace, released: d.isReleased,
		providerIDs: map[types.NamespacedName]string{}, bookmarkedAt: map[string]time.Time{},
	}
	if err := errors.Join(r.setup(mgr), (&deleter{detector: d, api: mgr.GetAPIReader()}).setup(mgr)); err != nil {
		return err
	}
	return builder.TypedControllerManagedBy[scopeKey](mgr).Named("leak").
		Watches(&v1alpha1.Actuator{}, handler.TypedFuncs[client.Object, scopeKey]{CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			for _, scope := range e.Object.(*v1alpha1.Actuator).Status.Scopes {
				q.AddAfter(scopeKey{e.Object.GetName(), scope.Name}, soon)
			}
		}}).
		Watches(&machinev1.Machine{}, handler.TypedFuncs[client.Object, scopeKey]{DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
			if at, unreleased := d.scopeByUID.LoadAndDelete(e.Object.GetUID()); unreleased {
				d.suspects.Set(at, true, lag)
				q.AddAfter(at.(scopeKey), soon)
			}
		}}).
		WithOptions(controller.TypedOptions[scopeKey]{
			MaxConcurrentReconciles: 8,
			NewQueue:                func(string, workqueue.TypedRateLimiter[scopeKey]) queue { return d.queue },
		}).
		Complete(d)
}

// Reached records the scope that a call has named. A MachineSet's template has no UID.
func (d *Detector) Reached(uid types.UID, access instance.ScopeAccess) {
	at := scopeKey{access.Actuator, access.Name}
	if uid != "" {
		d.scopeByUID.Store(uid, at)
	}
	last, known := d.access(at)
	if access.Placement == "" && last.Placement != "" && access.Namespace == last.Namespace {
		access.Placement = last.Placement
	}
	d.ways.Set(at, access, accessLife)
	if !known || last.Placement == "" && access.Placement != "" {
		d.queue.AddAfter(at, soon)
	}
}

// Released records that a Machine's instance is gone, whatever a listing may yet say.
func (d *Detector) Released(uid types.UID) {
	d.released.Set(uid, true, lag)
	d.scopeByUID.Delete(uid)
}

func (d *Detector) isReleased(uid types.UID) bool {
	_, released := d.released.Get(uid)
	return released
}

func (d *Detector) access(at scopeKey) (instance.ScopeAccess, bool) {
	access, ok := d.ways.Get(at)
	if !ok {
		return instance.ScopeAccess{}, false
	}
	return access.(instance.ScopeAccess), true
}
