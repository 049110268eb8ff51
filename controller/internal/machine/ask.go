package machine

import (
	"context"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// connectPoll is how soon to look again at an actuator that is still being dialled.
const connectPoll = 100 * time.Millisecond

// ask makes a call if one is due, and leaves the latest answer in p.facts. The
// error is from the API server; an actuator's failure is an answer like any other.
func (p *pass) ask(ctx context.Context, c call) error {
	target, blocker := p.resolver.Resolve(ctx, p.machine, c == createCall)
	if target == nil {
		p.blocked(blocker)
		return nil
	}
	if p.memory.due(question{c, target.Inputs()}, time.Now()) {
		if err := p.askNow(ctx, c, target); err != nil {
			return err
		}
	} else {
		p.comeBackIn(p.memory.wait(time.Now()))
	}
	p.facts.answer, p.facts.progress, p.facts.vanished = p.memory.answer, p.memory.progress, p.memory.vanished()
	p.facts.settledAt = p.memory.unsureSince.Add(target.Info.GetSettleTime().AsDuration())
	return nil
}

// askAgainOnceSettled is for an answer that counts only if it is given after the settle time.
func (p *pass) askAgainOnceSettled() {
	if f := p.facts; f.answer.asked.Before(f.settledAt) && f.settledAt.Before(p.memory.next) {
		p.memory.next = f.settledAt
		p.comeBackIn(time.Until(p.memory.next))
	}
}

// blocked notes why no call can be made; nil is a connection still being opened.
func (p *pass) blocked(blocker *actuator.Failure) {
	p.memory.question = question{}
	p.facts.answer = answer{failure: blocker}
	if blocker == nil {
		p.comeBackIn(connectPoll)
	} else {
		countFailure(p.machine, blocker)
		p.comeBackIn(maxBackoff)
	}
}

func (p *pass) askNow(ctx context.Context, c call, t *actuator.Target) error {
	queue, req := p.queue, ctrl.Request{NamespacedName: p.key()}
	leave, stalled := t.Enter(func() { queue.Add(req) })
	if leave == nil {
		if !stalled && phaseOf(p.machine) == "" {
			return errNotYet
		}
		return nil
	}
	defer leave()

	// Cleared first, so that an event during the call leads to another.
	p.memory.woken.Store(false)
	a, err := p.converse(ctx, c, t)
	if err != nil {
		p.memory.question = question{}
		return err
	}
	if a.instance != nil {
		a.coverage = p.watches.Follow(t, a.instance)
		p.leaks.Note(t, a.instance.GetScope())
	}
	if a.failure != nil {
		countFailure(p.machine, a.failure)
	}
	p.memory.question = question{c, t.Inputs()}
	p.memory.record(a, time.Now())
	p.comeBackIn(time.Until(p.memory.next))
	return nil
}

// converse makes a call, after Place if the Machine needs it.
func (p *pass) converse(ctx context.Context, c call, t *actuator.Target) (answer, error) {
	if t.Placement == nil || c == createCall && p.memory.usedUp {
		asked := time.Now()
		value, failure := t.Place(ctx, t.Machine)
		switch placed := (answer{call: placeCall, asked: asked, failure: failure}); {
		case failure == nil:
			t.PlaceAt(value)
			if err := p.guard(ctx, t.Placement); err != nil {
				return answer{}, err
			}
			p.memory.usedUp = false
		case c == deleteCall && (placed.failedWith(invalidConfig) || placed.failedWith(noCapacity)):
			// There is nowhere to create it, which must not keep it from being deleted.
		default:
			return placed, nil
		}
	}

	a := answer{call: c, asked: time.Now()}
	switch c {
	case createCall:
		var warnings []string
		a.instance, warnings, a.failure = t.Create(ctx, t.Machine, t.UserData)
		p.relay(warnings)
		return p.unlessTaken(ctx, t, a)
	case deleteCall:
		a.instance, a.failure = t.Delete(ctx, t.Machine)
	default:
		a.instance, a.failure = t.Get(ctx, t.Machine)
		if a, err := p.unlessTaken(ctx, t, a); err != nil || !a.is(provisioned) {
			return a, err
		}
		return p.update(ctx, t, a)
	}
	return a, nil
}

// unlessTaken refuses the provider ID of another actuator's Machine, whose Node would go with this one.
func (p *pass) unlessTaken(ctx context.Context, t *actuator.Target, a answer) (answer, error) {
	if !a.is(provisioned) || a.instance.GetProviderId() == t.Machine.GetProviderId() {
		return a, nil
	}
	var holders machinev1.MachineList
	err := p.cache.List(ctx, &holders, client.MatchingFields{byProviderID: a.instance.GetProviderId()}, client.UnsafeDisableDeepCopy)
	for i := range holders.Items {
		if theirs, _ := actuator.PlacementOf(&holders.Items[i]); theirs != nil && theirs.Actuator != t.Placement.Actuator {
			a.instance, a.failure = nil, actuator.Blocker(v1alpha1.ReasonInvalidReply,
				"actuator %s gave a provider ID that is already that of Machine %s", t.Placement.Actuator, client.ObjectKeyFromObject(&holders.Items[i]))
		}
	}
	return a, err
}

// guard stores the placement and the finalizer in one write, before any Create.
func (p *pass) guard(ctx context.Context, placement *actuator.Placement) error {
	return p.edit(ctx, func(m *machinev1.Machine) {
		// Tracking who set which field nearly doubles what each write costs the API server.
		// On a Machine that a set has just made it would all be us, so that is turned off.
		if _, ours := m.Annotations[v1alpha1.TemplateAnnotation]; ours && m.Generation == 1 && !isPlaced(m) && m.GenerateName != "" {
			m.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		}
		placement.Store(m)
		controllerutil.AddFinalizer(m, machinev1.MachineFinalizer)
	})
}

// update has a live instance follow a changed providerSpec.
func (p *pass) update(ctx context.Context, t *actuator.Target, a answer) (answer, error) {
	if a.failure = t.SpecFailure; !t.SpecChanged() {
		return a, nil
	}
	if t.Can(actuatorv1.Capability_CAPABILITY_UPDATE) {
		var warnings []string
		if warnings, a.failure = t.Update(ctx, t.Machine); a.failure != nil {
			return a, nil
		}
		p.relay(warnings)
	}
	t.FollowSpec()
	return a, p.guard(ctx, t.Placement)
}

// relay reports an actuator's warnings, once.
func (p *pass) relay(warnings []string) {
	if text := condition.Clip(strings.Join(warnings, "; "), condition.MaxEventNote); text != "" && text != p.memory.warnings {
		p.memory.warnings = text
		p.warn(p.machine, eventProviderSpecWarning, text)
	}
}
