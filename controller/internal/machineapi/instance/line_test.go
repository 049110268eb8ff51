package instance

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestHungAccountsLeaveRoomForAnother(t *testing.T) {
	for _, hung := range []int{1, 3, 10} {
		inRig(t, func(r *rig) {
			release := r.hold(func(call sent) bool { return call.account != "ns/well" }, errLost)
			defer release()
			for i := range 200 {
				r.want(Want{Machine: provisioned(fmt.Sprint(i), fmt.Sprint("hung", i%hung)), Goal: Observed})
			}
			n := len(r.take())
			r.expect(n >= maxCalls/2 && n < maxCalls, "%d hung accounts have %d calls under way", hung, n)
			// No time passes here, so no hung call has ended.
			for i := range 50 {
				r.expect(r.want(Want{Machine: provisioned(fmt.Sprint("well", i), "well"), Goal: Observed}).Is(Provisioned), "it waits behind %d hung accounts", hung)
			}
		})
	}
}

func TestEveryKindOfCallCountsAgainstTheLimit(t *testing.T) {
	inRig(t, func(r *rig) {
		release := r.hold(anyCall, nil)
		defer release()
		for i := range 400 {
			w := []Want{{Goal: Observed}, {Goal: Deleted}, {Goal: Validated, Recheck: time.Minute}, {Goal: Observed, Power: actuatorv1.Power_POWER_OFF}}[i%4]
			w.Machine = provisioned(fmt.Sprint(i), fmt.Sprint(i%50))
			r.want(w)
		}
		n := len(r.take())
		r.expect(n == maxCalls, "%d calls are under way", n)
	}, actuatorv1.Capability_CAPABILITY_VALIDATE)
}

func TestTurnsGoByUrgencyAndThenByAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &line{accounts: map[string]*lane{}}
		add := func(name string, in inputs, last Report) {
			if name != "place" {
				in.placement.Version = model.PlacementVersion
			}
			e := &entry{key: key(name), request: &request{inputs: in}, report: last}
			l.add("a", &turn{rank: time.Now().Add(e.handicap()), entry: e})
			<-time.After(time.Millisecond)
		}
		add("old resync", inputs{goal: Observed}, Report{Instance: state(Provisioned)})
		<-time.After(time.Hour)
		add("resync", inputs{goal: Observed}, Report{Instance: state(Provisioned)})
		add("retry", inputs{goal: Created}, Report{Failure: errLost})
		add("place", inputs{goal: Created}, Report{})
		add("create", inputs{goal: Created}, Report{})
		add("delete", inputs{goal: Deleted}, Report{})
		add("power", inputs{goal: Observed, power: actuatorv1.Power_POWER_OFF}, Report{})
		var got []string
		for e, _ := l.next(); e != nil; e, _ = l.next() {
			got = append(got, e.key.Name)
		}
		if want := []string{"old resync", "delete", "power", "create", "place", "resync", "retry"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestNewMachineIsToldOfAStalledLine(t *testing.T) {
	inRig(t, func(r *rig) {
		release := r.hold(anyCall, nil)
		defer release()
		var last *machinev1.Machine
		for i := range 2 * maxCalls {
			last = newMachine(fmt.Sprint(i), "a")
			r.expect(!r.want(Want{Machine: last, Goal: Created}).Overdue, "it is overdue at once")
		}
		r.expect(r.after(stallAfter, last).Overdue, "it is not told")
	})
}
