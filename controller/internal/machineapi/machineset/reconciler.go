// Package machineset is the MachineSet controller. It gathers a set's members, asks
// package scaling what to do, and writes.
package machineset

import (
	"context"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/enqueue"
	"github.com/millwright-dev/millwright/controller/internal/kube/lenient"
	"github.com/millwright-dev/millwright/controller/internal/kube/write"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/scaling"
)

const retryScalingAfter = 5 * time.Second

// warnings are the events of conditions that become blocked.
var warnings = map[machinev1.ConditionType]string{
	v1alpha1.ConditionReconciled: "ReconcileError", v1alpha1.ConditionReplacingFreely: "ReplacementSlowed", v1alpha1.ConditionUpToDate: "RollStalled",
	v1alpha1.ConditionAnnotationsValid: "InvalidAnnotation", v1alpha1.ConditionOnPreferredSpec: "NoCapacity",
}

type reconciler struct {
	client client.Client
	// cache is enough for counts. What creates or deletes a Machine is decided on live.
	cache, live   client.Reader
	lister        *lister
	deleteMachine func(context.Context, disruption.Request, func(context.Context) error) (*disruption.Hold, error)
	events        events.EventRecorder
	clock         clock.PassiveClock
	// observed reports whether this process has heard from a Machine's actuator.
	observed func(*machinev1.Machine) bool
}

// pass is one reconciliation of one set.
type pass struct {
	*reconciler

	// set is always as last stored, and status is what it will be given.
	set      *machinev1.MachineSet
	status   machinev1.MachineSetStatus
	selector labels.Selector
	planner  *scaling.Planner
	// brake is nil unless it is on.
	brake *model.Brake
	now   time.Time
	again enqueue.Again
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	set := &machinev1.MachineSet{}
	if err := r.client.Get(ctx, req.NamespacedName, set); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := lenient.Err(set); err != nil {
		write.Event(r.events, set, corev1.EventTypeWarning, warnings[v1alpha1.ConditionReconciled], "Reconcile", err.Error())
		return ctrl.Result{}, nil
	}
	if model.HandedOver(set.Status.AuthoritativeAPI) {
		return ctrl.Result{}, nil
	}

	p := &pass{reconciler: r, set: set, status: *set.Status.DeepCopy(), now: r.clock.Now()}
	err := p.sync(ctx)
	if err == nil && set.DeletionTimestamp == nil {
		err = p.writeStatus(ctx)
	}
	if apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: batchDelay}, nil
	} else if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return p.again.Result, nil
}

func (p *pass) sync(ctx context.Context) (err error) {
	p.status.ObservedGeneration = p.set.Generation
	scaling.AnnotationFaults(p.set).Show(&p.status.Conditions, v1alpha1.ConditionAnnotationsValid, p.now)
	if p.selector, err = scaling.Validate(p.set); err != nil {
		p.show(condition.Blocked(v1alpha1.ConditionReconciled, v1alpha1.ReasonInvalidSpec, err.Error()))
		return nil
	}
	members, left, err := p.cachedMembers(ctx)
	if err != nil {
		return err
	}
	if p.set.DeletionTimestamp != nil {
		return p.release(ctx, left) // The rest are the garbage collector's.
	}
	p.again.RequeueAfter = scaling.Count(&p.status, p.set, members)
	if err := p.review(ctx, members); err != nil {
		return err
	}
	if held, isHeld := p.holdNewSet(len(members) + len(left)); isHeld {
		p.show(held)
		return p.storeRecords(ctx)
	}

	reconciled := condition.True(v1alpha1.ConditionReconciled)
	switch hold, err := p.act(ctx, members, left); {
	case apierrors.IsConflict(err):
		return err
	case err != nil:
		reconciled = condition.Blocked(v1alpha1.ConditionReconciled, v1alpha1.ReasonScalingFailed, err.Error())
		p.again.In(retryScalingAfter)
	case hold != nil:
		reconciled = condition.Pending(v1alpha1.ConditionReconciled, hold.Reason, hold.Message)
	}
	p.show(reconciled)
	p.show(scaling.ReplacingFreely(p.brake))
	return nil
}

// review makes the pass's Planner and brake, and shows what they find.
func (p *pass) review(ctx context.Context, members []scaling.Member) error {
	var actuators v1alpha1.ActuatorList
	if err := p.cache.List(ctx, &actuators, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	p.planner, p.brake = scaling.NewPlanner(p.set, members, actuators.Items, p.now), scaling.ReviewBrake(p.set, members, p.now)
	shown, hidden := p.planner.Conditions(members)
	for _, c := range shown {
		p.show(c)
	}
	p.status.Conditions = slices.DeleteFunc(p.status.Conditions, func(c machinev1.Condition) bool { return slices.Contains(hidden, c.Type) })
	if next := p.planner.NextChange(members); !next.IsZero() {
		p.again.In(next.Sub(p.now))
	}
	return nil
}

func (p *pass) show(c machinev1.Condition) { condition.Set(&p.status.Conditions, c, p.now) }

func (p *pass) writeStatus(ctx context.Context) error {
	before := p.set.Status
	if p.set.Status = p.status; write.Same(before, p.status) {
		return nil
	}
	if err := p.client.Status().Update(ctx, p.set); err != nil {
		return err
	}
	for t, reason := range warnings {
		if c, blocked := condition.NewlyBlocked(before.Conditions, p.status.Conditions, t); blocked {
			write.Event(p.events, p.set, corev1.EventTypeWarning, reason, "Reconcile", c.Message)
		}
	}
	return nil
}
