package machine

import (
	"context"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/node"
)

// tearDown takes a deleted Machine's steps in order, and stops at the first that must wait.
func (p *pass) tearDown(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.machine, machinev1.MachineFinalizer) {
		return nil
	}
	if p.memory.released {
		return errReleased
	}
	hooks := p.machine.Spec.LifecycleHooks
	original, err := p.duplicate(ctx)
	if err != nil {
		return err
	}
	if original != nil { // The instance and the Node are not this Machine's.
		if len(hooks.PreDrain)+len(hooks.PreTerminate) > 0 {
			return nil
		}
		return p.release(ctx)
	}

	if p.facts.node, err = p.doomedNode(ctx); err != nil {
		return err
	}
	if len(hooks.PreDrain) > 0 || !p.drain(ctx) || len(hooks.PreTerminate) > 0 {
		return nil
	}
	if gone, err := p.deleteInstance(ctx); !gone || err != nil {
		return err
	}
	if n := p.facts.node; n != nil {
		// A conflict is a new Node of the same name.
		if err := p.client.Delete(ctx, n, client.Preconditions{UID: &n.UID}); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return p.release(ctx)
}

// doomedNode returns the Node that goes with the Machine, also one that joined
// too late to be linked. An address is no proof here: it may have been reused.
func (p *pass) doomedNode(ctx context.Context) (*corev1.Node, error) {
	if n, err := node.Of(ctx, p.cache, p.machine); n != nil || err != nil {
		return n, err
	}
	nodes, err := p.nodesBy(ctx, byProviderID, actuator.ProviderID(p.machine))
	if nodes = slices.DeleteFunc(nodes, p.takenByAnother); len(nodes) != 1 {
		return nil, err
	}
	return &nodes[0], nil
}

// deleteInstance reports whether the instance is known to be gone, or was abandoned.
func (p *pass) deleteInstance(ctx context.Context) (bool, error) {
	p.facts.terminating = true
	value, set := p.machine.Annotations[v1alpha1.AbandonInstanceAnnotation]
	value = strings.ToLower(strings.TrimSpace(value))
	if set && (value == "" || value == "true") {
		p.warn(p.machine, eventAbandoned, "the Machine was released without its actuator; its instance may still exist")
		return true, nil
	}
	if err := p.ask(ctx, deleteCall); err != nil {
		return false, err
	}

	a := p.facts.answer
	if set && value != "false" && a.failure != nil {
		p.facts.answer.failure = actuator.Blocker(v1alpha1.ReasonInvalidAnnotation,
			`annotation %s must be "true" or "false", not %.40q; meanwhile: %s`, v1alpha1.AbandonInstanceAnnotation, value, a.failure.Message)
	}
	if a.is(absent) {
		p.askAgainOnceSettled()
	}
	gone := a.is(absent) && !a.asked.Before(p.facts.settledAt)
	if gone {
		p.leaks.Released(p.machine.UID)
	}
	return gone, nil
}

func (p *pass) release(ctx context.Context) error {
	err := p.edit(ctx, func(m *machinev1.Machine) { controllerutil.RemoveFinalizer(m, machinev1.MachineFinalizer) })
	if err != nil {
		return err
	}
	p.memory.released = true
	p.watches.Forget(p.key())
	return errReleased
}
