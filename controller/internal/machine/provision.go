package machine

import (
	"context"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
)

// bringUp takes a live Machine toward Running, and keeps it current there.
func (p *pass) bringUp(ctx context.Context) error {
	if blocker, err := p.duplicate(ctx); blocker != nil || err != nil {
		p.blocked(blocker)
		return err
	}
	// Whatever may have an instance needs the finalizer, even if it arrived with
	// one ready-made, or a person took the finalizer off.
	if !controllerutil.ContainsFinalizer(p.machine, machinev1.MachineFinalizer) && (isPlaced(p.machine) || hadInstance(p.machine)) {
		err := p.edit(ctx, func(m *machinev1.Machine) { controllerutil.AddFinalizer(m, machinev1.MachineFinalizer) })
		if err != nil {
			return err
		}
	}

	next := createCall
	if hadInstance(p.machine) {
		next = getCall
	}
	if err := p.ask(ctx, next); err != nil {
		return err
	}
	if p.facts.answer.refusesCreate(p.machine) {
		p.askAgainOnceSettled()
	}
	reserved := func(label string) bool { return p.selectedBy(ctx, label) }
	if err := p.edit(ctx, func(m *machinev1.Machine) { p.facts.describe(m, reserved) }); err != nil {
		return err
	}
	if phase := derivePhase(p.machine, p.facts); phase == machinev1.PhaseProvisioned || phase == machinev1.PhaseRunning {
		return p.link(ctx)
	}
	return nil
}

// duplicate keeps a copied manifest from taking over the original's instance,
// and from destroying it when the copy is deleted.
func (p *pass) duplicate(ctx context.Context) (*actuator.Failure, error) {
	if isPlaced(p.machine) || actuator.ProviderID(p.machine) == "" {
		return nil, nil
	}
	var holders machinev1.MachineList
	if err := p.cache.List(ctx, &holders, client.MatchingFields{byProviderID: actuator.ProviderID(p.machine)}); err != nil {
		return nil, err
	}
	for i := range holders.Items {
		if other := &holders.Items[i]; other.UID != p.machine.UID && (isPlaced(other) || isOlder(other, p.machine)) {
			return actuator.Blocker(v1alpha1.ReasonDuplicateProviderID,
				"spec.providerID is already that of Machine %s", client.ObjectKeyFromObject(other)), nil
		}
	}
	return nil, nil
}

func isPlaced(m *machinev1.Machine) bool {
	placement, _ := actuator.PlacementOf(m)
	return placement != nil
}

func isOlder(a, b *machinev1.Machine) bool {
	if a.CreationTimestamp.Equal(&b.CreationTimestamp) {
		return a.UID < b.UID
	}
	return a.CreationTimestamp.Before(&b.CreationTimestamp)
}
