package actuator

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Get answers from the shared listing, and confirms "absent" with a call of its own.
func (a *Actuator) Get(ctx context.Context, req *actuatorv1.GetRequest) (*actuatorv1.Instance, sdk.Error) {
	m, err := a.open(ctx, req.GetMachine())
	if err != nil {
		return nil, err
	}
	found, err := m.find(ctx, restAge)
	if err != nil {
		return nil, err
	}
	if i := existing(found); i != nil {
		return m.report(ctx, i)
	}
	if launched := a.unlisted(m, found); launched != nil {
		return nil, sdk.Transient("NotListed", "EC2 does not list the new instance %s yet", launched.InstanceID)
	}
	gone := m.absent()
	if len(found) == 1 {
		gone.CloudState, gone.ProviderStatus = string(stateOf(found[0])), sdk.JSON(statusOf(found[0]))
	}
	return gone, nil
}

// Watch publishes the shared listing.
func (a *Actuator) Watch(ctx context.Context, req *actuatorv1.WatchRequest, stream *sdk.Stream) sdk.Error {
	wire := &actuatorv1.Machine{ProviderSpec: req.GetProviderSpec(), Placement: req.GetPlacement(), Credentials: req.GetCredentials()}
	return stream.Poll(ctx, watchPause, func(ctx context.Context) (all []*actuatorv1.Instance, _ sdk.Error) {
		m, err := a.open(ctx, wire) // Each time, or the pool would drop the scope as idle.
		if err != nil {
			return nil, err
		}
		if m.cloud.Scope() != req.GetScope() {
			return nil, sdk.Unauthorized("WrongAccount", "the credentials lead to %s, not %s", m.cloud.Scope(), req.GetScope())
		}
		inventory, err := m.cloud.Inventory(ctx, busyAge)
		if err != nil {
			return nil, err
		}
		for _, i := range inventory.ByID {
			if stateOf(i) != types.InstanceStateNameTerminated {
				all = append(all, describe(m.cloud, i))
			}
		}
		return all, nil
	})
}
