package machineset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/lenient"
	"github.com/millwright-dev/millwright/controller/internal/roll"
)

// plan decides what to create and delete.
func plan(set *machinev1.MachineSet, rolling *roll.Roll, all []member) (step roll.Step) {
	members := staying(all)
	if rolling == nil && len(members) <= replicas(set) {
		return roll.Step{Create: replicas(set) - len(members)}
	}
	slices.SortFunc(all, deletionOrder(set))
	if step, underWay := rolling.Plan(forRoll(set, all)); underWay {
		return step
	}
	step.Create = max(replicas(set)-len(members), 0)
	for _, m := range staying(all)[:max(len(members)-replicas(set), 0)] {
		step.Delete = append(step.Delete, m.Machine)
	}
	return step
}

func forRoll(set *machinev1.MachineSet, all []member) []roll.Member {
	members, now := make([]roll.Member, len(all)), time.Now()
	for i, m := range all {
		wait, ready := m.availableIn(set, now)
		members[i] = roll.Member{Machine: m.Machine, Available: ready && wait <= 0 && m.DeletionTimestamp == nil, Marked: m.marked()}
	}
	return members
}

// beginRoll owns the UpToDate condition. A set whose annotations are faulty scales, but does not roll.
func (r *reconciler) beginRoll(ctx context.Context, set *machinev1.MachineSet, status *machinev1.MachineSetStatus, all []member) (*roll.Roll, error) {
	members := forRoll(set, all)
	rolling, err := roll.Begin(ctx, r.client, set, members)
	invalid, isInvalid := errors.AsType[roll.Invalid](err)
	switch {
	case isInvalid:
		condition.Set(&status.Conditions, condition.Blocked(v1alpha1.ConditionUpToDate, v1alpha1.ReasonInvalidAnnotation, invalid.Error()), time.Now())
		return rolling, nil
	case err != nil:
	case rolling == nil:
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c machinev1.Condition) bool { return c.Type == v1alpha1.ConditionUpToDate })
	default:
		condition.Set(&status.Conditions, rolling.Condition(members), time.Now())
	}
	return rolling, err
}

func (r *reconciler) updateInPlace(ctx context.Context, set *machinev1.MachineSet, rolling *roll.Roll, all []member) error {
	keep := roll.Keeper(set)
	var before, after []*machinev1.Machine
	for _, m := range all {
		if m.orphan() || lenient.Err(m) != nil || len(after) == maxPerPass {
			continue
		}
		var want *machinev1.Machine
		if rolling != nil {
			want = rolling.InPlace(m.Machine, m.node)
		} else {
			want = keep(m.Machine)
		}
		if want != nil {
			before, after = append(before, m.Machine), append(after, want)
		}
	}
	return inParallel(len(after), func(i int) error {
		// Whatever it conflicts with will wake the set again.
		err := r.client.Patch(ctx, after[i], client.MergeFromWithOptions(before[i], client.MergeFromWithOptimisticLock{}))
		if client.IgnoreNotFound(err) == nil || apierrors.IsConflict(err) {
			return nil
		}
		return fmt.Errorf("updating Machine %s in place: %s", before[i].Name, condition.Cause(err))
	})
}
