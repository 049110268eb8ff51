package powercycle

import (
	"context"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/brake"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/node"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	timeoutAnnotation = "remediation.metal3.io/power-on-will-timeout-at"
	roleLabel         = "machine.openshift.io/cluster-api-machine-role"
	defaultTimeout    = 20 * time.Minute
)

func (c *cycle) step(ctx context.Context) error {
	requested := has(c.machine, v1alpha1.ExternalRemediationAnnotation)
	// The condition goes first: it is what has the power put back on, whatever happens next.
	if condition.Get(c.machine.Status.Conditions, v1alpha1.ConditionPowerCycled).Type == "" {
		if err := c.waitFor(ctx, v1alpha1.ReasonPoweringOff, "power cycle: switching off"); err != nil {
			return err
		}
	}
	t, failure := c.resolver.Resolve(ctx, c.machine, false)
	switch {
	case failure != nil:
		return c.blocked(ctx, failure)
	case t == nil || t.Placement == nil:
		return nil
	case !t.Can(actuatorv1.Capability_CAPABILITY_SET_POWER) && requested:
		return c.blocked(ctx, actuator.Blocker(v1alpha1.ReasonUnsupported, "actuator %s cannot set power", t.Placement.Actuator))
	case !t.Can(actuatorv1.Capability_CAPABILITY_SET_POWER):
		return c.finish(ctx)
	case requested && !has(c.machine, v1alpha1.PoweredOffAnnotation):
		return c.fence(ctx, t)
	default:
		return c.revive(ctx, t, requested)
	}
}

// fence deletes the Node, which frees its pods to run elsewhere. That is safe
// only once they cannot still be running here.
func (c *cycle) fence(ctx context.Context, t *actuator.Target) error {
	instance, failure := t.SetPower(ctx, t.Machine, actuatorv1.Power_POWER_OFF)
	if failure != nil {
		return c.blocked(ctx, failure)
	}
	if instance.GetPower() != actuatorv1.Power_POWER_OFF {
		return c.waitFor(ctx, v1alpha1.ReasonPoweringOff, "power cycle: switching off")
	}
	n, err := node.Of(ctx, c.cache, c.machine)
	if err != nil {
		return err
	}
	if n != nil {
		if err := c.edit(ctx, func(m *machinev1.Machine) { backUp(m, n) }); err != nil {
			return err
		}
		if err := c.client.Delete(ctx, n, client.Preconditions{UID: &n.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
		// A kubelet cannot register again while a finalizer holds its old Node.
		return c.waitFor(ctx, v1alpha1.ReasonPoweringOff, fmt.Sprintf("power cycle: the power is off; deleting Node %s", n.Name))
	}
	return c.edit(ctx, func(m *machinev1.Machine) { m.Annotations[v1alpha1.PoweredOffAnnotation] = "" })
}

// revive switches the power on, and waits for the Node unless the request was withdrawn.
func (c *cycle) revive(ctx context.Context, t *actuator.Target, requested bool) error {
	instance, failure := t.SetPower(ctx, t.Machine, actuatorv1.Power_POWER_ON)
	if failure != nil {
		return c.blocked(ctx, failure)
	}
	n, err := node.Of(ctx, c.cache, c.machine)
	if err == nil && n != nil {
		err = c.restore(ctx, n)
	}
	if err != nil {
		return err
	}

	// A Ready Node is proof of power, even if the actuator cannot tell.
	on := instance.GetPower() == actuatorv1.Power_POWER_ON
	if n != nil && node.IsReady(n) && (requested || has(c.machine, v1alpha1.PoweredOffAnnotation)) || on && !requested {
		return c.finish(ctx)
	}
	if requested {
		if late, err := c.overdue(ctx); err != nil {
			return err
		} else if late {
			return c.giveUp(ctx, instance)
		}
	}
	if on {
		return c.waitFor(ctx, v1alpha1.ReasonWaitingForNode, "power cycle: waiting for the Node to come back")
	}
	return c.waitFor(ctx, v1alpha1.ReasonPoweringOn, "power cycle: switching on")
}

// overdue starts the clock, now that the actuator has taken the power-on, and
// reports whether it has run out and the check that asked would still act.
func (c *cycle) overdue(ctx context.Context) (bool, error) {
	check := &machinev1.MachineHealthCheck{}
	key := client.ObjectKey{Namespace: c.machine.Namespace, Name: c.machine.Annotations[v1alpha1.RemediatedByAnnotation]}
	if err := c.cache.Get(ctx, key, check); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	timeout := ptr.Deref(check.Spec.NodeStartupTimeout, metav1.Duration{Duration: defaultTimeout}).Duration
	if timeout <= 0 {
		return false, nil
	}
	deadline, err := time.Parse(time.RFC3339, c.machine.Annotations[timeoutAnnotation])
	if err != nil {
		return false, c.edit(ctx, func(m *machinev1.Machine) {
			m.Annotations[timeoutAnnotation] = time.Now().Add(timeout + time.Second).UTC().Format(time.RFC3339)
		})
	}
	_, paused := check.Annotations[v1alpha1.PausedAnnotation]
	restricted := condition.Get(check.Status.Conditions, machinev1.RemediationAllowedCondition).Status == corev1.ConditionFalse
	// After a restart, the Node may be back and only waiting to be linked.
	return time.Now().After(deadline) && !paused && !restricted && c.vetted(c.machine), nil
}

func (c *cycle) giveUp(ctx context.Context, instance *actuatorv1.Instance) error {
	const cause = "the Node was not Ready in time after a power cycle"
	var spared string
	switch {
	case metav1.GetControllerOf(c.machine) == nil:
		spared = "nothing would replace it"
	case c.machine.Labels[roleLabel] == "master":
		spared = "it is part of the control plane"
	case instance.GetIrreplaceable():
		spared = "its instance could not be made again"
	default:
		err := brake.Delete(ctx, c.client, c.machine, cause)
		if err == nil {
			c.announce(corev1.EventTypeNormal, "MachineDeleted", cause)
		}
		return err
	}
	return c.blocked(ctx, actuator.Blocker(v1alpha1.ReasonPowerCycleTimedOut, "%s; the Machine is kept, as %s", cause, spared))
}

func (c *cycle) finish(ctx context.Context) error {
	err := c.edit(ctx, func(m *machinev1.Machine) {
		for _, key := range []string{
			v1alpha1.ExternalRemediationAnnotation, v1alpha1.RemediatedByAnnotation, v1alpha1.PoweredOffAnnotation,
			timeoutAnnotation, labelsBackup, annotationsBackup,
		} {
			delete(m.Annotations, key)
		}
	})
	if err != nil {
		return err
	}
	return c.show(ctx, machinev1.Condition{})
}
