// Package machine is the Machine controller. A pass gathers facts from the latest Report
// and the Node, derives the status from them in one pure function, and writes only what changed.
package machine

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/disruption/drain"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/enqueue"
	"github.com/millwright-dev/millwright/controller/internal/kube/lenient"
	"github.com/millwright-dev/millwright/controller/internal/kube/metrics"
	"github.com/millwright-dev/millwright/controller/internal/kube/write"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/ipam"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// retryAfter is how soon to try again what the API server has refused.
const retryAfter = 10 * time.Second

// cacheLag is how soon to look again when the cache is behind.
const cacheLag = 50 * time.Millisecond

type reconciler struct {
	// client reads its own writes, so no pass acts on a Machine older than the last one left.
	client client.Client
	// cache is for other objects, which need not wait for that, and live for the few that must not lag at all.
	cache, live         client.Reader
	events, powerEvents events.EventRecorder
	clock               clock.PassiveClock
	calls               *instance.Tracker
	gate                gate
	claims              *ipam.Claims
	turns               *turns
	memories            sync.Map // types.NamespacedName to *memory
}

// gate is a disruption.Gate.
type gate interface {
	Admit(context.Context, disruption.Request) (*disruption.Hold, error)
	Drain(context.Context, disruption.Request) (drain.Result, *disruption.Hold, error)
	Cordon(context.Context, disruption.Request) (*disruption.Hold, error)
	Uncordon(context.Context, *corev1.Node) error
	Delete(context.Context, disruption.Request, func(context.Context) error) (*disruption.Hold, error)
	DeleteNode(context.Context, disruption.Request) error
	ReadNode(ctx context.Context, name string) (*corev1.Node, *coordinationv1.Lease, error)
}

// memory is what one pass of a Machine hands to the next.
type memory struct {
	uid types.UID
	// observed is set once a pass has stored what it found out. Health checks read it.
	observed atomic.Bool
	// released is set once the finalizer is off. The write that ends an object
	// has no version for the cache to wait for.
	released bool
	// ignoresCase is what the actuator says of its provider IDs.
	ignoresCase bool
	// drained is the condition as last decided. The stored one may be behind.
	drained machinev1.Condition
	// drainEnded is set once a deletion's drain has ended, and cleared by a pause or a hook.
	drainEnded bool
	// heldByHook is whether the last pass found a preTerminate hook.
	heldByHook bool
	// emptiedAhead is set once a reclaim's drain has found no pods.
	emptiedAhead bool
	// volumesSince is when the drain was left with only volumes to wait for.
	volumesSince time.Time
	// progressSince is when the progress that has not been stored began to wait.
	progressSince time.Time
	// existsUnstored is set while the stored status has yet to say that the instance exists.
	existsUnstored bool
	// failureMessage is the one last stored, which the cache does not show. It is nil while that is not known.
	failureMessage *string
	// foundAbsent is set once a deleted Machine has turned out to have no instance to confirm.
	foundAbsent bool
	// awaitsAddressesSince is when an unbroken run of Creates first found no instance, and asked for addresses.
	awaitsAddressesSince time.Time
	// These follow the Node of an instance that has another installation's stamp.
	lastRenewal *coordinationv1.Lease
	renewedHere bool
}

// pass is one reconciliation of one Machine.
type pass struct {
	*reconciler
	// machine is always as last stored; see edit.
	machine *machinev1.Machine
	memory  *memory
	facts   facts
	again   enqueue.Again
	// skipStatus is set if the Machine is free to go, or has nothing to tell yet.
	skipStatus bool
	// wantGiven is set once this pass has told the queue what it wants.
	wantGiven bool
	// waitsInLine is set if the status has progress to tell, and it is not the Machine's turn.
	waitsInLine bool
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	m := &machinev1.Machine{}
	p := &pass{reconciler: r, machine: m}
	defer func() {
		if !p.waitsInLine {
			r.turns.leave(req.NamespacedName)
		}
	}()
	err := r.client.Get(ctx, req.NamespacedName, m)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if apierrors.IsNotFound(err) || model.HandedOver(m.Status.AuthoritativeAPI) {
		r.calls.Forget(req.NamespacedName)
		r.memories.Delete(req.NamespacedName)
		metrics.ForgetMachine(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	p.memory, p.facts.now = r.memoryOf(m), r.clock.Now()
	// A status that was restored along with the Machine says nothing of whose the instance is.
	owned := condition.Get(m.Status.Conditions, v1alpha1.ConditionInstanceOwned)
	if _, confirmed := model.OwnershipOf(m); confirmed || owned.Status == corev1.ConditionFalse {
		p.facts.owned = owned
	}
	if p.memory.existsUnstored {
		p.facts.note(condition.True(machinev1.InstanceExistsCondition))
	}
	if fault := lenient.Err(m); fault != nil {
		p.want(ctx, instance.None)
		p.warn(eventFailedValidate, fault.Error())
		return ctrl.Result{}, nil
	}

	err = p.runStages(ctx)
	if err == nil && !p.skipStatus {
		err = p.writeStatus(ctx)
	}
	if apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: cacheLag}, nil
	} else if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// A Node that has joined cannot be linked before the instance is confirmed.
	report := p.facts.report
	if found := report.Instance != nil || report.Failure != nil && (p.facts.owned.Type != "" || !model.WasProvisioned(m)); found && !p.waitsInLine {
		p.memory.observed.Store(true)
	}
	return p.again.Result, nil
}

