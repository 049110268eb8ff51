package healthcheck

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

func (p *pass) deriveStatus() machinev1.MachineHealthCheckStatus {
	s := machinev1.MachineHealthCheckStatus{
		ExpectedMachines:    new(len(p.targets)),
		CurrentHealthy:      new(p.healthy),
		RemediationsAllowed: int32(max(p.limit-p.unhealthy(), 0)),
		Conditions: slices.DeleteFunc(slices.Clone(p.check.Status.Conditions), func(c machinev1.Condition) bool {
			return c.Type == machinev1.ExternalRemediationTemplateAvailable && p.templateAvailable.Type == "" ||
				c.Type == machinev1.ExternalRemediationRequestAvailable && p.requests.Type == ""
		}),
	}
	for _, c := range []machinev1.Condition{p.templateAvailable, p.requests, p.allowed()} {
		if c.Type != "" {
			condition.Set(&s.Conditions, c, p.now)
		}
	}
	return s
}

func (p *pass) allowed() machinev1.Condition {
	const t = machinev1.RemediationAllowedCondition
	switch {
	case p.invalid != nil:
		return condition.Blocked(t, v1alpha1.ReasonInvalidSpec, p.invalid.Error())
	case p.overLimit():
		return condition.Blocked(t, machinev1.TooManyUnhealthyReason,
			fmt.Sprintf("%d of %d Machines are not healthy, and maxUnhealthy allows %d, so none is remediated", p.unhealthy(), len(p.targets), p.limit))
	case len(p.heldBy) > 0:
		return condition.Blocked(t, v1alpha1.ReasonAnotherCheckOverLimit,
			"Machines that are due are left alone, as another check that selects them is over its limit: "+condition.Some(p.heldBy))
	}
	return condition.True(t)
}

// writeStatus sends every field each time. A patch that holds only what differs
// from Go's zero values would leave out "currentHealthy: 0".
func (p *pass) writeStatus(ctx context.Context) error {
	before, status := p.check.Status, p.deriveStatus()
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	patch, err := json.Marshal([]jsonPatchOp{
		{"replace", "/metadata/resourceVersion", p.check.ResourceVersion},
		{"add", "/status", status},
	})
	if err != nil {
		return err
	}
	// Only metadata comes back, so this works for a check whose spec cannot be decoded.
	target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: p.check.Namespace, Name: p.check.Name}}
	target.SetGroupVersionKind(machinev1.GroupVersion.WithKind("MachineHealthCheck"))
	if err := p.client.Status().Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch), client.DisableReadYourWritesConsistency); err != nil {
		return client.IgnoreNotFound(err)
	}
	const t = machinev1.RemediationAllowedCondition
	if c := condition.Get(status.Conditions, t); c.Status == corev1.ConditionFalse && c.Reason != condition.Get(before.Conditions, t).Reason {
		p.announce(p.check, corev1.EventTypeWarning, "RemediationRestricted", c.Message)
	}
	return nil
}

type jsonPatchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}
