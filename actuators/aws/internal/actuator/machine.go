package actuator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/millwright-dev/millwright/actuators/aws/internal/cloud"
	"github.com/millwright-dev/millwright/actuators/aws/internal/spec"
	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// placement is a released format.
type placement struct {
	Version int    `json:"version"`
	Account string `json:"account"`
	Region  string `json:"region"`
	// Adopt is an instance's ID. Without it, the other fields say where to launch.
	Adopt string `json:"adopt,omitempty"`
	// A client token counts within one zone, so the subnet must not move.
	Subnet  string    `json:"subnet,omitempty"`
	Zone    string    `json:"zone,omitempty"`
	Attempt int       `json:"attempt,omitempty"`
	Placed  time.Time `json:"placed,omitzero"`
}

const placementVersion = 1

// machine is one call's Machine, and the way to its account.
type machine struct {
	*actuatorv1.Machine
	cloud *cloud.Session
	at    placement
	// id is the instance that the provider ID or the placement names, if either does.
	id string
}

var providerID = regexp.MustCompile(`^aws://[^/]*/(?:([^/]*)/)?(i-[0-9a-f]+)$`)

// open goes by the placement, else the provider ID, and only then the providerSpec.
func (a *Actuator) open(ctx context.Context, wire *actuatorv1.Machine) (*machine, sdk.Error) {
	at, unreadable := sdk.DecodePlacement[placement](wire.GetPlacement(), placementVersion)
	if unreadable != nil {
		return nil, unreadable
	}
	m := &machine{Machine: wire, at: at}
	m.id = m.at.Adopt
	var zone string
	if id := m.GetProviderId(); id != "" {
		parts := providerID.FindStringSubmatch(id)
		if parts == nil {
			return nil, sdk.InvalidConfig("InvalidProviderID", "the provider ID %q is not aws:///<zone>/<instance ID>", id)
		}
		zone, m.id = parts[1], parts[2]
	}
	region := cmp.Or(m.at.Region, spec.RegionOf(zone))
	if region == "" {
		region = spec.Salvage(m.GetProviderSpec()).Placement.Region
	}
	err := spec.CheckRegion(region)
	if err != nil {
		return nil, err
	}
	if m.cloud, err = a.cloud.Open(ctx, m.GetCredentials(), region); err != nil {
		return nil, err
	}
	if m.at.Account != "" && m.at.Account != m.cloud.Account {
		return nil, sdk.Unauthorized("WrongAccount", "the credentials are for account %s, and this Machine is in account %s", m.cloud.Account, m.at.Account)
	}
	return m, nil
}

func (m *machine) uid() string { return m.GetOwner().GetUid() }

func (m *machine) token() string { return fmt.Sprintf("%s-%d", m.uid(), m.at.Attempt) }

// listed returns the Machine's instances in the shared listing, terminated ones too.
func (m *machine) listed(ctx context.Context, maxAge time.Duration) ([]*types.Instance, sdk.Error) {
	inventory, err := m.cloud.Inventory(ctx, maxAge)
	switch {
	case err != nil && err.Code() == actuatorv1.ErrorCode_ERROR_CODE_UNAUTHORIZED:
		return m.live(ctx) // The listing may have been made with another Machine's Secret.
	case err != nil:
		return nil, err
	case m.id == "":
		return inventory.ByOwner[m.uid()], nil
	case inventory.ByID[m.id] == nil:
		return nil, nil
	}
	return m.unclaimed([]*types.Instance{inventory.ByID[m.id]}), nil
}

// live is listed, as of now.
func (m *machine) live(ctx context.Context) ([]*types.Instance, sdk.Error) {
	filter := cloud.Filter("tag:"+spec.UIDTag, m.uid())
	if m.id != "" {
		filter = cloud.Filter("instance-id", m.id)
	}
	found, err := m.cloud.Instances(ctx, filter)
	return m.unclaimed(found), err
}

// find trusts the listing only if it shows an instance that is not terminated.
func (m *machine) find(ctx context.Context, maxAge time.Duration) ([]*types.Instance, sdk.Error) {
	found, err := m.listed(ctx, maxAge)
	if err != nil || existing(found) != nil {
		return found, err
	}
	return m.live(ctx)
}

// unclaimed drops an instance that another Machine adopted first. A provider ID outranks a stamp.
func (m *machine) unclaimed(found []*types.Instance) []*types.Instance {
	return slices.DeleteFunc(found, func(i *types.Instance) bool {
		owner := spec.TagsOf(i).Owner()
		return m.GetProviderId() == "" && owner != nil && owner.GetUid() != m.uid()
	})
}

func existing(found []*types.Instance) *types.Instance {
	for _, i := range found {
		if stateOf(i) != types.InstanceStateNameTerminated {
			return i
		}
	}
	return nil
}

// unlisted returns a recent launch of the Machine's that EC2's reads do not show yet.
func (a *Actuator) unlisted(m *machine, found []*types.Instance) *status {
	last := a.attempt(m).launched.Load()
	if last == nil {
		last = new(status)
		_ = json.Unmarshal(m.GetProviderStatus(), last) // It is a convenience, and may be anything.
	}
	ours := last.ClientToken == m.token() || m.id != "" && last.InstanceID == m.id && m.GetProviderId() != ""
	if !ours || time.Since(last.LaunchTime) > maxLag || last.InstanceState == types.InstanceStateNameTerminated ||
		slices.ContainsFunc(found, func(i *types.Instance) bool { return aws.ToString(i.InstanceId) == last.InstanceID }) {
		return nil
	}
	return last
}

func (a *Actuator) attempt(m *machine) *attempt {
	return a.attempts.Get(m.token(), func() *attempt { return new(attempt) })
}
