package actuator

import (
	"context"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

// Of returns the Actuator that placed a Machine, or nil. The caller must not change it.
func Of(ctx context.Context, cache client.Reader, m *machinev1.Machine) *v1alpha1.Actuator {
	placement, _ := PlacementOf(m)
	if placement == nil {
		return nil
	}
	a, _ := route(ctx, cache, "", placement)
	return a
}

func serves(a *v1alpha1.Actuator, kind string) bool {
	return kind == "" && a.Spec.Default || slices.Contains(a.Spec.ProviderSpecKinds, kind)
}

// route picks a Machine's Actuator: the one that placed it, else the only one
// that serves its kind.
func route(ctx context.Context, cache client.Reader, kind string, placement *Placement) (*v1alpha1.Actuator, *Failure) {
	var all v1alpha1.ActuatorList
	if err := cache.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, Blocker(v1alpha1.ReasonNoActuator, "listing Actuators: %v", err)
	}
	var match *v1alpha1.Actuator
	var names []string
	for i := range all.Items {
		if a := &all.Items[i]; placement == nil && serves(a, kind) || placement != nil && placement.Actuator == a.Name {
			match, names = a, append(names, a.Name)
		}
	}
	if len(names) == 1 {
		return match, nil
	}

	wanted := fmt.Sprintf("lists providerSpec kind %.80q", kind)
	if placement != nil {
		wanted = fmt.Sprintf("is named %.253q, as the one that placed this Machine was", placement.Actuator)
	} else if kind == "" {
		wanted = "is marked default, which a providerSpec with no kind needs"
	}
	if len(names) == 0 {
		return nil, Blocker(v1alpha1.ReasonNoActuator, "no Actuator %s", wanted)
	}
	return nil, Blocker(v1alpha1.ReasonAmbiguousActuator, "more than one Actuator %s: %s", wanted, condition.Some(names))
}