// runStages takes the Machine's next steps, and notes what it learns in p.facts.
func (p *pass) runStages(ctx context.Context) (err error) {
	if err := errors.Join(p.notePause(ctx), p.noteDoNotDisrupt(ctx), p.noteInput(ctx)); err != nil {
		return err
	}
	switch {
	case p.machine.DeletionTimestamp != nil:
		err = p.reconcileDelete(ctx)
	case model.Phase(p.machine) != machinev1.PhaseFailed || failedAsMissing(p.machine):
		err = p.reconcileNormal(ctx)
	}
	if !p.wantGiven {
		p.want(ctx, instance.None)
	}
	// An admission rule, say, belongs in the status and not only in the log.
	if isRefusal(err) {
		p.block(model.Blocker(v1alpha1.ReasonWriteRefused, "the API server refused a write: %s", condition.StableError(err)))
		return nil
	}
	return err
}

func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}

// want tells the queue what to do next, and takes its latest Report as a fact.
func (p *pass) want(ctx context.Context, goal instance.Goal) {
	r := p.calls.Sync(ctx, p.key(), instance.Want{Machine: p.machine, Goal: goal, Power: p.facts.power, Addresses: p.facts.poolAddresses})
	p.wantGiven = true
	if goal == instance.None {
		return
	}
	p.memory.ignoresCase = p.memory.ignoresCase || r.IgnoresCase
	p.facts.report = r
	if r.Fresh && r.Failure != nil && r.Failure.Reason != v1alpha1.ReasonPaused {
		countFailure(p.machine, r.Failure)
	}
	if r.Fresh && len(r.Warnings) > 0 {
		p.warn(eventProviderSpecWarning, strings.Join(r.Warnings, "; "))
	}
}

// block shows a blocker that the pass has found for itself, in place of the Report.
func (p *pass) block(blocker *model.Failure) {
	p.facts.report = instance.Report{Failure: blocker}
	countFailure(p.machine, blocker)
	p.again.In(retryAfter)
}

func (p *pass) writeStatus(ctx context.Context) error {
	before := p.machine.Status
	p.machine.Status = deriveStatus(p.machine, p.facts)
	const exists = machinev1.InstanceExistsCondition
	p.memory.existsUnstored = condition.IsTrue(p.machine.Status.Conditions, exists) && !condition.IsTrue(before.Conditions, exists)
	failure, withheld := p.failureToStore(ctx)
	if write.Same(&before, &p.machine.Status) {
		p.memory.progressSince = time.Time{}
		if failure == "" && !withheld {
			return nil
		}
		if stored, err := p.storedFailure(ctx); stored == failure || err != nil {
			return err
		}
	} else if failure == "" && !withheld && isOnlyProgress(before, p.machine.Status) && p.awaitTurn() {
		return nil
	}
	p.memory.failureMessage = nil // A write that fails may have been stored all the same.
	if err := p.storeStatus(ctx, failure); err != nil {
		return err
	}
	p.memory.failureMessage, p.memory.progressSince, p.memory.existsUnstored = &failure, time.Time{}, false
	p.emitEvents(ctx, before)
	return nil
}

// edit stores a change to the Machine's metadata or spec, unless someone else has changed it meanwhile.
func (p *pass) edit(ctx context.Context, change func(*machinev1.Machine)) (err error) {
	p.machine, err = write.Edit(ctx, p.client, p.machine, change)
	return err
}

// confirmedID is the provider ID that a Node may be taken by, or "".
func (p *pass) confirmedID() string {
	o, _ := model.ReadOwnership(p.facts.owned, p.machine.UID)
	return o.ProviderID
}

func (p *pass) key() types.NamespacedName { return client.ObjectKeyFromObject(p.machine) }

func (p *pass) has(annotation string) bool {
	return metav1.HasAnnotation(p.machine.ObjectMeta, annotation)
}

func (r *reconciler) memoryOf(m *machinev1.Machine) *memory {
	key := client.ObjectKeyFromObject(m)
	if mem, ok := r.memories.Load(key); ok && mem.(*memory).uid == m.UID {
		return mem.(*memory)
	}
	mem := &memory{uid: m.UID}
	r.memories.Store(key, mem)
	return mem
}

func (r *reconciler) observedSinceStart(m *machinev1.Machine) bool {
	mem, ok := r.memories.Load(client.ObjectKeyFromObject(m))
	return ok && mem.(*memory).uid == m.UID && mem.(*memory).observed.Load()
}
