// Package machineset is the MachineSet controller.
package machineset

import (
	"context"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/authority"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/lenient"
)

const (
	retryScalingAfter = 5 * time.Second

	eventReconcileError = "ReconcileError"
	eventBrakeOn        = "ReplacementSlowed"
	eventRollStalled    = "RollStalled"
)

type reconciler struct {
	client client.Client
	// cache is enough for counts. What creates or deletes a Machine is decided on live.
	cache, live client.Reader
	events      events.EventRecorder
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	set := &machinev1.MachineSet{}
	if err := r.client.Get(ctx, req.NamespacedName, set); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := lenient.Err(set); err != nil {
		r.warn(set, eventReconcileError, err.Error())
		return ctrl.Result{}, nil
	}
	if set.DeletionTimestamp != nil || authority.HandedOver(set.Status.AuthoritativeAPI) {
		return ctrl.Result{}, nil // It is the garbage collector's, or Cluster API's.
	}

	status, again, err := r.sync(ctx, set)
	if err == nil {
		err = r.writeStatus(ctx, set, status)
	}
	if apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: gather}, nil
	} else if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{RequeueAfter: again}, nil
}

// sync scales a set, and returns its status and when that will next change by itself.
func (r *reconciler) sync(ctx context.Context, set *machinev1.MachineSet) (machinev1.MachineSetStatus, time.Duration, error) {
	status := *set.Status.DeepCopy()
	status.ObservedGeneration = set.Generation
	selector, err := Validate(set)
	if err != nil {
		condition.Set(&status.Conditions, condition.Blocked(v1alpha1.ConditionReconciled, v1alpha1.ReasonInvalidSpec, err.Error()), time.Now())
		return status, 0, nil
	}
	all, err := r.cachedMembers(ctx, set, selector)
	if err != nil {
		return status, 0, err
	}
	again := count(&status, set, staying(all), time.Now())
	rolling, err := r.beginRoll(ctx, set, &status, all)
	if err != nil {
		return status, 0, err
	}
	step := plan(set, rolling, all)
	settled := step.Create+len(step.Delete) == 0 && !slices.ContainsFunc(all, member.orphan)

	b, err := r.reviewBrake(ctx, set, staying(all))
	if err == nil && !settled {
		err = r.scale(ctx, set, selector, all, b, rolling)
	}
	if err == nil {
		err = r.updateInPlace(ctx, set, rolling, all)
	}
	if apierrors.IsConflict(err) {
		return status, 0, err
	}
	reconciled := condition.True(v1alpha1.ConditionReconciled)
	if err != nil {
		reconciled = condition.Blocked(v1alpha1.ConditionReconciled, v1alpha1.ReasonScalingFailed, err.Error())
	}
	if err != nil || !settled {
		// Whatever was written wakes the set again; this is for what was not.
		again = retryScalingAfter
		if b != nil && time.Until(b.Next.Time) > 0 {
			again = min(again, time.Until(b.Next.Time)+time.Millisecond)
		}
	}
	condition.Set(&status.Conditions, reconciled, time.Now())
	condition.Set(&status.Conditions, brakeCondition(b), time.Now())
	return status, again, nil
}

func (r *reconciler) writeStatus(ctx context.Context, set *machinev1.MachineSet, status machinev1.MachineSetStatus) error {
	if equality.Semantic.DeepEqual(set.Status, status) {
		return nil
	}
	before := set.Status.Conditions
	set.Status = status
	if err := r.client.Status().Update(ctx, set); err != nil {
		return err
	}
	for t, reason := range map[machinev1.ConditionType]string{
		v1alpha1.ConditionReconciled: eventReconcileError, v1alpha1.ConditionReplacingFreely: eventBrakeOn, v1alpha1.ConditionUpToDate: eventRollStalled,
	} {
		if c := condition.Get(status.Conditions, t); c.Severity == machinev1.ConditionSeverityWarning && c.Reason != condition.Get(before, t).Reason {
			r.warn(set, reason, c.Message)
		}
	}
	return nil
}

func (r *reconciler) warn(set *machinev1.MachineSet, reason, message string) {
	r.events.Eventf(set, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", condition.Clip(message, condition.MaxEventNote))
}
