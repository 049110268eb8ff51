package actuator

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/millwright-dev/millwright/actuators/aws/internal/spec"
	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Update adds tags and load balancers. It takes nothing away.
func (a *Actuator) Update(ctx context.Context, req *actuatorv1.UpdateRequest) sdk.Error {
	m, err := a.open(ctx, req.GetMachine())
	if err != nil {
		return err
	}
	s, err := m.spec(ctx)
	if err != nil {
		return err
	}
	tags, err := s.InstanceTags(ctx, m.Machine)
	if err != nil {
		return err
	}
	// Live, or an edit that is quickly undone would be compared with the tags from before it.
	found, err := m.live(ctx)
	if err != nil {
		return err
	}
	i := existing(found)
	if i == nil {
		return sdk.Transient("NotListed", "EC2 does not list the instance")
	}
	if err := m.cloud.Tag(ctx, *i.InstanceId, spec.TagsOf(i), tags); err != nil {
		return err
	}
	return m.register(ctx, s, i)
}

func (m *machine) register(ctx context.Context, s *spec.Spec, i *types.Instance) sdk.Error {
	for _, lb := range s.LoadBalancers {
		if err := m.cloud.Register(ctx, lb, i); err != nil {
			return err
		}
	}
	return nil
}
