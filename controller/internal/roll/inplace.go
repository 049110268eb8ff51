package roll

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/node"
)

func (r *Roll) inherited() node.Inherited {
	template := r.set.Spec.Template.Spec
	in := node.Inherited{Labels: slices.Collect(maps.Keys(template.Labels))}
	for _, t := range template.Taints {
		in.Taints = append(in.Taints, node.TaintName(t))
	}
	return in
}

// InPlace returns a Machine with the template's node labels, taints and
// credentials, and with its records, or nil if it has them. n is its Node, if it has one.
func (r *Roll) InPlace(m *machinev1.Machine, n *corev1.Node) *machinev1.Machine {
	// Only what changes is copied, as this runs for every member in every pass.
	want, template, had := *m, r.set.Spec.Template.Spec, node.InheritedBy(m)
	want.Annotations = maps.Clone(m.Annotations)

	kept := maps.Clone(m.Spec.Labels)
	maps.DeleteFunc(kept, func(key, _ string) bool { return slices.Contains(had.Labels, key) })
	want.Spec.Labels = labels.Merge(kept, template.Labels)
	has := r.inherited()
	want.Spec.Taints = append(slices.DeleteFunc(slices.Clone(m.Spec.Taints), func(t corev1.Taint) bool {
		return slices.Contains(had.Taints, node.TaintName(t)) || slices.Contains(has.Taints, node.TaintName(t))
	}), template.Taints...)

	// What the template has dropped stays on the list until the Machine's own pass has taken it off the Node.
	if n != nil {
		left := had.On(n)
		has.Labels, has.Taints = append(has.Labels, left.Labels...), append(has.Taints, left.Taints...)
	}
	has.Store(&want)
	r.passCredentials(&want)
	r.record(&want)
	if equality.Semantic.DeepEqual(want.Spec, m.Spec) && maps.Equal(want.Annotations, m.Annotations) {
		return nil
	}
	return want.DeepCopy()
}

// passCredentials spares a Machine of another providerSpec for as long as its own
// Secret works, since the template may have moved to another account.
func (r *Roll) passCredentials(m *machinev1.Machine) {
	spec := r.set.Spec.Template.Spec.ProviderSpec
	if equality.Semantic.DeepEqual(spec, m.Spec.ProviderSpec) {
		return
	}
	theirs, ours := fieldsOf(m.Spec.ProviderSpec), fieldsOf(spec)
	if theirs == nil || bytes.Equal(theirs[credentialsField], ours[credentialsField]) || !bytes.Equal(theirs["kind"], ours["kind"]) {
		return
	}
	blocker := condition.Get(m.Status.Conditions, v1alpha1.ConditionInstanceReconciled).Reason
	if digest(m.Spec.ProviderSpec) != r.digest && blocker != v1alpha1.ReasonUnauthorized && blocker != v1alpha1.ReasonSecretUnavailable {
		return
	}
	if theirs[credentialsField] = ours[credentialsField]; ours[credentialsField] == nil {
		delete(theirs, credentialsField)
	}
	m.Spec.ProviderSpec = *m.Spec.ProviderSpec.DeepCopy()
	m.Spec.ProviderSpec.Value.Raw, _ = json.Marshal(theirs) // It was decoded from JSON.
}
