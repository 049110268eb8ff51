package machine

import (
	"context"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/kube/history"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// followReclaim owns the Drained condition of a Machine that is not being deleted. A notice is only
// a belief, so all that is done on it can be undone. The Machine goes once the cloud has kept its word.
func (p *pass) followReclaim(ctx context.Context, current model.Notice) error {
	if !current.IsReclaim() {
		if p.facts.end(machinev1.MachineDrained); p.facts.node == nil {
			return nil
		}
		return p.gate.Uncordon(ctx, p.facts.node)
	}
	// It must be stored first, as that is what tells the set to make a replacement.
	notice, _ := model.NoticeOf(p.machine)
	switch {
	case !notice.IsReclaim() || p.facts.owned.Status != corev1.ConditionTrue:
	case p.instanceTaken() && metav1.GetControllerOfNoCopy(p.machine) != nil:
		return p.deleteReclaimed(ctx, notice)
	case p.facts.node != nil:
		return p.drainAhead(ctx, notice)
	}
	return nil
}

// instanceTaken reports whether the instance is lost or, as some clouds do it, switched off. The stored status and this pass must agree.
func (p *pass) instanceTaken() bool {
	if model.Phase(p.machine) == machinev1.PhaseFailed {
		return derivePhase(p.machine, p.facts) == machinev1.PhaseFailed
	}
	return !model.InstanceRuns(p.machine) && p.facts.report.Instance.GetPower() == powerOff && !p.cycleRequested()
}

func (p *pass) deleteReclaimed(ctx context.Context, notice model.Notice) error {
	n, err := node.Of(ctx, p.cache, p.machine)
	if err != nil {
		return err
	}
	hold, err := p.gate.Delete(ctx, disruption.Request{
		Machine: p.machine, Node: n, Class: disruption.Repair, Cause: history.Notice, By: "the Machine controller", Why: notice.String(),
	}, nil)
	if hold != nil {
		hold.Message = "the instance has been reclaimed, but the Machine stays: " + hold.Message
		p.facts.note(p.heldBy(machinev1.MachineDrained, hold))
	}
	p.skipStatus = hold == nil && err == nil
	return err
}

// drainAhead only cordons a Node whose pods a hook or an annotation keeps in place.
func (p *pass) drainAhead(ctx context.Context, notice model.Notice) error {
	n, r := p.facts.node, p.disruption(disruption.Urgent, history.Notice, notice.String())
	r.Deadline = notice.Deadline
	if len(p.machine.Spec.LifecycleHooks.PreDrain) > 0 || p.has(v1alpha1.ExcludeNodeDrainingAnnotation) {
		hold, err := p.gate.Cordon(ctx, r)
		if hold != nil {
			p.facts.note(p.heldBy(machinev1.MachineDrained, hold))
		} else {
			p.facts.end(machinev1.MachineDrained)
		}
		return err
	}
	if p.memory.emptiedAhead && node.Cordoned(n) && isDrained(p.storedDrained()) {
		return nil
	}
	result, hold, err := p.gate.Drain(ctx, r)
	p.memory.emptiedAhead = result.Done() && hold == nil && err == nil
	if hold != nil {
		p.facts.note(p.heldBy(machinev1.MachineDrained, hold))
	} else if err == nil {
		p.facts.note(p.drainOutcome(p.storedDrained(), result))
	}
	return err
}
