package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/policy"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

func (e Explainer) deletion(m *machinev1.Machine, waiting machinev1.Condition) Cause {
	c := from(waiting)
	// A hook's condition is false from when the hook was set, but holds nothing until its turn.
	for _, turn := range []time.Time{m.DeletionTimestamp.Time, condition.Get(m.Status.Conditions, machinev1.MachineDrained).LastTransitionTime.Time} {
		if turn.After(c.Since) {
			c.Since = turn
		}
	}
	switch waiting.Type {
	case machinev1.MachineDrainable:
		e.hooks(&c, m, "preDrain", m.Spec.LifecycleHooks.PreDrain)
	case machinev1.MachineTerminable:
		e.hooks(&c, m, "preTerminate", m.Spec.LifecycleHooks.PreTerminate)
	case machinev1.MachineDrained:
		e.drain(&c, m)
	case v1alpha1.ConditionInstanceDeleted:
		e.termination(&c, m)
	default:
		if owned := condition.Get(m.Status.Conditions, v1alpha1.ConditionInstanceOwned); owned.Reason == v1alpha1.ReasonAnotherInstallation && slices.Contains(m.Finalizers, machinev1.MachineFinalizer) {
			c.State, c.Reason, c.Message, c.Meaning = Progressing, owned.Reason, owned.Message, "its Node's Lease has yet to show whose the instance is"
			c.then("If the Lease is renewed, the instance is deleted; if it runs out, the Machine goes alone")
			c.step("Nothing is needed but to wait", e.kubectl("kube-node-lease", "get", "leases"))
			break
		}
		c.State, c.Reason, c.Meaning = Progressing, ReasonDeleting, "it is being deleted"
		c.Message = "finalizers: " + strings.Join(m.Finalizers, ", ")
		c.then("It goes when each finalizer's owner has removed it")
	}
	return c
}

func (e Explainer) hooks(c *Cause, m *machinev1.Machine, stage string, hooks []machinev1.LifecycleHook) {
	c.Meaning = "a " + stage + " hook holds its deletion"
	c.then("Deletion goes on when each hook's owner has removed it; there is no timeout")
	// Last first, so that each command leaves the next one's hook in its place.
	for i, hook := range slices.Backward(hooks) {
		c.step(fmt.Sprintf("Ask %s to finish; or remove hook %s, and skip what it guards", hook.Owner, hook.Name),
			e.on(m, "patch", "--type=json", "-p", hookRemoval(stage, i, hook.Name)))
	}
}

func (e Explainer) drain(c *Cause, m *machinev1.Machine) {
	switch c.Reason {
	case v1alpha1.ReasonWaitingForControlPlane:
		c.Meaning = e.advise(c, c.Reason, m, time.Time{})
		return
	case v1alpha1.ReasonEvictionRefused:
		c.Meaning = "a disruption budget blocks the drain of its Node"
		c.step("Give the pods somewhere else to run, or loosen their budget", e.kubectl("", "get", "poddisruptionbudgets", "-A"))
	case v1alpha1.ReasonWaitingForVolumes:
		c.Meaning = "its pods have gone, and their volumes have yet to be detached"
		c.step("If this lasts, look at the storage driver", e.kubectl("", "get", "volumeattachments"))
	case v1alpha1.ReasonDraining:
		c.Meaning = "pods are leaving its Node"
	default:
		c.Meaning = "its Node cannot be drained"
	}
	if m.Status.NodeRef != nil {
		c.step("See the pods that are left", e.podsOn(m))
	}
	switch timeout, given, err := policy.DrainTimeout(m); {
	case strings.HasPrefix(c.Message, model.DrainNotBegun):
		c.Meaning = "the drain of its Node has yet to begin"
		c.then("Evictions begin once its pods are listed; a timeout counts from then")
	case given && err == nil:
		c.thenAt("The drain is given up, and deletion goes on", c.Since.Add(timeout))
	case c.Reason == v1alpha1.ReasonWaitingForVolumes:
		c.then("Deletion goes on when they are detached, or after 10 minutes")
	default:
		c.then("Evictions are tried again every few seconds; there is no timeout")
	}
	c.step("Or give the drain up; the pods that are left die with the instance",
		e.on(m, "annotate", "--overwrite", v1alpha1.DrainTimeoutAnnotation+"=0s"))
}

func (e Explainer) termination(c *Cause, m *machinev1.Machine) {
	switch c.Reason {
	case v1alpha1.ReasonInProgress:
		c.Meaning = "the cloud is deleting its instance"
		c.then("The Node and the Machine go when nothing is left")
	case v1alpha1.ReasonSettling:
		c.Meaning = "a create whose outcome is unknown may yet show up"
		c.then("The Machine goes when the actuator's settle time has passed")
	case v1alpha1.ReasonWaitingForControlPlane:
		c.Meaning = e.advise(c, c.Reason, m, time.Time{})
	default:
		e.blocker(c, m, e.on(m, "edit"))
		c.then(retry(c.Reason))
		c.step("Or let the Machine go, though its instance may be left running",
			e.on(m, "annotate", "--overwrite", v1alpha1.AbandonInstanceAnnotation+"=true"))
	}
}
