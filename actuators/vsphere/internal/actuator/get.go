package actuator

import (
	"context"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Get implements [sdk.Actuator].
func (a *Actuator) Get(ctx context.Context, req *actuatorv1.GetRequest) (*actuatorv1.Instance, sdk.Error) {
	return a.serve(ctx, req.GetMachine(), func(m *machine) (*actuatorv1.Instance, error) { return m.get(ctx) })
}

func (m *machine) get(ctx context.Context) (*actuatorv1.Instance, error) {
	unprovisioned := m.GetProviderId() == ""
	if unprovisioned && m.recent() == nil {
		own, _, err := m.clonesInFlight(ctx)
		if err != nil {
			return nil, err
		}
		if len(own) > 0 {
			return cloning(m.GetOwner(), own[0].Percent), nil
		}
	}
	vm, err := m.lookUp(ctx)
	switch {
	case err != nil:
		return nil, err
	case vm == nil:
		return m.absent(ctx)
	case unprovisioned && !vm.On():
		return poweringOn(vm.Stamp.Owner()), nil
	default:
		return m.provisioned(ctx, vm), nil
	}
}
