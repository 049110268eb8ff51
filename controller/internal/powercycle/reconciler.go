// Package powercycle remediates a Machine by switching its instance off and on,
// through any actuator that has SetPower. Its state is in OpenShift's own
// annotations, so a cycle survives a restart and a change of controller.
package powercycle

import (
	"context"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/authority"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/lenient"
)

const (
	poll        = time.Second
	pollBlocked = 5 * time.Second
)

type reconciler struct {
	client   client.Client
	cache    client.Reader
	events   events.EventRecorder
	resolver *actuator.Resolver
	// vetted is as for the health check.
	vetted func(*machinev1.Machine) bool
}

// Setup adds the power cycle's controller to a manager.
func Setup(mgr ctrl.Manager, resolver *actuator.Resolver, vetted func(*machinev1.Machine) bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("powercycle").
		For(&machinev1.Machine{}, builder.WithPredicates(
			predicate.AnnotationChangedPredicate{},
			predicate.NewPredicateFuncs(func(m client.Object) bool { return cycling(m.(*machinev1.Machine)) }))).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 2 * actuator.MaxCalls,
			ReconciliationTimeout:   2 * time.Minute,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](poll, pollBlocked),
		}).
		Complete(&reconciler{mgr.GetClient(), mgr.GetCache(), mgr.GetEventRecorder("millwright.dev/powercycle"), resolver, vetted})
}

func has(m *machinev1.Machine, annotation string) bool {
	_, ok := m.Annotations[annotation]
	return ok
}

// cycling also holds once a request is withdrawn, until the power is back on.
func cycling(m *machinev1.Machine) bool {
	return has(m, v1alpha1.ExternalRemediationAnnotation) || condition.Get(m.Status.Conditions, v1alpha1.ConditionPowerCycled).Type != ""
}

// cycle is one pass over one Machine.
type cycle struct {
	*reconciler

	// machine is always as last stored.
	machine *machinev1.Machine
	again   time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	m := &machinev1.Machine{}
	if err := r.client.Get(ctx, req.NamespacedName, m); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !cycling(m) || m.DeletionTimestamp != nil || ptr.Deref(m.Status.Phase, "") == machinev1.PhaseFailed ||
		authority.HandedOver(m.Status.AuthoritativeAPI) {
		return ctrl.Result{}, nil
	}
	if err := lenient.Err(m); err != nil {
		return ctrl.Result{}, err
	}
	c := &cycle{reconciler: r, machine: m, again: poll}
	if err := c.step(ctx); err != nil && !apierrors.IsConflict(err) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{RequeueAfter: c.again}, nil
}

func (c *cycle) edit(ctx context.Context, change func(*machinev1.Machine)) error {
	before := c.machine.DeepCopy()
	if change(c.machine); equality.Semantic.DeepEqual(before, c.machine) {
		return nil
	}
	return c.client.Patch(ctx, c.machine, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (c *cycle) waitFor(ctx context.Context, reason, message string) error {
	return c.show(ctx, condition.Pending(v1alpha1.ConditionPowerCycled, reason, message))
}

func (c *cycle) blocked(ctx context.Context, f *actuator.Failure) error {
	c.again = max(pollBlocked, f.RetryDelay)
	return c.show(ctx, condition.Blocked(v1alpha1.ConditionPowerCycled, f.Reason, "power cycle: "+f.Message))
}

// show stores the PowerCycled condition; the zero condition removes it.
func (c *cycle) show(ctx context.Context, now machinev1.Condition) error {
	conditions := &c.machine.Status.Conditions
	before := condition.Get(*conditions, v1alpha1.ConditionPowerCycled)
	if now.Type == "" {
		*conditions = slices.DeleteFunc(*conditions, func(old machinev1.Condition) bool { return old == before })
	} else {
		condition.Set(conditions, now, time.Now())
	}
	if before == condition.Get(*conditions, v1alpha1.ConditionPowerCycled) {
		return nil
	}
	if err := c.client.Status().Update(ctx, c.machine); err != nil {
		return err
	}
	if now.Severity == machinev1.ConditionSeverityWarning && now.Reason != before.Reason {
		c.announce(corev1.EventTypeWarning, "PowerCycleBlocked", now.Message)
	}
	return nil
}

func (c *cycle) announce(kind, reason, message string) {
	c.events.Eventf(c.machine, nil, kind, reason, "Remediate", "%s", condition.Clip(message, condition.MaxEventNote))
}
