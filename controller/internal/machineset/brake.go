package machineset

import (
	"context"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/brake"
	"github.com/millwright-dev/millwright/controller/internal/condition"
)

// reviewBrake deletes the members that failed on an earlier template, engages or
// lifts the brake, and returns it while it holds.
func (r *reconciler) reviewBrake(ctx context.Context, set *machinev1.MachineSet, members []member) (*brake.Brake, error) {
	digest := brake.Digest(set)
	var invalid, outdated []member
	for _, m := range members {
		if !brake.FailedAsInvalid(m.Machine) {
			continue
		}
		if brake.Outdated(set, digest, m.Machine) {
			outdated = append(outdated, m)
		} else {
			invalid = append(invalid, m)
		}
	}
	// A member that runs vouches for the template, against all that failed before it was made.
	vouchedFor := func(since metav1.Time) bool {
		return slices.ContainsFunc(members, func(m member) bool {
			return m.Status.NodeRef != nil && !m.CreationTimestamp.Before(&since) && !brake.Outdated(set, digest, m.Machine)
		})
	}

	b := brake.Of(set)
	if b != nil && (b.Template != digest || vouchedFor(b.Since)) {
		b = nil
	}
	if len(outdated) > 0 {
		// The stored brake stays until they are gone, as it may be what marks them.
		return b, inParallel(min(len(outdated), maxPerPass), func(i int) error { return r.delete(ctx, outdated[i]) })
	}
	if b == nil && len(invalid) > 0 {
		newest := slices.MaxFunc(invalid, func(a, b member) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		if !vouchedFor(newest.CreationTimestamp) {
			b = brake.Engage(nil, set, newest.Machine, "", time.Now())
		}
	}
	if b != nil {
		b.Replicas = min(b.Replicas, replicas(set))
	}
	return b, brake.Store(ctx, r.client, set, b)
}

func brakeCondition(b *brake.Brake) machinev1.Condition {
	if b == nil {
		return condition.True(v1alpha1.ConditionReplacingFreely)
	}
	return condition.Blocked(v1alpha1.ConditionReplacingFreely, b.Reason, fmt.Sprintf(
		"Machines are replaced one at a time, the next no sooner than %s, until one runs or the template changes. The last did not run: %s",
		b.Next.UTC().Format(time.RFC3339), b.Cause))
}
