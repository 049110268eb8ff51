package healthcheck

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/brake"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

// templatePoll is how often a template is read again. Its kind is anyone's, so it is not watched.
const templatePoll = 10 * time.Second

// template is the spec.template of a check's remediationTemplate.
type template map[string]any

// loadTemplate returns nil if the check has no usable template, and notes why.
func (p *pass) loadTemplate(ctx context.Context) template {
	ref := p.check.Spec.RemediationTemplate
	if ref == nil {
		return nil
	}
	p.comeBackIn(templatePoll)
	content, err := p.readTemplate(ctx, ref)
	if err != nil {
		p.templateAvailable = condition.Blocked(machinev1.ExternalRemediationTemplateAvailable,
			machinev1.ExternalRemediationTemplateNotFound, fmt.Sprintf("spec.remediationTemplate, %s %q: %v", ref.Kind, ref.Name, err))
		return nil
	}
	p.templateAvailable = condition.True(machinev1.ExternalRemediationTemplateAvailable)
	p.requests = condition.True(machinev1.ExternalRemediationRequestAvailable)
	return content
}

func (p *pass) readTemplate(ctx context.Context, ref *corev1.ObjectReference) (map[string]any, error) {
	if !strings.HasSuffix(ref.Kind, "Template") {
		return nil, errors.New(`its kind must end in "Template"`)
	}
	source := &unstructured.Unstructured{}
	source.SetGroupVersionKind(ref.GroupVersionKind())
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.check.Namespace, Name: ref.Name}, source); err != nil {
		return nil, err
	}
	content, found, err := unstructured.NestedMap(source.Object, "spec", "template")
	if !found || err != nil {
		return nil, errors.New("it has no spec.template")
	}
	return content, nil
}

// requestFor fills in the identity of a Machine's remediation request.
func requestFor(t target, ref *corev1.ObjectReference, content map[string]any) *unstructured.Unstructured {
	request := &unstructured.Unstructured{Object: content}
	request.SetAPIVersion(ref.APIVersion)
	request.SetKind(strings.TrimSuffix(ref.Kind, "Template"))
	request.SetNamespace(t.Namespace)
	request.SetName(t.Name)
	return request
}

// request hands a Machine to whoever serves the template's kind.
func (p *pass) request(ctx context.Context, t target, cause string, from template) error {
	if from == nil {
		return nil
	}
	if !p.holds(t) {
		if err := brake.Strike(ctx, p.client, t.Machine, cause); err != nil {
			return err
		}
		err := p.annotate(ctx, t, func(m *metav1.ObjectMeta) {
			metav1.SetMetaDataAnnotation(m, v1alpha1.RemediatedByAnnotation, p.check.Name)
		})
		if err != nil {
			return err
		}
	}
	ref := p.check.Spec.RemediationTemplate
	request := requestFor(t, ref, runtime.DeepCopyJSON(from))
	err := p.client.Get(ctx, client.ObjectKeyFromObject(request), requestFor(t, ref, nil))
	if apierrors.IsNotFound(err) {
		request.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: machinev1.GroupVersion.String(), Kind: "Machine", Name: t.Name, UID: t.UID}})
		request.SetAnnotations(labels.Merge(request.GetAnnotations(), labels.Set{
			machinev1.TemplateClonedFromNameAnnotation:      ref.Name,
			machinev1.TemplateClonedFromGroupKindAnnotation: ref.GroupVersionKind().GroupKind().String(),
		}))
		err = p.client.Create(ctx, request, client.DisableReadYourWritesConsistency)
		p.report(t, err, "RemediationRequested", "RemediationRequestFailed", "create a "+request.GetKind(), cause)
	}
	if err != nil {
		p.requests = condition.Blocked(p.requests.Type, machinev1.ExternalRemediationRequestCreationFailed,
			fmt.Sprintf("creating a %s: %s", request.GetKind(), condition.Cause(err)))
	}
	return nil
}

func (p *pass) withdrawRequest(ctx context.Context, t target, ref *corev1.ObjectReference) error {
	if !strings.HasSuffix(ref.Kind, "Template") {
		return nil
	}
	err := p.client.Delete(ctx, requestFor(t, ref, nil), client.DisableReadYourWritesConsistency)
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
