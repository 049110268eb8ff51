package healthcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/authority"
	"github.com/millwright-dev/millwright/controller/internal/brake"
	"github.com/millwright-dev/millwright/controller/internal/lenient"
	"github.com/millwright-dev/millwright/controller/internal/metrics"
)

// act remediates the targets that are due, and lets go of those that have
// recovered. Every write holds only for the version of the Machine that was judged.
func (p *pass) act(ctx context.Context) error {
	template := p.loadTemplate(ctx)
	var errs []error
	for i, t := range p.targets {
		var err error
		switch v := p.verdicts[i]; {
		case t.DeletionTimestamp != nil, lenient.Err(t) != nil, authority.HandedOver(t.Status.AuthoritativeAPI):
		case v.sound:
			err = p.letGo(ctx, t)
		case v.rule == "":
		case !v.isDue(p.now):
			p.comeBackIn(v.due().Sub(p.now))
			if t.node != nil { // An ordinary start-up is no news.
				p.announceOnce(t.Machine, corev1.EventTypeNormal, "DetectedUnhealthy",
					fmt.Sprintf("%s since %s; check %s allows that for %s", v.rule, v.since.UTC().Format(time.RFC3339), p.check.Name, v.timeout))
			}
		case p.mayRemediate(t):
			err = p.remediate(ctx, t, v.describe(p.now), template)
		}
		errs = append(errs, client.IgnoreNotFound(err))
	}
	return errors.Join(errs...)
}

func (p *pass) mayRemediate(t target) bool {
	if p.overLimit() {
		return false
	}
	may := true
	for _, other := range p.others {
		if !other.selects(t) {
			continue
		}
		// A Failed Machine is past helping by a power cycle, so any check may take it over.
		if other.holds(t) && (!t.cycling() || !t.failed()) {
			return false
		}
		if other.overLimit() {
			may = false
			if !slices.Contains(p.heldBy, other.check.Name) {
				p.heldBy = append(p.heldBy, other.check.Name)
			}
		}
	}
	// After a restart, a status may be older than the Node that joined meanwhile.
	if may && !t.failed() && t.node == nil && !p.vetted(t.Machine) {
		p.comeBackIn(time.Second)
		return false
	}
	return may
}

// holds reports whether the check has begun to remediate a Machine.
func (s survey) holds(t target) bool {
	return t.Annotations[v1alpha1.RemediatedByAnnotation] == s.check.Name
}

// Remedy is what a check does to a Machine that is due.
type Remedy int

// The remedies.
const (
	Delete Remedy = iota
	PowerCycle
	Request
	// AwaitCycle is for a Machine whose Node is meant to be gone.
	AwaitCycle
	// LeaveAlone is for a Machine that nothing would replace.
	LeaveAlone
)

func (s survey) remedy(t target) Remedy {
	byPower := s.check.Annotations[v1alpha1.RemediationStrategyAnnotation] == v1alpha1.RemediationStrategyPowerCycle
	switch {
	case t.cycling() && !t.failed():
		return AwaitCycle
	case s.check.Spec.RemediationTemplate != nil:
		return Request
	case byPower && t.provisioned() && !t.failed():
		return PowerCycle
	case metav1.GetControllerOf(t) == nil:
		return LeaveAlone
	}
	return Delete
}

func (p *pass) remediate(ctx context.Context, t target, cause string, template template) error {
	switch p.remedy(t) {
	case AwaitCycle:
		return nil
	case Request:
		return p.request(ctx, t, cause, template)
	case PowerCycle:
		return p.powerCycle(ctx, t, cause)
	case LeaveAlone:
		p.announceOnce(t.Machine, corev1.EventTypeNormal, "SkippedNoController",
			fmt.Sprintf("check %s leaves this unhealthy Machine alone, as nothing would replace it", p.check.Name))
		return nil
	}
	err := brake.Delete(ctx, p.client, t.Machine, cause)
	if err == nil {
		metrics.Remediations.WithLabelValues(p.check.Name, p.check.Namespace).Inc()
	}
	p.report(t, err, "MachineDeleted", "MachineDeletionFailed", "delete the Machine", cause)
	return err
}

func (p *pass) powerCycle(ctx context.Context, t target, cause string) error {
	err := p.annotate(ctx, t, func(m *metav1.ObjectMeta) {
		metav1.SetMetaDataAnnotation(m, v1alpha1.RemediatedByAnnotation, p.check.Name)
		metav1.SetMetaDataAnnotation(m, v1alpha1.ExternalRemediationAnnotation, "")
	})
	p.report(t, err, "ExternalAnnotationAdded", "ExternalAnnotationFailed", "power-cycle the Machine", cause)
	return err
}

// letGo ends this check's remediation of a Machine that is sound again.
func (p *pass) letGo(ctx context.Context, t target) error {
	if _, fenced := t.Annotations[v1alpha1.PoweredOffAnnotation]; !p.holds(t) || fenced {
		return nil
	}
	if ref := p.check.Spec.RemediationTemplate; ref != nil {
		if p.overLimit() {
			return nil
		}
		if err := p.withdrawRequest(ctx, t, ref); err != nil {
			return err
		}
	}
	return p.annotate(ctx, t, func(m *metav1.ObjectMeta) {
		delete(m.Annotations, v1alpha1.RemediatedByAnnotation)
		// A power cycle that was kept waiting must not hit a Node that has recovered.
		delete(m.Annotations, v1alpha1.ExternalRemediationAnnotation)
	})
}

func (p *pass) annotate(ctx context.Context, t target, change func(*metav1.ObjectMeta)) error {
	edited := t.DeepCopy()
	change(&edited.ObjectMeta)
	return p.client.Patch(ctx, edited, client.MergeFromWithOptions(t.Machine, client.MergeFromWithOptimisticLock{}))
}

// report emits the event of an attempt to remediate. A stale view is not worth one.
func (p *pass) report(t target, err error, done, failed, action, cause string) {
	switch {
	case err == nil:
		p.announce(t.Machine, corev1.EventTypeNormal, done, fmt.Sprintf("check %s acts to %s: %s", p.check.Name, action, cause))
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		p.announceOnce(t.Machine, corev1.EventTypeWarning, failed, fmt.Sprintf("check %s cannot %s: %v", p.check.Name, action, err))
	}
}
