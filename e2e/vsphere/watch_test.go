package vsphere_test

import (
	"context"
	"testing"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

type events struct {
	w      *world
	stream actuatorv1.ActuatorService_WatchClient
	stop   context.CancelFunc
	// listed came before the marker.
	listed []*actuatorv1.Instance
}

func (w *world) watch(m *machine) *events {
	w.Helper()
	ctx, stop := context.WithTimeout(w.Context(), 10*patience)
	e := &events{w: w, stop: stop, stream: must(w.client.Watch(ctx, &actuatorv1.WatchRequest{
		Scope: must(w.get(m)).GetScope(), ProviderSpec: m.GetProviderSpec(), Credentials: m.GetCredentials(), Placement: m.GetPlacement(),
	}))}
	for {
		event, err := e.stream.Recv()
		if w.check(err); event.GetSynced() != nil {
			return e
		}
		e.listed = append(e.listed, event.GetInstance())
	}
}

func (e *events) await(matches func(*actuatorv1.Instance) bool) *actuatorv1.Instance {
	e.w.Helper()
	defer time.AfterFunc(patience, e.stop).Stop()
	for {
		event, err := e.stream.Recv()
		if e.w.check(err); matches(event.GetInstance()) {
			return event.GetInstance()
		}
	}
}

func (e *events) end() error {
	defer time.AfterFunc(patience, e.stop).Stop()
	for {
		if _, err := e.stream.Recv(); err != nil {
			return err
		}
	}
}

func is(state actuatorv1.InstanceState) func(*actuatorv1.Instance) bool {
	return func(i *actuatorv1.Instance) bool { return i.GetState() == state }
}

func TestWatchShowsChangesMadeByHand(t *testing.T) {
	w := newWorld(t)
	m, foreign := w.machine("worker"), must(w.vc.AddVM("foreign", ""))
	w.provision(m)
	events := w.watch(m)
	listed := map[string]string{}
	for _, instance := range events.listed {
		listed[instance.GetProviderId()] = instance.GetOwner().GetName()
	}
	equal(t, "listing", listed, map[string]string{m.GetProviderId(): "worker", foreign.ProviderID: ""})

	w.check(w.vc.PowerOff("worker"))
	events.await(func(i *actuatorv1.Instance) bool { return i.GetPower() == actuatorv1.Power_POWER_OFF })
	w.sweeps(2, func() { equal(t, "power", w.want(provisioned, w.get, m).GetPower(), actuatorv1.Power_POWER_OFF) })
	equal(t, "powered on", w.vm("worker").PoweredOn, false)

	w.check(w.vc.DestroyVM("worker"))
	gone := events.await(is(absent))
	equal(t, "owner", gone.GetOwner(), m.GetOwner())
	equal(t, "provider ID", gone.GetProviderId(), m.GetProviderId())
	searches := w.vc.MethodCalls()["FindAllByUuid"]
	w.want(absent, w.get, m)
	equal(t, "live searches for an absent VM", w.vc.MethodCalls()["FindAllByUuid"], searches+1)

	w.vc.FailCalls("FindAllByUuid", 1, new(types.SystemError))
	_, err := w.get(m)
	w.wantError(err, transient, "SystemError")
}

func TestWatchShowsTheEndOfAClone(t *testing.T) {
	w := newWorld(t)
	good, bad := w.machine("good"), w.machine("bad")
	events := w.watch(good)

	w.want(provisioning, w.create, good)
	made := events.await(func(i *actuatorv1.Instance) bool { return i.GetProviderId() != "" })
	equal(t, "owner", made.GetOwner(), good.GetOwner())
	if instance := must(w.create(good)); instance.GetProgress().GetStage() == "Cloning" {
		t.Error("Create answered from older data than the event")
	}

	w.vc.FailClones(1, new(types.NoDiskSpace))
	release := w.vc.HoldClones()
	w.want(provisioning, w.create, bad)
	events.await(func(i *actuatorv1.Instance) bool { return i.GetOwner().GetName() == "bad" })
	release()
	equal(t, "owner", events.await(is(absent)).GetOwner(), bad.GetOwner())
	_, err := w.create(bad)
	w.wantError(err, noCapacity, "NoDiskSpace")
}

func TestTheReaderStopsWhenNobodyNeedsIt(t *testing.T) {
	w := newWorld(t)
	m := w.machine("worker")
	w.provision(m)
	calls, quietSince := 0, time.Now()
	w.until("the calls to cease", func() bool {
		if now := w.vc.Stats().Calls; now != calls {
			calls, quietSince = now, time.Now()
		}
		return time.Since(quietSince) > 3*time.Second
	})
	w.check(w.vc.DestroyVM("worker"))
	w.want(absent, w.get, m) // What it saw before it stopped is not served.
}
