package instance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestCreateWaitsForTheStoredPlacementAndFinalizer(t *testing.T) {
	inRig(t, func(r *rig) {
		m := newMachine("m", "a")
		r.expect(r.want(Want{Machine: m, Goal: Created}).Placement != nil, "there is no placement to store")
		// The write conflicts, again and again.
		r.want(Want{Machine: m, Goal: Created})
		r.after(time.Hour, m)
		r.expectCalls("Place")

		m = placed(m)
		m.Finalizers = nil
		r.want(Want{Machine: m, Goal: Created})
		r.expectCalls("")
		r.want(Want{Machine: placed(m), Goal: Created})
		r.expectCalls("Create")
	})
}

func TestNoCreateFollowsAFinalAnswer(t *testing.T) {
	for name, err := range map[string]error{"provisioned": nil, "invalid": errInvalid} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				m := r.fresh()
				r.answer("Create", nil, err)
				first := r.want(Want{Machine: m, Goal: Created})
				// The pass's write fails, so it asks for the same again.
				r.after(time.Hour, m)
				again := r.want(Want{Machine: m, Goal: Created})
				r.expectCalls("Create")
				r.expect(first.Fresh && !again.Fresh && again.Instance == first.Instance && again.IsTerminal() == (err != nil), "%+v became %+v", first, again)
			})
		})
	}
}

func TestNoCallFollowsAReportThatNoPassHasSeen(t *testing.T) {
	inRig(t, func(r *rig) {
		m := r.fresh()
		r.answer("Create", state(Provisioning), nil)
		r.want(Want{Machine: m, Goal: Created})
		r.set(func() { r.stalled = true })
		r.after(time.Hour, m)
		r.expectCalls("Create Create")
	})
}

func TestUsedUpPlacementGetsASuccessorEvenIfThatIsTheSame(t *testing.T) {
	inRig(t, func(r *rig) {
		m := r.fresh()
		r.answer("Create", nil, &model.Failure{Code: noCapacity, PlacementUsedUp: true, RetryDelay: time.Second})
		r.want(Want{Machine: m, Goal: Created})
		r.play(nil)
		r.expect(r.after(time.Second, m).Is(Provisioned), "it was not created")
		r.expectCalls("Create Place Create")
	})
}

func TestDeleteFollowsACreateInFlightAndWaitsForItsOutcomeToSettle(t *testing.T) {
	inRig(t, func(r *rig) {
		m := r.fresh()
		release := r.hold(anyCall, errLost)
		r.want(Want{Machine: m, Goal: Created})
		r.play(func(sent) (*actuatorv1.Instance, error) { return state(Absent), nil })
		r.want(Want{Machine: m, Goal: Deleted})
		r.expectCalls("Create")
		release()
		r.play(func(sent) (*actuatorv1.Instance, error) { return state(Absent), nil })
		r.expect(!r.after(settleTime-time.Millisecond, m).IsGone() && len(r.releasedSoFar()) == 0, "it is gone before the settle time")
		r.expect(r.after(time.Millisecond, m).IsGone() && slices.Equal(r.releasedSoFar(), []types.UID{m.UID}), "it is not gone after the settle time")
	})
}

func TestQueuedCreateIsDroppedForADeletion(t *testing.T) {
	inRig(t, func(r *rig) {
		m := r.fresh()
		release := r.hold(anyCall, nil)
		for i := range maxCalls {
			r.want(Want{Machine: provisioned(fmt.Sprint(i), "a"), Goal: Observed})
		}
		r.want(Want{Machine: m, Goal: Created})
		r.want(Want{Machine: m, Goal: Deleted})
		release()
		r.expect(!slices.ContainsFunc(r.take(), func(c sent) bool { return c.method == "Create" }), "Create was sent")
	})
}

func TestAnswerToOlderInputsIsNeverReported(t *testing.T) {
	for name, change := range map[string]func(*rig, *machinev1.Machine){
		"the spec":     func(_ *rig, m *machinev1.Machine) { m.Spec.ProviderSpec.Value.Raw = []byte(`{"size":2}`) },
		"the Secret":   func(r *rig, _ *machinev1.Machine) { r.set(func() { r.password = "2" }) },
		"the UID":      func(_ *rig, m *machinev1.Machine) { m.UID = "new"; *m = *placed(m) },
		"the endpoint": func(r *rig, _ *machinev1.Machine) { r.client = new(*r.client) },
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				m := r.fresh()
				release := r.hold(anyCall, errInvalid)
				r.want(Want{Machine: m, Goal: Created})
				m = m.DeepCopy()
				change(r, m)
				r.play(nil)
				r.want(Want{Machine: m, Goal: Created})
				release()
				report := r.after(0, m)
				r.expect(report.Is(Provisioned) && report.Failure == nil, "got %+v", report)
				r.expectCalls("Create Create")
			})
		})
	}
}

func TestInvalidConfigIsTerminalOnlyOnceALostCreateHasSettled(t *testing.T) {
	for name, c := range map[string]struct {
		restarted bool
		first     error
		wait      time.Duration
	}{
		"nothing was lost":           {first: errInvalid},
		"the cloud had said no":      {first: &model.Failure{Code: noCapacity, RetryDelay: time.Second}, wait: time.Second},
		"a reply was lost":           {first: errLost, wait: settleTime},
		"the last controller's call": {restarted: true, first: errInvalid, wait: settleTime},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				m := placed(newMachine("m", "a"))
				if !c.restarted {
					m = r.fresh()
				}
				r.answer("Create", nil, c.first)
				r.want(Want{Machine: m, Goal: Created})
				r.answer("Create", nil, errInvalid)
				if c.wait > 0 {
					r.expect(!r.after(c.wait-time.Millisecond, m).IsTerminal(), "it is terminal too early")
				}
				r.expect(r.after(min(c.wait, time.Millisecond), m).IsTerminal(), "it is not terminal")
			})
		})
	}
}

