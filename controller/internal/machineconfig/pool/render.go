package pool

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/render"
)

// attempt is the outcome of rendering some versions of some sources.
type attempt struct {
	versions map[string]string
	result   *render.Result
	err      error
	// stored is the version of the rendered config that is known to match result.
	stored string
}

// render owns RenderDegraded. It moves the pool's target only to a config with no known fault.
func (p *pass) render(ctx context.Context) error {
	p.targetExists = p.config(p.target()) != nil
	var a *attempt
	if a, p.rendering = p.candidate(); a == nil {
		return nil
	}
	if len(a.result.Ignored) > 0 {
		p.rendering.message = "unknown fields are ignored: " + condition.Some(a.result.Ignored)
	}
	err := p.store(ctx, a)
	if err == nil {
		err = p.retarget(ctx, a.result)
	}
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		p.rendering = finding{v1alpha1.ReasonWriteRefused, fmt.Sprintf("cannot store %s: %s", a.result.Object.Name, condition.Cause(err))}
	}
	return err
}

// candidate returns a sound render, or else the fault.
func (p *pass) candidate() (*attempt, finding) {
	sources, problem := p.sources()
	if problem.reason != "" {
		return nil, problem
	}
	a := p.attempt(sources)
	if a.err != nil {
		return nil, finding{v1alpha1.ReasonInvalidMachineConfig, a.err.Error()}
	}
	if err := p.reachable(a.result); err != nil {
		return nil, finding{v1alpha1.ReasonIrreconcilable, err.Error()}
	}
	return a, finding{}
}

func (p *pass) sources() (sources []*mcfgv1.MachineConfig, _ finding) {
	selector, err := selectorOf(p.pool.Spec.MachineConfigSelector)
	if err != nil {
		return nil, finding{v1alpha1.ReasonInvalidSpec, "spec.machineConfigSelector is not valid: " + err.Error()}
	}
	sources = Sources(p.pool, p.configs)
	// A mistyped selector must not strip every node. Deleting the last source is meant to.
	stillThere := func(ref corev1.ObjectReference) bool { return p.config(ref.Name) != nil }
	if len(sources) == 0 && (p.target() == "" || slices.ContainsFunc(p.pool.Spec.Configuration.Source, stillThere)) {
		return nil, finding{v1alpha1.ReasonNothingSelected, fmt.Sprintf("spec.machineConfigSelector (%s) selects no MachineConfig", cmp.Or(selector.String(), "empty"))}
	}
	return sources, finding{}
}

// Sources returns the configs that a pool selects: none, if its selector is not valid.
func Sources(pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig) (sources []*mcfgv1.MachineConfig) {
	selector, err := selectorOf(pool.Spec.MachineConfigSelector)
	if err != nil {
		return nil
	}
	for i := range configs {
		mc := &configs[i]
		if _, rendered := render.PoolOf(mc.Name); !rendered && mc.DeletionTimestamp == nil && selector.Matches(labels.Set(mc.Labels)) {
			sources = append(sources, mc)
		}
	}
	return sources
}

func (p *pass) attempt(sources []*mcfgv1.MachineConfig) *attempt {
	a := &attempt{versions: map[string]string{}}
	for _, mc := range sources {
		a.versions[mc.Name] = mc.ResourceVersion
	}
	if last, ok := p.renders.Load(p.pool.Name); ok && maps.Equal(last.(*attempt).versions, a.versions) {
		return last.(*attempt)
	}
	a.result, a.err = render.Render(p.pool.Name, sources)
	p.renders.Store(p.pool.Name, a)
	return a
}

// reachable takes a config that can follow the last target, or what every Node has.
func (p *pass) reachable(result *render.Result) error {
	if p.targetExists {
		if err := p.follows(result, p.target()); err == nil || len(p.members) == 0 {
			return err
		}
	}
	had := map[string]bool{}
	for _, m := range p.members {
		had[m.current()], had[cmp.Or(m.desired(), m.current())] = true, true
	}
	for _, name := range slices.Sorted(maps.Keys(had)) {
		if err := p.follows(result, name); err != nil {
			return err
		}
	}
	return nil
}

// follows passes over a config that is gone or unreadable: the agent has its own copy, and checks again.
func (p *pass) follows(result *render.Result, name string) error {
	if name == "" {
		return result.Reachable(&content.Config{})
	}
	if mc := p.config(name); mc != nil && name != result.Object.Name {
		if before, err := content.Of(mc); err == nil {
			return result.Reachable(before)
		}
	}
	return nil
}

// store creates the rendered config, or undoes an edit to it: its name vouches for its contents.
func (p *pass) store(ctx context.Context, a *attempt) (err error) {
	want := a.result.Object.DeepCopy()
	want.OwnerReferences = []metav1.OwnerReference{Owner(p.pool)}
	switch got := p.config(want.Name); {
	case got == nil:
		err = p.client.Create(ctx, want)
	case got.ResourceVersion == a.stored && metav1.IsControlledBy(got, p.pool):
		return nil
	default:
		// Stored JSON is not byte for byte what was sent. An update that changes nothing is not written.
		mended := got.DeepCopy()
		mended.Spec, mended.OwnerReferences = want.Spec, want.OwnerReferences
		metav1.SetMetaDataAnnotation(&mended.ObjectMeta, v1alpha1.RestartsAnnotation, want.Annotations[v1alpha1.RestartsAnnotation])
		want, err = mended, p.client.Update(ctx, mended)
	}
	if err == nil {
		a.stored = want.ResourceVersion
	}
	return err
}

func (p *pass) retarget(ctx context.Context, result *render.Result) error {
	next := p.pool.DeepCopy()
	next.Spec.Configuration = mcfgv1.MachineConfigPoolStatusConfiguration{ObjectReference: corev1.ObjectReference{Name: result.Object.Name}}
	for _, name := range result.Sources {
		next.Spec.Configuration.Source = append(next.Spec.Configuration.Source,
			corev1.ObjectReference{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig", Name: name})
	}
	if !equality.Semantic.DeepEqual(next.Spec, p.pool.Spec) {
		if err := p.client.Patch(ctx, next, client.MergeFromWithOptions(p.pool, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		if p.target() != result.Object.Name {
			p.events.Eventf(next, nil, corev1.EventTypeNormal, "RenderedConfigGenerated", "Render", "the target is now %s", result.Object.Name)
		}
	}
	p.pool, p.targetExists = next, true
	return nil
}

// Owner is how a pool owns what is made for it.
func Owner(pool *mcfgv1.MachineConfigPool) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfigPool", Name: pool.Name, UID: pool.UID, Controller: new(true)}
}
