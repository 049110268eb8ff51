package actuator

import (
	"context"
	"fmt"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// possible returns the cache's own Actuators. It runs several times a pass, so it reads only the one that a placement names.
func possible(ctx context.Context, cache client.Reader, placement *model.Placement) ([]v1alpha1.Actuator, error) {
	if placement == nil {
		var all v1alpha1.ActuatorList
		err := cache.List(ctx, &all, client.UnsafeDisableDeepCopy)
		return all.Items, err
	}
	one := make([]v1alpha1.Actuator, 1)
	if err := cache.Get(ctx, client.ObjectKey{Name: placement.Actuator}, &one[0], client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return one, nil
}

// Of returns a Machine's Actuator, or nil unless there is exactly one.
func Of(ctx context.Context, cache client.Reader, m *machinev1.Machine) (*v1alpha1.Actuator, error) {
	placement, _ := model.PlacementOf(m)
	all, err := possible(ctx, cache, placement)
	return model.ActuatorOf(m, all), err
}

// Route picks a Machine's Actuator: the one that placed it, else the only one
// that serves its kind.
func Route(ctx context.Context, cache client.Reader, kind string, placement *model.Placement) (*v1alpha1.Actuator, *model.Failure) {
	all, err := possible(ctx, cache, placement)
	if err != nil {
		return nil, model.Blocker(v1alpha1.ReasonNoActuator, "listing Actuators: %v", err)
	}
	found := model.Candidates(all, kind, placement)
	if len(found) == 1 {
		return found[0], nil
	}
	var names []string
	for _, a := range found {
		names = append(names, a.Name)
	}

	wanted := fmt.Sprintf("lists providerSpec kind %.80q", kind)
	if placement != nil {
		wanted = fmt.Sprintf("is named %.253q, as the one that placed this Machine was", placement.Actuator)
	} else if kind == "" {
		wanted = "is marked default, which a providerSpec with no kind needs"
	}
	if len(names) == 0 {
		return nil, model.Blocker(v1alpha1.ReasonNoActuator, "no Actuator %s", wanted)
	}
	return nil, model.Blocker(v1alpha1.ReasonAmbiguousActuator, "more than one Actuator %s: %s", wanted, condition.JoinFew(names))
}
