package healthcheck

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/lenient"
)

// survey is one check's view of its targets.
type survey struct {
	check    *machinev1.MachineHealthCheck
	selector labels.Selector
	targets  []target
	verdicts []verdict
	healthy  int
	limit    int
	// invalid is why the check cannot act.
	invalid error
}

func (s survey) unhealthy() int { return len(s.targets) - s.healthy }

func (s survey) overLimit() bool { return s.invalid == nil && s.unhealthy() > s.limit }

func (s survey) selects(t target) bool { return s.selector.Matches(labels.Set(t.Labels)) }

// Check finds what would keep a health check from acting, whatever its Machines.
func Check(check *machinev1.MachineHealthCheck) error { return newSurvey(check, nil).invalid }

// newSurvey judges those of a namespace's Machines that a check selects.
func newSurvey(check *machinev1.MachineHealthCheck, all []target) survey {
	s := survey{check: check, selector: labels.Nothing(), invalid: lenient.Err(check)}
	if s.invalid != nil {
		return s
	}
	selector, err := metav1.LabelSelectorAsSelector(&check.Spec.Selector)
	if err != nil {
		s.invalid = fmt.Errorf("spec.selector is not valid: %w", err)
		return s
	}
	s.selector = selector
	grace, graceErr := updateGrace(check)
	for _, t := range all {
		if !s.selects(t) {
			continue
		}
		v := judge(check.Spec, grace, t)
		s.targets, s.verdicts = append(s.targets, t), append(s.verdicts, v)
		if t.healthy(v) {
			s.healthy++
		}
	}
	s.limit, s.invalid = limit(check.Spec.MaxUnhealthy, len(s.targets))
	s.invalid = cmp.Or(s.invalid, graceErr)
	return s
}

// updateGrace is what a Node in the middle of a config update gets on top of each timeout.
func updateGrace(check *machinev1.MachineHealthCheck) (time.Duration, error) {
	text, set := check.Annotations[v1alpha1.UpdateGraceAnnotation]
	if !set {
		return defaultUpdateGrace, nil
	}
	grace, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || grace < 0 {
		return 0, fmt.Errorf("annotation %s must be a duration such as 15m, not %.40q", v1alpha1.UpdateGraceAnnotation, text)
	}
	return grace, nil
}

// limit reads a number, a number in quotes, or a percentage, which it rounds down.
func limit(maxUnhealthy *intstr.IntOrString, expected int) (int, error) {
	if maxUnhealthy == nil {
		return expected, nil
	}
	digits, percent := strings.CutSuffix(maxUnhealthy.String(), "%")
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("spec.maxUnhealthy must be a count or a percentage, not %.40q", maxUnhealthy.String())
	}
	if percent {
		n = n * int64(expected) / 100
	}
	return int(max(n, 0)), nil
}

// machines reads a namespace's Machines, with what the rules need to know of each.
func (r *reconciler) machines(ctx context.Context, namespace string) ([]target, error) {
	var machines machinev1.MachineList
	if err := r.cache.List(ctx, &machines, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	all := make([]target, len(machines.Items))
	for i := range machines.Items {
		m := &machines.Items[i]
		all[i].Machine = m
		if m.Status.NodeRef == nil {
			all[i].actuator = actuator.Of(ctx, r.cache, m)
			continue
		}
		// By name: a Node that has registered anew is not gone, though it is yet to be linked.
		n := &corev1.Node{}
		if err := r.cache.Get(ctx, client.ObjectKey{Name: m.Status.NodeRef.Name}, n, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err == nil && standsFor(n, m) {
			all[i].node = n
		}
	}
	return all, nil
}

// standsFor reports whether the Node of the name that a Machine is linked to is still that Machine's.
func standsFor(n *corev1.Node, m *machinev1.Machine) bool {
	return n.UID == m.Status.NodeRef.UID || n.Spec.ProviderID == "" || n.Spec.ProviderID == actuator.ProviderID(m)
}
