package scaling

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/lenient"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// Update is a change to a member that replaces nothing.
type Update struct{ From, To *machinev1.Machine }

// Updates gives members their records and, if the set rolls or propagates, what they can take of the template in place.
func (p *Planner) Updates(members []Member) (updates []Update) {
	members = p.judge(members)
	selector, surge := selectorRecord(p.set), p.stillSurge(members)
	for _, m := range members {
		if m.IsOrphan() || lenient.Err(m) != nil || m.HandedOver() || m.paused != nil {
			continue
		}
		// Only what changes is copied, as this runs for every member in every pass.
		want := *m.Machine
		want.Annotations = labels.Merge(m.Annotations, selector)
		if !surge.Has(m.Name) {
			delete(want.Annotations, v1alpha1.SurgeAnnotation)
		}
		// A cloud may refuse a create that is repeated with other values.
		if !model.WasProvisioned(m.Machine) {
			m.converged = nil
		}
		if !p.rolloutPaused {
			p.passAll(&want, m)
		} else if p.propagates() {
			p.passCredentials(&want) // The old Secret may be gone.
		}
		if p.revision != nil {
			p.record(&want)
		} else {
			p.markKept(&want)
		}
		sameSpec := reflect.DeepEqual(&want.Spec, &m.Spec) || equality.Semantic.DeepEqual(want.Spec, m.Spec) // The first is the quick one.
		if !sameSpec || !maps.Equal(want.Annotations, m.Annotations) {
			updates = append(updates, Update{m.Machine, want.DeepCopy()})
		}
	}
	return updates
}

func (p *Planner) propagates() bool { return p.revision != nil || p.propagate }

// isChanging reports whether a judged member has a change in place to come, or one that its instance has yet to follow.
func (p *Planner) isChanging(m Member) bool {
	if !m.staying() || !p.propagates() || m.HandedOver() {
		return false
	}
	if m.converged != nil {
		return true
	}
	placement, _ := model.PlacementOf(m.Machine)
	return placement != nil && placement.Spec != "" && model.WasProvisioned(m.Machine) && !m.failed() &&
		placement.Spec != model.Spec{Raw: rawOf(m.Spec.ProviderSpec)}.Digest()
}

// passAll changes a shallow copy of a member that has annotations of its own.
func (p *Planner) passAll(want *machinev1.Machine, m Member) {
	if !p.propagates() {
		return
	}
	if m.converged != nil {
		if want.Spec.ProviderSpec = *m.converged; p.revision != nil {
			p.stamp(want)
		}
	}
	p.passLabelsAndTaints(want, m.Node)
	p.passCredentials(want)
}

// convergenceKey is all of a member that converge depends on.
type convergenceKey struct {
	spec, patch, revision string
	actuator              *v1alpha1.Actuator
}

// converge returns a member's providerSpec with the fields that its actuator can update, if those are all that it lacks.
func (p *Planner) converge(m *machinev1.Machine) *machinev1.ProviderSpec {
	if behind := p.isOld(m) || p.revision == nil && p.propagate && p.differs(m); !behind {
		return nil
	}
	key := convergenceKey{string(rawOf(m.Spec.ProviderSpec)), m.Annotations[v1alpha1.FallbackAnnotation], m.Annotations[v1alpha1.RevisionAnnotation], p.actuatorOf(m)}
	converged, known := p.convergence[key]
	if !known {
		var fields []string
		if key.actuator != nil {
			fields = key.actuator.Status.UpdatableFields
		}
		wanted := p.specFor(m)
		if made, ok := p.madeFrom(m); ok && p.digestOf(withFields(made, wanted, fields)) == p.digestOf(wanted) {
			converged = new(withFields(m.Spec.ProviderSpec, wanted, fields))
		}
		p.convergence[key] = converged
	}
	return converged
}

// madeFrom returns the providerSpec that a member's instance has. The member's own does not
// always tell: a webhook may have added to it, or a person edited what no instance can follow.
func (p *Planner) madeFrom(m *machinev1.Machine) (_ machinev1.ProviderSpec, known bool) {
	epoch, stamped := revisionOf(m)
	patch := m.Annotations[v1alpha1.FallbackAnnotation]
	switch previous := p.templates.Previous; {
	case p.revision == nil || epoch != p.revision.epoch:
		return m.Spec.ProviderSpec, true
	case previous != nil && p.digestOf(previous.ProviderSpec) == stamped:
		return withPatch(previous.ProviderSpec, patch), true
	}
	return m.Spec.ProviderSpec, patch != "" || p.digestOf(m.Spec.ProviderSpec) == stamped
}

func (p *Planner) inherited() node.Inherited {
	template := p.set.Spec.Template.Spec
	in := node.Inherited{Labels: slices.Collect(maps.Keys(template.Labels))}
	for _, t := range template.Taints {
		in.Taints = append(in.Taints, node.TaintName(t))
	}
	return in
}

func (p *Planner) passLabelsAndTaints(m *machinev1.Machine, n *corev1.Node) {
	template, had := p.set.Spec.Template.Spec, node.InheritedBy(m)
	kept := maps.Clone(m.Spec.Labels)
	maps.DeleteFunc(kept, func(key, _ string) bool { return slices.Contains(had.Labels, key) })
	m.Spec.Labels = labels.Merge(kept, template.Labels)
	has := p.inherited()
	m.Spec.Taints = append(slices.DeleteFunc(slices.Clone(m.Spec.Taints), func(t corev1.Taint) bool {
		return slices.Contains(had.Taints, node.TaintName(t)) || slices.Contains(has.Taints, node.TaintName(t))
	}), template.Taints...)

	// What the template has dropped stays on the list until the Machine's own pass has taken it off the Node.
	if n != nil {
		left := had.On(n)
		has.Labels, has.Taints = append(has.Labels, left.Labels...), append(has.Taints, left.Taints...)
	}
	has.Store(m)
}

// passCredentials spares a Machine of another providerSpec for as long as its own
// Secret works, since the template may have moved to another account.
func (p *Planner) passCredentials(m *machinev1.Machine) {
	spec := p.specFor(m)
	if bytes.Equal(rawOf(spec), rawOf(m.Spec.ProviderSpec)) {
		return
	}
	theirs, ours := fieldsOf[json.RawMessage](m.Spec.ProviderSpec), fieldsOf[json.RawMessage](spec)
	if theirs == nil || bytes.Equal(theirs[credentialsField], ours[credentialsField]) || !bytes.Equal(theirs["kind"], ours["kind"]) {
		return
	}
	blocker := condition.Get(m.Status.Conditions, v1alpha1.ConditionInstanceReconciled).Reason
	if p.differs(m) && blocker != v1alpha1.ReasonUnauthorized && blocker != v1alpha1.ReasonSecretUnavailable {
		return
	}
	if theirs[credentialsField] = ours[credentialsField]; ours[credentialsField] == nil {
		delete(theirs, credentialsField)
	}
	m.Spec.ProviderSpec = *m.Spec.ProviderSpec.DeepCopy()
	m.Spec.ProviderSpec.Value.Raw, _ = json.Marshal(theirs) // It was decoded from JSON.
}
