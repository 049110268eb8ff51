package machineset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/brake"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/roll"
)

const (
	// maxPerPass lets a big change be seen, and taken back, while it is under way.
	maxPerPass   = 250
	writesAtOnce = 16
)

var (
	setKind     = machinev1.GroupVersion.WithKind("MachineSet")
	machineKind = machinev1.GroupVersion.WithKind("Machine")
)

// scale adopts, creates and deletes. It goes by the API server and not the
// cache, which may lack the set's own last writes, or the mark that the
// autoscaler put on its victim a moment ago.
func (r *reconciler) scale(ctx context.Context, set *machinev1.MachineSet, selector labels.Selector, cached []member, b *brake.Brake, rolling *roll.Roll) error {
	members, err := r.liveMembers(ctx, set, selector, cached)
	if err != nil {
		return fmt.Errorf("listing Machines: %w", err)
	}
	// Read after the members: a collector that orphans or deletes them has marked the set
	// first, and so has a health check that engages the brake.
	current := &metav1.PartialObjectMetadata{}
	current.SetGroupVersionKind(setKind)
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(set), current); err != nil {
		return client.IgnoreNotFound(err)
	}
	if current.UID != set.UID || current.Generation != set.Generation || current.DeletionTimestamp != nil ||
		current.Annotations[v1alpha1.BrakeAnnotation] != set.Annotations[v1alpha1.BrakeAnnotation] {
		return nil // The news is on its way to the cache, and will wake the set.
	}

	for _, m := range members {
		if m.orphan() {
			if err := r.adopt(ctx, set, m); err != nil {
				return fmt.Errorf("adopting Machine %s: %w", m.Name, err)
			}
		}
	}
	if rolling != nil && slices.ContainsFunc(members, member.orphan) {
		return nil // Whether they are old depends on their specs, which the cache may lack.
	}
	step := plan(set, rolling, members)
	// Each pass lists every member, so the passes must not grow in number with the set.
	batch := max(maxPerPass, len(members))
	if step.Create > 0 {
		admitted := b.Admit(min(step.Create, batch), replicas(set), time.Now())
		if b != nil {
			if err := brake.Store(ctx, r.client, set, b); err != nil {
				return err
			}
		}
		return inParallel(admitted, func(int) error { return r.create(ctx, set, rolling) })
	}
	return inParallel(min(len(step.Delete), max(maxPerPass, batch/2)), func(i int) error { return r.delete(ctx, member{Machine: step.Delete[i]}) })
}

// liveMembers lists only metadata, which is cheap and always decodes. The rest
// comes from the cache.
func (r *reconciler) liveMembers(ctx context.Context, set *machinev1.MachineSet, selector labels.Selector, cached []member) ([]member, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(machineKind)
	if err := r.live.List(ctx, &list, client.InNamespace(set.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, err
	}
	known := make(map[types.UID]member, len(cached))
	for _, m := range cached {
		known[m.UID] = m
	}
	var members []member
	for i := range list.Items {
		if live := &list.Items[i]; belongs(set, live) {
			m := member{Machine: &machinev1.Machine{ObjectMeta: live.ObjectMeta}}
			if seen, ok := known[live.UID]; ok {
				m.Spec, m.Status, m.node = seen.Spec, seen.Status, seen.node
			}
			members = append(members, m)
		}
	}
	return members, nil
}

func (m member) metadata() *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{ObjectMeta: *m.ObjectMeta.DeepCopy()}
	obj.SetGroupVersionKind(machineKind)
	return obj
}

func (r *reconciler) adopt(ctx context.Context, set *machinev1.MachineSet, m member) error {
	adopted := m.metadata()
	adopted.OwnerReferences = slices.DeleteFunc(adopted.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == set.UID })
	adopted.OwnerReferences = append(adopted.OwnerReferences, *metav1.NewControllerRef(set, setKind))
	return r.client.Patch(ctx, adopted, client.MergeFromWithOptions(m.metadata(), client.MergeFromWithOptimisticLock{}),
		client.DisableReadYourWritesConsistency)
}

func (r *reconciler) create(ctx context.Context, set *machinev1.MachineSet, rolling *roll.Roll) error {
	template := set.Spec.Template.DeepCopy()
	m := &machinev1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, GenerateName: set.Name + "-",
			Labels:          template.Labels,
			Annotations:     labels.Merge(template.Annotations, labels.Set{v1alpha1.TemplateAnnotation: brake.Digest(set)}),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, setKind)},
		},
		Spec: template.Spec,
	}
	rolling.Stamp(m)
	if err := r.client.Create(ctx, m, client.DisableReadYourWritesConsistency); err != nil {
		return errors.New("creating a Machine: " + condition.Cause(err))
	}
	return nil
}

func (r *reconciler) delete(ctx context.Context, m member) error {
	seen := client.Preconditions{UID: &m.UID}
	if len(m.Finalizers) == 0 {
		// The API server overlooks a finalizer that is added while it deletes, and Create follows that write.
		seen.ResourceVersion = &m.ResourceVersion
	}
	err := r.client.Delete(ctx, m.metadata(), seen, client.DisableReadYourWritesConsistency)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Machine %s: %w", m.Name, err)
	}
	return nil
}

// inParallel tries one write by itself first, so that a refusal costs one call and not n.
func inParallel(n int, write func(i int) error) error {
	if n == 0 {
		return nil
	}
	if err := write(0); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	for i := 1; i < n; i++ {
		group.Go(func() error { return write(i) })
	}
	return group.Wait()
}
