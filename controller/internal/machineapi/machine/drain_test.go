package machine

import (
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/disruption/drain"
)

func TestNoHoldCountsTowardTheDrainTimeout(t *testing.T) {
	inRig(t, func(r *rig) {
		m, _ := r.running(annotated(v1alpha1.DrainTimeoutAnnotation, "5s"))
		r.hold, r.draining = &disruption.Hold{Reason: "AnyRule"}, drain.Result{Reason: v1alpha1.ReasonEvictionRefused}
		r.must(r.api.Delete(r.Context(), m))
		r.run(10 * time.Second)
		r.expectCondition(m, machinev1.MachineDrained, no, "AnyRule")
		r.hold = nil
		r.run(4 * time.Second)
		r.expectChanges("Drain m")
		r.settle()
		r.expectChanges("Drain m, Delete m, DeleteNode m")
	})
}

func withPreTerminateHook(m *machinev1.Machine) {
	m.Spec.LifecycleHooks.PreTerminate = []machinev1.LifecycleHook{{Name: "Wait"}}
}

// drainedAndUncordoned returns a deleted Machine that has yet to see that its Node takes pods again, and that its hook has gone.
func (r *rig) drainedAndUncordoned() *machinev1.Machine {
	m, n := r.running(withPreTerminateHook)
	r.must(r.api.Delete(r.Context(), m))
	r.settle()
	r.expectChanges("Drain m")
	r.settle()
	r.expectChanges("")
	r.must(r.setCordon(r.Context(), n, false))
	r.edit(m, func(m *machinev1.Machine) { m.Spec.LifecycleHooks.PreTerminate = nil })
	return m
}

func TestNodeThatIsUncordonedAfterItsDrainIsDrainedAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		r.drainedAndUncordoned()
		r.settle()
		r.expectChanges("Drain m, Delete m, DeleteNode m")
	})
}

func TestSecondDrainHoldsTheDeletionThroughALostStatusAndARestart(t *testing.T) {
	for name, drainedOnce := range map[string]func(*rig) *machinev1.Machine{
		"for its deletion": (*rig).drainedAndUncordoned,
		"ahead of a reclaim": func(r *rig) *machinev1.Machine {
			m, n := r.running()
			r.notify(reclaimIn(time.Hour))
			r.settle()
			r.must(r.setCordon(r.Context(), n, false))
			return m
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				m := drainedOnce(r)
				r.expectCondition(m, machinev1.MachineDrained, yes, "")
				r.draining, r.statusRefusal = drain.Result{Reason: v1alpha1.ReasonEvictionRefused}, apierrors.NewConflict(machinev1.Resource("machines"), m.Name, nil)
				r.settle()
				r.must(r.api.Delete(r.Context(), m))
				r.statusRefusal = nil
				r.restart()
				r.settle()
				r.expectChanges("Drain m")
			})
		})
	}
}

func TestDrainThatWasLongAgoIsRepeatedBeforeTheInstanceGoes(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig, *machinev1.Machine){
		"a hook": func(r *rig, m *machinev1.Machine) {
			r.edit(m, withPreTerminateHook)
			r.must(r.api.Delete(r.Context(), m))
			r.settle()
			r.edit(m, func(m *machinev1.Machine) { m.Spec.LifecycleHooks.PreTerminate = nil })
		},
		"a hook, after the wait for volumes was given up": func(r *rig, m *machinev1.Machine) {
			r.edit(m, withPreTerminateHook)
			r.draining.Reason = v1alpha1.ReasonWaitingForVolumes
			r.must(r.api.Delete(r.Context(), m))
			r.settle()
			<-time.After(volumePatience)
			r.settle()
			r.expectCondition(m, machinev1.MachineDrained, yes, v1alpha1.ReasonDrainTimedOut)
			r.edit(m, func(m *machinev1.Machine) { m.Spec.LifecycleHooks.PreTerminate = nil })
		},
		"a reclaim that has yet to come": func(r *rig, m *machinev1.Machine) {
			r.notify(reclaimIn(time.Hour))
			r.settle()
			r.must(r.api.Delete(r.Context(), m))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				m, _ := r.running()
				meanwhile(r, m)
				r.expectChanges("Drain m")
				r.draining.Reason = v1alpha1.ReasonEvictionRefused // The Node was uncordoned and cordoned, unseen.
				r.settle()
				r.expectChanges("Drain m")
			})
		})
	}
}

func TestDrainedIsCheckedAgainWhileAHookHolds(t *testing.T) {
	for name, unwatched := range map[string]func(*rig, *machinev1.Machine){
		"a restart": func(r *rig, _ *machinev1.Machine) { r.restart() },
		"a pause": func(r *rig, m *machinev1.Machine) {
			r.edit(m, annotated(v1alpha1.PausedAnnotation, ""))
			r.settle()
			r.edit(m, func(m *machinev1.Machine) { delete(m.Annotations, v1alpha1.PausedAnnotation) })
		},
		"a late preDrain hook": func(r *rig, m *machinev1.Machine) {
			r.edit(m, func(m *machinev1.Machine) { m.Spec.LifecycleHooks.PreDrain = m.Spec.LifecycleHooks.PreTerminate })
			r.settle()
			r.edit(m, func(m *machinev1.Machine) { m.Spec.LifecycleHooks.PreDrain = nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				m, _ := r.running(withPreTerminateHook)
				r.must(r.api.Delete(r.Context(), m))
				r.settle()
				unwatched(r, m)
				r.draining.Reason = v1alpha1.ReasonEvictionRefused
				r.settle()
				r.expectCondition(m, machinev1.MachineDrained, no, v1alpha1.ReasonEvictionRefused)
			})
		})
	}
}

func TestDrainTimeoutIsSpentOnlyOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		m, _ := r.running(withPreTerminateHook, annotated(v1alpha1.DrainTimeoutAnnotation, "10s"))
		r.draining.Reason = v1alpha1.ReasonEvictionRefused
		r.must(r.api.Delete(r.Context(), m))
		r.run(15 * time.Second)
		r.expectChanges("Drain m")
		r.restart()
		r.edit(m, func(m *machinev1.Machine) { m.Spec.LifecycleHooks.PreTerminate = nil })
		r.settle()
		r.expectChanges("Delete m, DeleteNode m")
	})
}

func TestReclaimsWaitForATurnDoesNotCountTowardTheDrainTimeout(t *testing.T) {
	inRig(t, func(r *rig) {
		m, _ := r.running(annotated(v1alpha1.DrainTimeoutAnnotation, "10s"))
		r.draining = drain.AwaitsTurn
		r.notify(reclaimIn(time.Hour))
		r.run(time.Minute)
		r.draining = drain.Result{Reason: v1alpha1.ReasonDraining}
		r.must(r.api.Delete(r.Context(), m))
		r.settle()
		r.expectChanges("Drain m")
	})
}

func TestSlowFirstListDoesNotCountTowardTheDrainTimeout(t *testing.T) {
	inRig(t, func(r *rig) {
		m, _ := r.running(annotated(v1alpha1.DrainTimeoutAnnotation, "10s"))
		r.draining.Reason, r.nextDrainTakes = v1alpha1.ReasonDraining, 11*time.Second
		r.must(r.api.Delete(r.Context(), m))
		r.run(15 * time.Second)
		r.expectChanges("Drain m")
	})
}

func TestOnlyTheFirstWaitForATurnDoesNotCountTowardTheDrainTimeout(t *testing.T) {
	inRig(t, func(r *rig) {
		m, _ := r.running(annotated(v1alpha1.DrainTimeoutAnnotation, "10s"))
		r.draining = drain.AwaitsTurn
		r.must(r.api.Delete(r.Context(), m))
		r.run(2 * maxProgressWait)
		r.restart()
		r.draining = drain.Result{Reason: v1alpha1.ReasonEvictionRefused}
		r.run(5 * time.Second)
		r.draining = drain.AwaitsTurn
		r.run(4 * time.Second)
		r.expectChanges("Drain m")
		r.settle()
		r.expectChanges("Drain m, Delete m, DeleteNode m")
	})
}

func TestADrainThatWaitsForItsTurnCanBeGivenUp(t *testing.T) {
	inRig(t, func(r *rig) {
		m, _ := r.running(annotated(v1alpha1.DrainTimeoutAnnotation, "0s"))
		r.draining = drain.AwaitsTurn
		r.must(r.api.Delete(r.Context(), m))
		r.settle()
		r.expectChanges("Drain m, Delete m, DeleteNode m")
	})
}

func TestADrainThatHasYetToBeginShowsOnlyAfterAWhile(t *testing.T) {
	inRig(t, func(r *rig) {
		m, _ := r.running()
		r.draining = drain.AwaitsTurn
		r.must(r.api.Delete(r.Context(), m))
		r.settle()
		r.expectPhase(m, machinev1.PhaseRunning)
		r.run(maxProgressWait)
		r.expectCondition(m, machinev1.MachineDrained, no, v1alpha1.ReasonDraining)
	})
}

func TestMisspeltAbandonShowsWhileADeletionWaits(t *testing.T) {
	inRig(t, func(r *rig) {
		r.cloud(func() { r.hidden = true })
		m := r.machine("m", annotated(v1alpha1.AbandonInstanceAnnotation, "yes"))
		r.run(1500 * time.Millisecond)
		r.must(r.api.Delete(r.Context(), m))
		r.run(2 * time.Second)
		r.expectCondition(m, v1alpha1.ConditionInstanceDeleted, no, v1alpha1.ReasonInvalidAnnotation)
	})
}

func TestWaitForVolumesEnds(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*machinev1.Machine)
		before string
		ends   bool
	}{
		"by default":                   {func(*machinev1.Machine) {}, v1alpha1.ReasonWaitingForVolumes, true},
		"not counting the pods' time":  {func(*machinev1.Machine) {}, v1alpha1.ReasonEvictionRefused, false},
		"unless the timeout is longer": {annotated(v1alpha1.DrainTimeoutAnnotation, "1h"), v1alpha1.ReasonWaitingForVolumes, false},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				m, _ := r.running(c.edit)
				r.draining.Reason = c.before
				r.must(r.api.Delete(r.Context(), m))
				r.settle()
				<-time.After(9 * time.Minute)
				r.draining.Reason = v1alpha1.ReasonWaitingForVolumes
				r.settle()
				r.expectChanges("Drain m")
				<-time.After(time.Minute)
				r.settle()
				r.expect(r.exists(m) != c.ends, "whether the Machine stays is %t", c.ends)
			})
		})
	}
}

func TestWaitForVolumesGoesOnThroughAPassThatLearnsNothing(t *testing.T) {
	for name, nothing := range map[string]drain.Result{"a slow list": drain.AwaitsTurn, "a failed list": {Reason: machinev1.MachineDrainError}} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				m, _ := r.running()
				r.must(r.api.Delete(r.Context(), m))
				volumes := drain.Result{Reason: v1alpha1.ReasonWaitingForVolumes}
				for _, r.draining = range []drain.Result{volumes, nothing, volumes} {
					r.settle()
					<-time.After(volumePatience / 2)
				}
				r.expectChanges("Drain m, Delete m, DeleteNode m")
			})
		})
	}
}