func TestEventDuringACallBringsOneMore(t *testing.T) {
	inRig(t, func(r *rig) {
		m, in := provisioned("m", "a"), &actuatorv1.Instance{State: Provisioned, ProviderId: "id-m"}
		r.want(Want{Machine: m, Goal: Observed})
		r.emit(in)
		r.emit(nil)
		r.expectCalls("Get Get")

		release := r.hold(anyCall, nil)
		for range 5 {
			r.emit(in)
		}
		release()
		r.expectCalls("Get Get")
		r.after(resync/2, m)
		r.expectCalls("")
	}, actuatorv1.Capability_CAPABILITY_WATCH)
}

func TestEventsArePacedAndDefeatNoRetryDelay(t *testing.T) {
	inRig(t, func(r *rig) {
		m, in := provisioned("m", "a"), &actuatorv1.Instance{State: Provisioned, ProviderId: "id-m"}
		r.want(Want{Machine: m, Goal: Observed})
		r.emit(nil)
		flood := func() int {
			r.take()
			for range 1000 {
				r.emit(in)
				r.after(10*time.Millisecond, m)
			}
			return len(r.take())
		}
		n := flood()
		r.expect(n >= 10*wakeRate && n <= wakeBurst+10*wakeRate, "10 s of events brought %d calls", n)
		r.answer("Get", nil, &model.Failure{Code: transient, RetryDelay: time.Minute})
		n = flood()
		r.expect(n == 1, "there were %d calls within a retry delay", n)
	}, actuatorv1.Capability_CAPABILITY_WATCH)
}

func TestOnlySetPowerConfirmsPowerAndOnlyUntilItHolds(t *testing.T) {
	inRig(t, func(r *rig) {
		m, off := provisioned("m", "a"), &actuatorv1.Instance{State: Provisioned, Power: actuatorv1.Power_POWER_OFF, Owner: &actuatorv1.Owner{Installation: "ours", Uid: "uid-m"}}
		r.answer("Get", off, nil) // It is stale: SetPower finds the instance on.
		r.want(Want{Machine: m, Goal: Observed})
		report := r.want(Want{Machine: m, Goal: Observed, Power: actuatorv1.Power_POWER_OFF})
		r.expect(report.Power == actuatorv1.Power_POWER_UNSPECIFIED, "an old read would fence")
		r.play(func(sent) (*actuatorv1.Instance, error) { return off, nil })
		r.expect(r.after(powerPoll, m).Power == actuatorv1.Power_POWER_OFF, "the power-off is not confirmed")
		r.take()

		r.play(nil)
		r.want(Want{Machine: m, Goal: Observed, Power: actuatorv1.Power_POWER_ON})
		r.expectCalls("Get SetPower")
		r.expect(r.after(time.Hour, m).Power == actuatorv1.Power_POWER_ON, "the power-on is not confirmed")
		r.expect(!slices.ContainsFunc(r.take(), func(c sent) bool { return c.method == "SetPower" }), "SetPower goes on")
	}, actuatorv1.Capability_CAPABILITY_SET_POWER)
}

func TestStageShowsAtOnceAndPercentageNowAndThen(t *testing.T) {
	inRig(t, func(r *rig) {
		m := r.fresh()
		var wait time.Duration
		for _, step := range []struct {
			stage   string
			percent uint32
			want    string
		}{{"Cloning", 0, "Cloning 0%"}, {"Cloning", 20, "Cloning 0%"}, {"Cloning", 40, "Cloning 0%"}, {"Cloning", 50, "Cloning 50%"}, {"Booting", 1, "Booting 1%"}} {
			r.answer("Create", &actuatorv1.Instance{State: Provisioning, Progress: &actuatorv1.Progress{Stage: step.stage, Percent: &step.percent}}, nil)
			r.want(Want{Machine: m, Goal: Created})
			got := model.ProgressText(r.after(wait, m).Progress)
			r.expect(got == step.want, "got %q, want %q", got, step.want)
			wait = busyPoll
		}
	})
}

func TestRetriesKeepTheirPace(t *testing.T) {
	for failure, limit := range map[*model.Failure]time.Duration{
		errLost: 10 * time.Second, {Code: actuatorv1.ErrorCode_ERROR_CODE_UNAUTHORIZED}: 10 * time.Second, errFull: 30 * time.Second, errInvalid: 30 * time.Second,
	} {
		for failures := 1; failures < 200; failures++ {
			if d := holdsFor(&request{}, Report{Failure: failure}, membership{}, failures); d < 100*time.Millisecond || d > limit || failures > 10 && d < limit/2 {
				t.Fatalf("%s, failure %d: %s", failure.Code, failures, d)
			}
		}
	}
}

func TestInstanceThatNeedsAnUpdateGetsOneAtASteadyPace(t *testing.T) {
	inRig(t, func(r *rig) {
		m := provisioned("m", "a")
		r.play(func(call sent) (*actuatorv1.Instance, error) {
			return &actuatorv1.Instance{State: Provisioned, ProviderId: "id-m", Owner: call.machine.GetOwner(), NeedsUpdate: true}, nil
		})
		r.want(Want{Machine: m, Goal: Observed})
		r.after(5*time.Second, m)
		r.expectCalls("Get Update")
		r.play(nil)
		r.after(5*time.Second, m)
		r.expectCalls("Get")
	}, actuatorv1.Capability_CAPABILITY_UPDATE)
}
