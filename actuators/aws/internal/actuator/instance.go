package actuator

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/millwright-dev/millwright/actuators/aws/internal/cloud"
	"github.com/millwright-dev/millwright/actuators/aws/internal/spec"
	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	absent       = actuatorv1.InstanceState_INSTANCE_STATE_ABSENT
	provisioning = actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONING
	provisioned  = actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONED
	deleting     = actuatorv1.InstanceState_INSTANCE_STATE_DELETING
)

// status is the providerStatus, a released format. The first two fields are
// OpenShift's. The others tell a restarted actuator of a launch that EC2 does not list yet.
type status struct {
	InstanceID    string                  `json:"instanceId"`
	InstanceState types.InstanceStateName `json:"instanceState"`
	ClientToken   string                  `json:"clientToken,omitempty"`
	LaunchTime    time.Time               `json:"launchTime,omitzero"`
}

func statusOf(i *types.Instance) *status {
	return &status{aws.ToString(i.InstanceId), stateOf(i), aws.ToString(i.ClientToken), aws.ToTime(i.LaunchTime)}
}

func stateOf(i *types.Instance) types.InstanceStateName {
	if i.State == nil {
		return types.InstanceStateNamePending
	}
	return i.State.Name
}

func pollSoon() *durationpb.Duration { return durationpb.New(busyAge) }

func launching() *actuatorv1.Progress {
	return &actuatorv1.Progress{Stage: "Launching", Message: "waiting for EC2 to show the instance running"}
}

func terminating() *actuatorv1.Progress {
	return &actuatorv1.Progress{Stage: "Terminating", Message: "waiting for EC2 to show the instance terminated"}
}

func (m *machine) absent() *actuatorv1.Instance {
	return sdk.Absent(m.cloud.Scope())
}

func (m *machine) awaitingListing(launched *status) *actuatorv1.Instance {
	return &actuatorv1.Instance{
		State: provisioning, CloudState: string(launched.InstanceState), Progress: launching(), PollAfter: pollSoon(),
		Owner: m.GetOwner(), ProviderStatus: sdk.JSON(launched), Scope: m.cloud.Scope(),
	}
}

// report is describe, with what takes the Machine or further calls to know.
func (m *machine) report(ctx context.Context, i *types.Instance) (*actuatorv1.Instance, sdk.Error) {
	domains, err := m.cloud.Domains(ctx, aws.ToString(i.VpcId))
	if err != nil {
		return nil, err
	}
	in := describe(m.cloud, i)
	in.Addresses = addresses(i, domains)
	if id := m.GetProviderId(); id != "" {
		in.ProviderId = id
		if in.GetState() == provisioning { // It was stopped, and is starting again.
			in.State, in.Progress = provisioned, nil
		}
	}
	return in, nil
}

// describe translates an instance that is not terminated.
func describe(s *cloud.Session, i *types.Instance) *actuatorv1.Instance {
	var zone string
	if i.Placement != nil {
		zone = aws.ToString(i.Placement.AvailabilityZone)
	}
	in := &actuatorv1.Instance{
		State: provisioned, CloudState: string(stateOf(i)), Owner: spec.TagsOf(i).Owner(), Scope: s.Scope(),
		ProviderId: "aws:///" + zone + "/" + aws.ToString(i.InstanceId), ProviderStatus: sdk.JSON(statusOf(i)), Addresses: addresses(i, nil),
		Labels: map[string]string{
			sdk.RegionLabel: s.Region, sdk.ZoneLabel: zone, sdk.InstanceTypeLabel: string(i.InstanceType),
		},
	}
	if i.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
		in.Labels[sdk.InterruptibleLabel], in.NodeLabels = "", map[string]string{sdk.InterruptibleLabel: ""}
	}
	switch stateOf(i) {
	case types.InstanceStateNamePending:
		in.State, in.Progress, in.PollAfter = provisioning, launching(), pollSoon()
	case types.InstanceStateNameShuttingDown:
		in.State, in.Progress, in.PollAfter = deleting, terminating(), pollSoon()
	case types.InstanceStateNameRunning:
		in.Power = actuatorv1.Power_POWER_ON
	case types.InstanceStateNameStopped:
		in.Power = actuatorv1.Power_POWER_OFF
	}
	return in
}

// addresses include the host's name in each of its VPC's domains, as a kubelet's certificate may.
func addresses(i *types.Instance, domains []string) (list []*actuatorv1.Address) {
	add := func(t actuatorv1.AddressType, address *string) {
		list = sdk.AddAddresses(list, t, aws.ToString(address))
	}
	// EC2 lists interfaces in any order, and each change of order is a write.
	for _, nic := range slices.SortedStableFunc(slices.Values(i.NetworkInterfaces), func(a, b types.InstanceNetworkInterface) int { return deviceIndex(a) - deviceIndex(b) }) {
		if nic.Status != types.NetworkInterfaceStatusInUse {
			continue
		}
		for _, ip := range nic.Ipv6Addresses {
			add(actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_IP, ip.Ipv6Address)
		}
		for _, ip := range nic.PrivateIpAddresses {
			add(actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_IP, ip.PrivateIpAddress)
		}
	}
	add(actuatorv1.AddressType_ADDRESS_TYPE_EXTERNAL_IP, i.PublicIpAddress)
	add(actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_DNS, i.PrivateDnsName)
	add(actuatorv1.AddressType_ADDRESS_TYPE_HOSTNAME, i.PrivateDnsName)
	if host, _, _ := strings.Cut(aws.ToString(i.PrivateDnsName), "."); host != "" {
		for _, domain := range domains {
			add(actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_DNS, new(host+"."+domain))
		}
		if len(domains) == 0 {
			add(actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_DNS, &host)
		}
	}
	add(actuatorv1.AddressType_ADDRESS_TYPE_EXTERNAL_DNS, i.PublicDnsName)
	return list
}

func deviceIndex(nic types.InstanceNetworkInterface) int {
	if nic.Attachment == nil {
		return 0
	}
	return int(aws.ToInt32(nic.Attachment.DeviceIndex))
}
