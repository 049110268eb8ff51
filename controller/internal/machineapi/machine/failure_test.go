package machine

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestWhenTheAutoscalerIsToldToBackOff(t *testing.T) {
	now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for name, c := range map[string]struct {
		phase, blocker string
		age            time.Duration
		want           string
		wait           time.Duration
	}{
		"Failed":                 {phase: machinev1.PhaseFailed, want: "no such image"},
		"just found no capacity": {machinev1.PhaseProvisioning, v1alpha1.ReasonInsufficientCapacity, 10 * time.Second, "", 20 * time.Second},
		"still finds none":       {machinev1.PhaseProvisioning, v1alpha1.ReasonInsufficientCapacity, capacityPatience, "full", 0},
		"merely slow":            {machinev1.PhaseProvisioning, v1alpha1.ReasonInProgress, time.Hour, "", 0},
		"being deleted":          {machinev1.PhaseDeleting, v1alpha1.ReasonInsufficientCapacity, time.Hour, "", 0},
	} {
		m := &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-c.age))}, Status: machinev1.MachineStatus{
			Phase: &c.phase, ErrorMessage: new("no such image"), Conditions: []machinev1.Condition{condition.Blocked(v1alpha1.ConditionInstanceProvisioned, c.blocker, "full")},
		}}
		if got, wait := failureMessage(m, now); got != c.want || wait != c.wait {
			t.Errorf("%s: got %q and %s", name, got, wait)
		}
	}
}

// The autoscaler lowers replicas by one for each member that has the message.
func TestTheAutoscalerIsToldOnlyIfItHasAScaleUpToTakeBack(t *testing.T) {
	for name, c := range map[string]struct {
		filled int
		told   bool
	}{
		"a scale-up":               {told: true},
		"a roll":                   {filled: 2},
		"a scale-up during a roll": {filled: 1, told: true},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				set, inSet := r.setWith()
				set.Spec.Replicas, set.Status.Replicas = new(int32(2)), 3
				model.StoreFilledReplicas(set, c.filled)
				r.must(r.api.Update(r.Context(), set))
				r.cloud(func() { r.createRefusal = &model.Failure{Code: invalidConfig, Message: "no such image"} })
				m := r.machine("new", inSet)
				r.run(10 * time.Second)
				r.expectPhase(m, machinev1.PhaseFailed)
				r.expect((r.storedFailure != "") == c.told, "it was told %q", r.storedFailure)
			})
		})
	}
}

func TestTheAutoscalerIsNotToldOfAMemberThatWasReclaimed(t *testing.T) {
	inRig(t, func(r *rig) {
		m := r.machine("m", r.member())
		r.settle()
		r.cloud(func() {
			r.instances["m"] = &actuatorv1.Instance{State: instance.Absent, Destroyed: true, Notice: reclaimIn(0)}
		})
		r.hold = &disruption.Hold{Reason: v1alpha1.ReasonPaused}
		r.run(time.Minute)
		r.expectPhase(m, machinev1.PhaseFailed)
		r.expect(r.storedFailure == "", "it was told")
	})
}

// The autoscaler marks such a member and lowers replicas on each of its rounds, until the member is being deleted.
func TestTheAutoscalerIsNotToldOfAMemberThatCannotBeDeleted(t *testing.T) {
	paused := annotated(v1alpha1.PausedAnnotation, "")
	for name, then := range map[string]func(*rig, *machinev1.MachineSet, *machinev1.Machine){
		"it was paused while the controller was down": func(r *rig, _ *machinev1.MachineSet, m *machinev1.Machine) {
			r.restart()
			r.edit(m, paused)
		},
		"the Machine is paused": func(r *rig, _ *machinev1.MachineSet, m *machinev1.Machine) { r.edit(m, paused) },
		"the set is paused": func(r *rig, set *machinev1.MachineSet, _ *machinev1.Machine) {
			set.Annotations = map[string]string{v1alpha1.PausedAnnotation: ""}
			r.must(r.api.Update(r.Context(), set))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				set, inSet := r.setWith()
				r.cloud(func() { r.createRefusal = &model.Failure{Code: invalidConfig, Message: "no such image"} })
				m := r.machine("new", inSet)
				r.run(10 * time.Second)
				r.expect(r.storedFailure != "", "it was never told")
				then(r, set, m)
				r.settle()
				r.expect(r.storedFailure == "", "it is still told")
			})
		})
	}
}

func TestRestartStoresNoFailureAgain(t *testing.T) {
	for name, filled := range map[string]int{"told": 0, "withheld": 9} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				set, inSet := r.setWith()
				model.StoreFilledReplicas(set, filled)
				r.must(r.api.Update(r.Context(), set))
				r.cloud(func() { r.createRefusal = &model.Failure{Code: invalidConfig, Message: "no such image"} })
				r.machine("new", inSet)
				r.run(10 * time.Second)
				before := r.statusWrites
				r.restart()
				r.run(time.Minute)
				r.expect(r.statusWrites == before, "its status was written %d more times", r.statusWrites-before)
			})
		})
	}
}

func (r *rig) getWithFailure(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := c.Get(ctx, key, obj, opts...)
	if whole, ok := obj.(*unstructured.Unstructured); ok && err == nil && r.storedFailure != "" {
		return unstructured.SetNestedField(whole.Object, r.storedFailure, "status", "failureMessage")
	}
	return err
}

func (r *rig) updateStatus(ctx context.Context, c client.Client, sub string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	if r.statusRefusal != nil {
		return r.statusRefusal
	}
	r.statusWrites, r.storedFailure = r.statusWrites+1, ""
	return c.SubResource(sub).Update(ctx, obj, opts...)
}

func (r *rig) patchStatus(ctx context.Context, c client.Client, sub string, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	if r.statusWrites++; patch.Type() == types.JSONPatchType {
		var operations []struct{ Value json.RawMessage }
		data, err := patch.Data(obj)
		r.must(errors.Join(err, json.Unmarshal(data, &operations)))
		r.must(json.Unmarshal(operations[len(operations)-1].Value, &r.storedFailure))
	}
	return c.SubResource(sub).Patch(ctx, obj, patch, opts...)
}
