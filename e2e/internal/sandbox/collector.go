package sandbox

import (
	"context"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// collector does for MachineSets what kube-controller-manager's garbage
// collector does, as not every source of test binaries includes that.
type collector struct {
	api   client.Client
	cache client.Reader
}

func (c *collector) setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&machinev1.MachineSet{}, builder.OnlyMetadata).
		Owns(&machinev1.Machine{}, builder.OnlyMetadata, builder.WithPredicates(predicate.Funcs{UpdateFunc: ownersChanged}, predicate.NewPredicateFuncs(c.concerns))).
		Complete(c)
}

// concerns passes over a Machine whose set is alive, as each pass lists them all.
func (c *collector) concerns(m client.Object) bool {
	owner, set := metav1.GetControllerOf(m), &metav1.PartialObjectMetadata{}
	set.SetGroupVersionKind(machinev1.GroupVersion.WithKind("MachineSet"))
	return owner == nil || c.cache.Get(context.Background(), client.ObjectKey{Namespace: m.GetNamespace(), Name: owner.Name}, set) != nil ||
		set.UID != owner.UID || set.DeletionTimestamp != nil
}

func ownersChanged(e event.UpdateEvent) bool {
	return !equality.Semantic.DeepEqual(e.ObjectOld.GetOwnerReferences(), e.ObjectNew.GetOwnerReferences())
}

func (c *collector) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	// The cache may rule work out, but only the API server may call for it.
	set, due, err := garbage(ctx, c.cache, req)
	if err != nil || len(due) == 0 && set.DeletionTimestamp == nil {
		return ctrl.Result{}, err
	}
	if set, due, err = garbage(ctx, c.api, req); err != nil {
		return ctrl.Result{}, err
	}

	for _, m := range due {
		if metav1.IsControlledBy(m, set) && controllerutil.ContainsFinalizer(set, metav1.FinalizerOrphanDependents) {
			err = c.patch(ctx, m, func() {
				m.OwnerReferences = slices.DeleteFunc(m.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == set.UID })
			})
		} else if m.DeletionTimestamp == nil {
			err = c.api.Delete(ctx, m, client.Preconditions{UID: &m.UID})
		}
		if client.IgnoreNotFound(err) != nil {
			return ctrl.Result{}, err
		}
	}
	if set.DeletionTimestamp == nil || len(due) > 0 {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(c.patch(ctx, set, func() {
		controllerutil.RemoveFinalizer(set, metav1.FinalizerOrphanDependents)
		controllerutil.RemoveFinalizer(set, metav1.FinalizerDeleteDependents)
	}))
}

// garbage returns a set, empty if it is gone, and the Machines whose owner of
// that name is gone or going.
func garbage(ctx context.Context, from client.Reader, req ctrl.Request) (set *metav1.PartialObjectMetadata, due []*metav1.PartialObjectMetadata, err error) {
	var machines metav1.PartialObjectMetadataList
	machines.SetGroupVersionKind(machinev1.GroupVersion.WithKind("Machine"))
	if err := from.List(ctx, &machines, client.InNamespace(req.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, err
	}
	set = &metav1.PartialObjectMetadata{}
	set.SetGroupVersionKind(machinev1.GroupVersion.WithKind("MachineSet"))
	if err := from.Get(ctx, req.NamespacedName, set); client.IgnoreNotFound(err) != nil {
		return nil, nil, err
	}
	for i := range machines.Items {
		m := &machines.Items[i]
		if owner := metav1.GetControllerOf(m); owner != nil && owner.Kind == "MachineSet" && owner.Name == req.Name &&
			(owner.UID != set.UID || set.DeletionTimestamp != nil) {
			m = m.DeepCopy()
			m.SetGroupVersionKind(machinev1.GroupVersion.WithKind("Machine"))
			due = append(due, m)
		}
	}
	return set, due, nil
}

func (c *collector) patch(ctx context.Context, obj *metav1.PartialObjectMetadata, change func()) error {
	patch := client.MergeFromWithOptions(obj.DeepCopy(), client.MergeFromWithOptimisticLock{})
	change()
	return c.api.Patch(ctx, obj, patch)
}
