package actuator

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/millwright-dev/millwright/actuators/aws/internal/spec"
	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Delete terminates the Machine's instances, and ends once EC2 shows that it has.
func (a *Actuator) Delete(ctx context.Context, req *actuatorv1.DeleteRequest) (*actuatorv1.Instance, sdk.Error) {
	wire := req.GetMachine()
	s := spec.Salvage(wire.GetProviderSpec())
	if wire.GetPlacement() == "" && wire.GetProviderId() == "" && !spec.IsRegion(s.Placement.Region) {
		return &actuatorv1.Instance{State: absent}, nil
	}
	m, err := a.open(ctx, wire)
	if err != nil {
		return nil, err
	}
	found, err := m.find(ctx, busyAge)
	if err != nil {
		return nil, err
	}
	for _, i := range found {
		if err := m.terminate(ctx, s, i); err != nil {
			return nil, err
		}
	}
	var left *actuatorv1.Instance
	if i := existing(found); i != nil {
		left = describe(m.cloud, i)
	} else if launched := a.unlisted(m, found); launched != nil {
		if err := m.cloud.Terminate(ctx, launched.InstanceID); err != nil {
			return nil, err
		}
		left = m.awaitingListing(launched)
	} else {
		return m.absent(), nil
	}
	left.State, left.Progress, left.PollAfter = deleting, terminating(), pollSoon()
	return left, nil
}

func (m *machine) terminate(ctx context.Context, s *spec.Spec, i *types.Instance) sdk.Error {
	if state := stateOf(i); state == types.InstanceStateNameTerminated || state == types.InstanceStateNameShuttingDown {
		return nil
	}
	// First, as a terminated instance no longer tells its IP.
	for _, lb := range s.LoadBalancers {
		if err := m.cloud.Deregister(ctx, lb, i); err != nil {
			return err
		}
	}
	return m.cloud.Terminate(ctx, *i.InstanceId)
}
