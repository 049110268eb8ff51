package vim

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// groupEdits serializes edits of DRS VM groups, as each replaces the whole list
// of members. Changes that arrive during one edit share the next.
type groupEdits struct {
	turn    sync.Mutex
	mu      sync.Mutex
	pending map[groupKey]*groupEdit
}

type groupKey struct {
	cluster Ref
	name    string
}

type groupEdit struct {
	*round
	// members says whether each VM is to be in the group.
	members map[Ref]bool
}

// CheckGroup checks that the pool's cluster has a VM group.
func (c Catalog) CheckGroup(ctx context.Context, pool Ref, name string) error {
	cluster, err := c.above(pool, "ClusterComputeResource")
	if err == nil {
		_, err = c.s.groupMembers(ctx, groupKey{cluster, name}, c.notBefore)
	}
	return err
}

func (s *Session) groupMembers(ctx context.Context, key groupKey, notBefore time.Time) ([]Ref, error) {
	cluster, err := s.catalog.clusters.get(ctx, key.cluster.Value, notBefore, func(ctx context.Context) (mo.ClusterComputeResource, error) {
		return load[mo.ClusterComputeResource](ctx, s, key.cluster, "name", "configurationEx")
	})
	if err != nil {
		return nil, err
	}
	if config, ok := cluster.ConfigurationEx.(*types.ClusterConfigInfoEx); ok {
		for _, info := range config.Group {
			if group, ok := info.(*types.ClusterVmGroup); ok && group.Name == key.name {
				return slices.Clone(group.Vm), nil
			}
		}
	}
	return nil, sdk.InvalidConfig("VMGroupNotFound", "VM group %q was not found in cluster %s", key.name, unescape(cluster.Name)).WithField("workspace.vmGroup")
}

// SetGroupMember puts a VM into one of its cluster's VM groups, or takes it out.
func (s *Session) SetGroupMember(ctx context.Context, name string, vm *VM, member bool) error {
	cluster, err := s.above(ctx, vm, "ClusterComputeResource")
	if err != nil {
		return err
	}
	key, g := groupKey{cluster, name}, &s.groups
	g.mu.Lock()
	edit := g.pending[key]
	if edit == nil {
		edit = &groupEdit{newRound(), map[Ref]bool{}}
		g.pending[key] = edit
		go func() {
			g.turn.Lock()
			defer g.turn.Unlock()
			g.mu.Lock()
			delete(g.pending, key)
			g.mu.Unlock()
			edit.end(s.editGroup(key, edit.members))
		}()
	}
	edit.members[vm.Ref] = member
	g.mu.Unlock()
	return edit.wait(ctx)
}

// editGroup reads the group again after each edit, which another replica's may have undone.
func (s *Session) editGroup(key groupKey, changes map[Ref]bool) error {
	for range 3 {
		members, err := s.groupMembers(s.alive, key, time.Now())
		if err != nil {
			return err
		}
		settled := true
		for vm, member := range changes {
			if i := slices.Index(members, vm); member && i < 0 {
				members, settled = append(members, vm), false
			} else if !member && i >= 0 {
				members, settled = slices.Delete(members, i, i+1), false
			}
		}
		if settled {
			return nil
		}
		begun, err := object.NewComputeResource(s.client(), key.cluster).Reconfigure(s.alive, &types.ClusterConfigSpecEx{
			GroupSpec: []types.ClusterGroupSpec{{
				ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationEdit},
				Info:            &types.ClusterVmGroup{ClusterGroupInfo: types.ClusterGroupInfo{Name: key.name}, Vm: members},
			}},
		}, true)
		task, err := s.follow(s.alive, Task{Kind: editGroup, Entity: key.cluster}, callTimeout, begun, err)
		if err := errors.Join(err, task.Err); err != nil {
			return err
		}
	}
	return sdk.Transient("VMGroupBusy", "VM group %q keeps changing while it is edited", key.name)
}
