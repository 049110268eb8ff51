package machine

import (
	"context"
	"errors"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/history"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/kube/policy"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// reconcileDelete takes a deleted Machine's steps in order, and stops at the first that must wait.
func (p *pass) reconcileDelete(ctx context.Context) error {
	if p.memory.released || !controllerutil.ContainsFinalizer(p.machine, machinev1.MachineFinalizer) {
		p.skipStatus = p.memory.released
		return nil
	}
	if outlives, err := p.outliveSet(ctx); outlives || err != nil {
		return err
	}
	if p.facts.paused && !p.isUntouched() {
		p.memory.drainEnded = false
		return nil
	}
	abandon, invalid := policy.Switch(p.machine, v1alpha1.AbandonInstanceAnnotation)
	p.facts.invalidAbandon = invalid
	if known, err := p.learnOwnership(ctx, abandon); err != nil || !known {
		return err
	}
	leave, err := p.whyLeaveInstance(ctx)
	if err == nil && leave == "" {
		p.facts.node, err = p.nodeToDelete(ctx)
	}
	if err != nil {
		return err
	}

	hooks := p.machine.Spec.LifecycleHooks
	if len(hooks.PreDrain) > 0 || p.memory.heldByHook && len(hooks.PreTerminate) == 0 {
		p.memory.drainEnded = false // A hook may hold for hours, and pods may come unseen.
	}
	p.memory.heldByHook = len(hooks.PreTerminate) > 0
	if len(hooks.PreDrain) > 0 {
		return nil
	}
	if leave == "" && !p.facts.paused { // One that gets this far has never had a Node, and the gate would hold it.
		if drained, err := p.drain(ctx); err != nil || !drained {
			return err
		}
	}
	if len(hooks.PreTerminate) > 0 {
		return nil
	}

	switch {
	case leave != "":
		p.warn(eventInstanceLeft, "the instance and its Node are left as they are: "+leave)
	case abandon:
		p.warn(eventAbandoned, "the Machine was released without its actuator; its instance may still exist")
	case !p.isUntouched():
		if gone, err := p.deleteInstance(ctx); !gone || err != nil {
			return err
		}
	}
	if done, err := p.releaseAddresses(ctx, leave != "" || abandon); !done {
		return err
	}
	return p.release(ctx)
}

// release deletes the Node, and lets the Machine go.
func (p *pass) release(ctx context.Context) error {
	p.facts.terminating = true // So that a refusal shows.
	if p.facts.node != nil {
		if err := p.gate.DeleteNode(ctx, p.deletion()); err != nil {
			return err
		}
	}
	if err := p.edit(ctx, func(m *machinev1.Machine) { controllerutil.RemoveFinalizer(m, machinev1.MachineFinalizer) }); err != nil {
		return err
	}
	p.memory.released, p.skipStatus = true, true
	return nil
}

// learnOwnership reports whether it is known whose the instance is, so that its Node may be drained or must be spared.
func (p *pass) learnOwnership(ctx context.Context, abandon bool) (known bool, _ error) {
	if isCopy, err := p.isKnownCopy(ctx); isCopy || err != nil {
		return isCopy, err
	}
	_, confirmed := model.OwnershipOf(p.machine)
	nothingToJudge := p.memory.foundAbsent || !model.WasProvisioned(p.machine) && p.facts.owned.Type == ""
	if confirmed || abandon || nothingToJudge {
		return true, nil
	}
	p.want(ctx, instance.Observed)
	if err := errors.Join(p.checkOwnership(ctx), p.edit(ctx, p.facts.storePlacement)); err != nil {
		return false, err
	}
	r := p.facts.report
	if p.facts.mayRenew && p.facts.owned.Status == corev1.ConditionFalse && wasLinked(p.machine) {
		return false, nil // The next renewal makes it ours. Left now, it would be a leak that nothing reports.
	}
	// An instance that was another's stays so while it cannot be seen.
	p.memory.foundAbsent = r.Is(instance.Absent) && p.facts.owned.Type == ""
	known = r.Instance != nil || r.Failure != nil && r.Failure.Reason == v1alpha1.ReasonDuplicateProviderID
	p.facts.terminating = !known // So that what holds it shows.
	return known, nil
}

// whyLeaveInstance is empty unless the Machine must go without its instance.
func (p *pass) whyLeaveInstance(ctx context.Context) (string, error) {
	switch owned := p.facts.owned; {
	case owned.Status == corev1.ConditionFalse:
		return owned.Message, nil
	case owned.Reason == v1alpha1.ReasonAdopted && !wasLinked(p.machine):
		// Nobody has seen this Machine stand for that Node, so its deletion cannot have been meant for it.
		if alive, err := p.mayHaveLiveNode(ctx); !alive || err != nil {
			return "", err
		}
		return "the Machine was never linked to its Node, which is alive", nil
	}
	return "", nil
}

func (p *pass) disruption(class disruption.Class, cause history.Cause, why string) disruption.Request {
	return disruption.Request{Machine: p.machine, Node: p.facts.node, Class: class, Cause: cause, By: "the Machine controller", Why: why}
}

func (p *pass) deletion() disruption.Request {
	notice, _ := model.NoticeOf(p.machine)
	if !notice.IsReclaim() {
		notice = nodeNotice(p.facts.node)
	}
	return disruption.Request{Machine: p.machine, Node: p.facts.node, Class: disruption.Ordered, Deadline: notice.Deadline}
}

// nodeToDelete returns the Node that goes with the Machine, also one that joined
// too late to be linked. An address is no proof here: it may have been reused.
func (p *pass) nodeToDelete(ctx context.Context) (*corev1.Node, error) {
	if condition.Get(p.machine.Status.Conditions, machinev1.InstanceExistsCondition).Status == corev1.ConditionFalse {
		// A host that is installed again may keep its provider ID, and its Node is then its new Machine's.
		if successor, err := p.confirmedRival(ctx); successor != nil || err != nil {
			return nil, err
		}
	}
	if n, err := node.Of(ctx, p.cache, p.machine); n != nil || err != nil {
		return n, err
	}
	nodes, err := p.nodesWithID(ctx, p.confirmedID())
	if nodes = slices.DeleteFunc(nodes, p.takenByAnother); len(nodes) != 1 {
		return nil, err
	}
	return &nodes[0], nil
}

// deleteInstance reports whether the instance is known to be gone. The queue stops at one
// that has a stamp which the status does not allow for, and the next pass goes by this one's verdict.
func (p *pass) deleteInstance(ctx context.Context) (bool, error) {
	if p.wantGiven { // Its ownership has to be stored first.
		p.again.In(cacheLag)
		return false, nil
	}
	p.facts.terminating = true
	p.want(ctx, instance.Deleted)
	p.skipStatus = p.facts.report.AwaitsFirstAnswer
	if p.facts.report.Spared {
		p.memory.foundAbsent = false
		return false, p.checkOwnership(ctx)
	}
	return p.facts.report.IsGone(), p.edit(ctx, p.facts.storePlacement)
}
