package libvirt

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/digitalocean/go-libvirt"
)

// isWhole holds if the host has one running domain with its disk, its user data and its reservation, and no more.
func (w *world) isWhole(m *machine) {
	w.Helper()
	w.equal("the domains", w.domains(), []string{m.GetOwner().GetName()})
	w.equal("the state", w.state(w.domain(m.GetOwner().GetName())), libvirt.DomainRunning)
	w.equal("volumes, live and stored reservations", []int{len(w.volumes()), len(w.reservations(0)), len(w.reservations(libvirt.NetworkXMLInactive))}, []int{3, 1, 1})
	w.equal("the base", w.diskOf(m).BackingStore.Path, w.base.Key)
	w.equal("the password in its user data", w.ignitionOf(m).Passwd.Users[0].PasswordHash, "very-secret")
}

func TestRepeatedAndRacedCreatesMakeOneDomain(t *testing.T) {
	w := newWorld(t)
	replicas := []*world{w, w.overTLS()}
	for round := range 3 {
		m := w.placed(fmt.Sprint(round), w.reserving)
		var racers sync.WaitGroup
		for i := range 8 {
			racers.Go(func() {
				if _, err := replicas[i%2].create(m); err != nil {
					w.fails("a raced Create", err, transient)
				}
			})
		}
		racers.Wait()
		id := w.provision(m).GetProviderId()
		process := w.domain(m.GetOwner().GetName()).ID
		w.equal("the provider ID from the other replica", replicas[1].provision(m).GetProviderId(), id)
		w.equal("the domain's ID, which a restart would change", w.domain(m.GetOwner().GetName()).ID, process)
		w.isWhole(m)
		w.remove(m)
		w.isBare()
	}
}

// Each upload has libvirtd list the pool again, under the other Machines' feet.
func TestMachinesShareAPoolAndANetwork(t *testing.T) {
	const count = 6
	w := newWorld(t)
	var machines []*machine
	for i := range count {
		machines = append(machines, w.placed(fmt.Sprint(i), func(s *spec) { s.NetworkInterfaceAddress = w.subnet + ".104/29" }))
	}
	together := func(call func(*machine) (*instance, error)) {
		var all sync.WaitGroup
		for _, m := range machines {
			all.Go(w.tries(call, m))
		}
		all.Wait()
	}
	together(w.create)
	for _, m := range machines {
		w.equal("the hostname", w.ignitionOf(w.provision(m)).Storage.Files[0].Contents.Source, "data:,"+m.GetOwner().GetName()+"%0A")
	}
	w.equal("domains, volumes and reservations", []int{len(w.domains()), len(w.volumes()), len(w.reservations(0))}, []int{count, 1 + 2*count, count})
	together(w.delete)
	for _, m := range machines {
		w.remove(m)
	}
	w.isBare()
}

// atEachStep gives a test two replicas, the first behind a relay, and repeats it until it has no further step to stop at.
func atEachStep(t *testing.T, atLeast int, test func(slow, other *world, r *relay, m *machine, step int) (stopped bool)) {
	h := newHost(t)
	r := h.newRelay()
	slow, other := h.overSocket(r.path), h.overSocket(h.socket)
	for step := 0; !t.Failed(); step++ {
		m := other.placed(fmt.Sprint("step", step), other.reserving)
		stopped := test(slow, other, r, m, step)
		other.remove(m)
		if h.isBare(); !stopped {
			h.equal(fmt.Sprintf("whether its %d steps are at least %d", step, atLeast), step >= atLeast, true)
			return
		}
	}
}

// Define, two volumes, an upload, a reservation and a start; and their reverse.
const createSteps, deleteSteps = 6, 5

func (w *world) tries(call func(*machine) (*instance, error), m *machine) func() {
	return func() {
		if _, err := call(m); err != nil {
			w.fails(m.GetOwner().GetName(), err, transient)
		}
	}
}

func TestHalfFinishedCreateIsFinishedByAnotherReplica(t *testing.T) {
	atEachStep(t, createSteps, func(slow, other *world, r *relay, m *machine, step int) bool {
		stopped := r.interrupt(step, slow.tries(slow.create, m), func() fate { return replyIsLost })
		other.isWhole(other.provision(m))
		return stopped
	})
}

func TestHalfFinishedCreateIsDeletedWithNoSpec(t *testing.T) {
	atEachStep(t, createSteps, func(slow, other *world, r *relay, m *machine, step int) bool {
		stopped := r.interrupt(step, slow.tries(slow.create, m), func() fate { return neverArrives })
		if in := other.mustGet(m); stopped && (in.GetState() == provisioned || (in.GetState() == absent) != (step == 0)) {
			other.Errorf("before step %d, Get says %s", step, in.GetState())
		}
		m.ProviderSpec = nil
		return stopped
	})
}

func (w *world) mustGet(m *machine) *instance {
	w.Helper()
	in, err := w.get(m)
	w.check(err)
	return in
}

func TestOvertakenCreateDisturbsNothing(t *testing.T) {
	atEachStep(t, createSteps, func(slow, other *world, r *relay, m *machine, step int) bool {
		var process int32
		stopped := r.interrupt(step, slow.tries(slow.create, m), func() fate {
			process = other.domain(other.provision(m).GetOwner().GetName()).ID
			return passes
		})
		if other.isWhole(m); stopped {
			other.equal("the domain's ID, which a restart would change", other.domain(m.GetOwner().GetName()).ID, process)
		}
		return stopped
	})
}

func TestCreateOvertakenByDeleteLeavesNothingUnseen(t *testing.T) {
	atEachStep(t, createSteps, func(slow, other *world, r *relay, m *machine, step int) bool {
		stopped := r.interrupt(step, slow.tries(slow.create, m), func() fate {
			other.remove(m)
			return passes
		})
		// Only a domain can be reported as a leak.
		if len(other.domains()) == 0 {
			other.isBare()
		}
		return stopped
	})
}

func TestDeleteOvertakenByCreateLeavesNothing(t *testing.T) {
	atEachStep(t, deleteSteps, func(slow, other *world, r *relay, m *machine, step int) bool {
		other.provision(m)
		var last *instance
		stopped := r.interrupt(step, func() { last, _ = slow.delete(m) }, func() fate {
			other.tries(other.create, m)()
			return passes
		})
		if last.GetState() == absent {
			other.isBare()
		}
		return stopped
	})
}

func TestHalfFinishedDeleteIsNeverAbsent(t *testing.T) {
	atEachStep(t, deleteSteps, func(slow, other *world, r *relay, m *machine, step int) bool {
		m = other.provision(m)
		stopped := r.interrupt(step, slow.tries(slow.delete, m), func() fate { return neverArrives })
		if other.mustGet(m).GetState() == absent {
			other.isBare()
		}
		return stopped
	})
}

func TestNamesakesRaceForOneDomain(t *testing.T) {
	w := newWorld(t)
	rivals := []*machine{w.placed("a", w.reserving), w.placed("a", w.reserving)}
	rivals[1].Owner.Namespace = "other"
	var racers sync.WaitGroup
	for _, m := range rivals {
		racers.Go(func() { _, _ = w.create(m) }) // The domain says who has won.
	}
	racers.Wait()
	if strings.Contains(w.definitionOf(rivals[0]).Metadata.XML, rivals[1].GetOwner().GetUid()) {
		rivals[0], rivals[1] = rivals[1], rivals[0]
	}
	winner, loser := w.provision(rivals[0]), rivals[1]
	w.fails("the loser", errorOf(w.create(loser)), invalidConfig, "NameTaken")
	w.remove(loser)
	w.isWhole(winner)
}
