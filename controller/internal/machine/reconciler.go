// Package machine is the Machine controller. A pass gathers facts from the
// actuator and the Node, derives the status from them in one pure function, and
// writes only what changed.
package machine

import (
	"context"
	"errors"
	"reflect"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/authority"
	"github.com/millwright-dev/millwright/controller/internal/drain"
	"github.com/millwright-dev/millwright/controller/internal/leak"
	"github.com/millwright-dev/millwright/controller/internal/lenient"
	"github.com/millwright-dev/millwright/controller/internal/metrics"
)

type reconciler struct {
	// client reads its own writes, so no pass acts on a Machine older than the last one left.
	client client.Client
	// cache is for other objects, which need not wait for that.
	cache    client.Reader
	events   events.EventRecorder
	resolver *actuator.Resolver
	drainer  *drain.Drainer
	leaks    *leak.Detector
	watches  *actuator.Watches
	queue    workqueue.TypedRateLimitingInterface[ctrl.Request]
	memories memories
}

// pass is one reconciliation of one Machine.
type pass struct {
	*reconciler

	// machine is always as last stored; see edit.
	machine *machinev1.Machine
	memory  *memory
	facts   facts
	// again is how soon the next pass is wanted; zero is never.
	again time.Duration
}

// These end a pass that has no status to write.
var (
	// errReleased is for a Machine that is free to go.
	errReleased = errors.New("released")
	// errNotYet puts off a new Machine's first pass until its turn in a line that
	// is moving. It would have nothing to tell, and in a burst each write slows the rest.
	errNotYet = errors.New("not yet")
)

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	m := &machinev1.Machine{}
	if err := r.client.Get(ctx, req.NamespacedName, m); apierrors.IsNotFound(err) {
		r.memories.forget(req.NamespacedName)
		r.watches.Forget(req.NamespacedName)
		metrics.ForgetMachine(req.NamespacedName)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if err := lenient.Err(m); err != nil {
		r.warn(m, eventFailedValidate, err.Error())
		return ctrl.Result{}, nil
	}
	if authority.HandedOver(m.Status.AuthoritativeAPI) {
		return ctrl.Result{}, nil
	}

	p := &pass{reconciler: r, machine: m, memory: r.memories.of(m, time.Now())}
	err := p.gather(ctx)
	if err == nil {
		err = p.writeStatus(ctx)
	}
	switch {
	case errors.Is(err, errReleased), errors.Is(err, errNotYet), apierrors.IsNotFound(err):
		return ctrl.Result{}, nil
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: 50 * time.Millisecond}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	if a := p.facts.answer; a.instance != nil || a.failure != nil {
		p.memory.vetted.Store(true)
	}
	return ctrl.Result{RequeueAfter: p.again}, nil
}

// gather takes the Machine's next steps, and notes what it learns in p.facts.
func (p *pass) gather(ctx context.Context) error {
	var err error
	switch {
	case p.machine.DeletionTimestamp != nil:
		err = p.tearDown(ctx)
	case phaseOf(p.machine) == machinev1.PhaseFailed:
		p.watches.Forget(p.key())
	default:
		err = p.bringUp(ctx)
	}
	// An admission rule, say, belongs in the status and not only in the log.
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		p.facts.answer = refusal(err)
		p.comeBackIn(maxBackoff)
		return nil
	}
	return err
}

func (p *pass) writeStatus(ctx context.Context) error {
	p.facts.now = time.Now()
	before := p.machine.Status
	p.machine.Status = deriveStatus(p.machine, p.facts)
	if same(&before, &p.machine.Status) {
		return nil
	}
	if err := p.client.Status().Update(ctx, p.machine); err != nil {
		return err
	}
	p.announce(ctx, before)
	return nil
}

// edit stores a change to the Machine's metadata or spec, if it is one, and only
// if nobody else has changed the Machine since it was read.
func (p *pass) edit(ctx context.Context, change func(*machinev1.Machine)) error {
	edited := p.machine.DeepCopy()
	change(edited)
	if same(p.machine, edited) {
		return nil
	}
	if err := p.client.Patch(ctx, edited, client.MergeFromWithOptions(p.machine, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	p.machine = edited
	return nil
}

// same is quick to say yes, which is the usual answer. Only the slow comparison
// knows that an empty list and none are stored alike.
func same[T any](a, b *T) bool { return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b) }

func (p *pass) comeBackIn(d time.Duration) {
	if d = max(d, time.Millisecond); p.again == 0 || d < p.again {
		p.again = d
	}
}

func (p *pass) key() types.NamespacedName { return client.ObjectKeyFromObject(p.machine) }
