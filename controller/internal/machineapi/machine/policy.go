package machine

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/kube/policy"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/actuator"
)

// notePause owns the Active condition. The queue and the gate enforce a pause for themselves.
func (p *pass) notePause(ctx context.Context) error {
	a, err := actuator.Of(ctx, p.cache, p.machine)
	if err != nil {
		return err
	}
	why := policy.WhyPaused(p.machine, a)
	switch p.facts.paused = why != ""; {
	case !p.facts.paused:
		p.facts.end(v1alpha1.ConditionActive)
	case p.machine.DeletionTimestamp != nil:
		p.facts.note(condition.Pending(v1alpha1.ConditionActive, v1alpha1.ReasonPaused, "the deletion waits, as "+why))
	default:
		p.facts.note(condition.Pending(v1alpha1.ConditionActive, v1alpha1.ReasonPaused, why))
	}
	return nil
}

// noteDoNotDisrupt owns the Disruptable condition.
func (p *pass) noteDoNotDisrupt(ctx context.Context) error {
	n, err := node.Of(ctx, p.cache, p.machine, client.UnsafeDisableDeepCopy)
	switch asked, invalid := policy.DoNotDisrupt(p.machine, n); {
	case invalid != nil:
		p.facts.note(condition.Blocked(v1alpha1.ConditionDisruptable, v1alpha1.ReasonInvalidAnnotation, invalid.Error()+"; meanwhile the Machine is not rolled or expired"))
	case asked:
		p.facts.note(condition.Pending(v1alpha1.ConditionDisruptable, v1alpha1.ReasonDoNotDisrupt,
			"the Machine is not rolled or expired while it or its Node has annotation "+v1alpha1.DoNotDisruptAnnotation))
	default:
		p.facts.end(v1alpha1.ConditionDisruptable)
	}
	return err
}
