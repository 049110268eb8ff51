package machineset

import (
	"context"
	"fmt"
	"maps"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/scaling"
)

// byController indexes Machines by their controller's UID, which is empty for an orphan.
const byController = "controller"

func controllerUID(m client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
		return []string{string(owner.UID)}
	}
	return []string{""}
}

func (p *pass) controlledBy(ctx context.Context, owner types.UID) ([]machinev1.Machine, error) {
	var list machinev1.MachineList
	err := p.cache.List(ctx, &list, client.InNamespace(p.set.Namespace), client.MatchingFields{byController: string(owner)}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// cachedMembers also returns the Machines whose labels have taken them out of the set.
func (p *pass) cachedMembers(ctx context.Context) (members []scaling.Member, left []*machinev1.Machine, _ error) {
	for _, owner := range []types.UID{p.set.UID, ""} {
		machines, err := p.controlledBy(ctx, owner)
		if err != nil {
			return nil, nil, err
		}
		for i := range machines {
			switch m := &machines[i]; {
			case p.selector.Matches(labels.Set(m.Labels)) && scaling.Belongs(p.set, m):
				n, err := node.Of(ctx, p.cache, m, client.UnsafeDisableDeepCopy)
				if err != nil {
					return nil, nil, err
				}
				members = append(members, scaling.NewMember(p.set, m, n, p.now))
			case owner != "" && scaling.HasLeft(p.selector, m):
				left = append(left, m)
			}
		}
	}
	return members, left, nil
}

// liveMembers goes by the API server, as the cache may lack the set's own last writes, or the
// mark that the autoscaler put on its victim a moment ago. It lists only metadata, which is
// cheap and always decodes. set is its own metadata, or nil if it has changed.
func (p *pass) liveMembers(ctx context.Context, cached []scaling.Member) (members []scaling.Member, set *metav1.PartialObjectMetadata, _ error) {
	listed, err := p.lister.list(ctx, p.set.Namespace, p.selector)
	if err != nil {
		return nil, nil, fmt.Errorf("listing Machines: %w", err)
	}
	known := make(map[types.UID]scaling.Member, len(cached))
	for _, m := range cached {
		known[m.UID] = m
	}
	for _, live := range listed {
		if !scaling.Belongs(p.set, live) {
			continue
		}
		// A large set's pass is long, so it keeps no second copy of what the cache has.
		m, isKnown := known[live.UID]
		if !isKnown || m.ResourceVersion != live.ResourceVersion {
			whole := &machinev1.Machine{ObjectMeta: *live}
			if isKnown {
				whole.Spec, whole.Status = m.Spec, m.Status
			}
			m = scaling.NewMember(p.set, whole, m.Node, p.now)
		}
		members = append(members, m)
	}
	// Read after the members: a collector that orphans or deletes them has marked the set
	// first, and so has a health check that engages the brake, or a person who pauses it.
	set = &metav1.PartialObjectMetadata{}
	set.SetGroupVersionKind(setKind)
	err = p.live.Get(ctx, client.ObjectKeyFromObject(p.set), set)
	if set.UID != p.set.UID || set.Generation != p.set.Generation || set.DeletionTimestamp != nil || !maps.Equal(set.Annotations, p.set.Annotations) {
		set = nil
	}
	return members, set, client.IgnoreNotFound(err)
}
