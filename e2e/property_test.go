package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// move is one answer that an actuator might give to any call.
type move int

const (
	sayAbsent move = iota
	sayProvisioning
	sayProvisioned
	sayDeleting
	sayNoState
	sayProvisionedWithNoID
	failInvalidConfig
	failTransient
	failNoCapacity
	failUnauthorized
	failUnknownCode
	failPlainNotFound
	failPlainInvalidArgument
	moves
)

func (mv move) play(m *actuatorv1.Machine) (*actuatorv1.Instance, error) {
	noID := scripted.Provisioned(m)
	noID.ProviderId = ""
	return map[move]*actuatorv1.Instance{
			sayAbsent: scripted.In(stateAbsent), sayProvisioning: scripted.In(stateProvisioning), sayProvisioned: scripted.Provisioned(m),
			sayDeleting: scripted.In(stateDeleting), sayNoState: {}, sayProvisionedWithNoID: noID,
		}[mv], map[move]error{
			failInvalidConfig: coded(invalidConfig, "x"), failTransient: coded(transient, "InvalidConfiguration: not found"),
			failNoCapacity: coded(noCapacity, "x"), failUnauthorized: coded(unauthorized, "x"), failUnknownCode: coded(99, "x"),
			failPlainNotFound: status.Error(codes.NotFound, "x"), failPlainInvalidArgument: status.Error(codes.InvalidArgument, "x"),
		}[mv]
}

// game is one Machine's script, and what the rules make of the answers given so far.
type game struct {
	script []move
	played int

	mayBeProvisioned, mustFail bool
	// mayVanish is set by Gets that were absent 2 s apart, with nothing else between.
	mayVanish   bool
	absentSince time.Time
	faults      []error
}

func (g *game) next(call scripted.Call) move {
	// The script's last move repeats for ever.
	mv := g.script[min(g.played, len(g.script)-1)]
	g.played++
	g.faults = append(g.faults, expect(call.Method == "Get" || !g.mayBeProvisioned, "Create was called after the instance was provisioned"))
	g.mayBeProvisioned = g.mayBeProvisioned || mv == sayProvisioned
	g.mustFail = g.mustFail || mv == failInvalidConfig && call.Method == "Create"
	switch {
	case mv != sayAbsent || call.Method != "Get":
		g.absentSince = time.Time{}
	case g.absentSince.IsZero():
		g.absentSince = call.At
	case call.At.Sub(g.absentSince) >= 2*time.Second:
		g.mayVanish = true
	}
	return mv
}

// The machine package runs the same property over far more sequences, on its pure core.
func TestNoSequenceOfAnswersBreaksThePhaseRules(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	random := rand.New(rand.NewPCG(2, 26))
	var mu sync.Mutex
	games := map[string]*game{}
	for i := range 40 {
		// The first answer puts the Machine under the Watch, whose events then cut each back-off short.
		g := &game{script: []move{[]move{sayProvisioning, sayProvisioned}[i%2]}}
		for range 7 {
			g.script = append(g.script, move(random.IntN(int(moves))))
		}
		g.script = append(g.script, move(random.IntN(int(sayDeleting))))
		games[w.name(fmt.Sprint(i))] = g
	}
	c.Play(func(_ context.Context, call scripted.Call) (*actuatorv1.Instance, error) {
		if call.Method == "Place" {
			return nil, nil
		}
		mu.Lock()
		defer mu.Unlock()
		return games[call.Machine.GetOwner().GetName()].next(call).play(call.Machine)
	})
	for i := range len(games) {
		w.machine(fmt.Sprint(i), c.spec)
	}

	flood, stop := context.WithCancel(t.Context())
	defer stop()
	go wait.UntilWithContext(flood, func(context.Context) {
		for name := range games {
			c.Nudge(w.ns, name)
		}
	}, 100*time.Millisecond)

	machines := w.all(len(games), func(m *machinev1.Machine) error {
		mu.Lock()
		defer mu.Unlock()
		g := games[m.Name]
		if g.mustFail || g.mayBeProvisioned && g.script[len(g.script)-1] == sayAbsent {
			return inPhase(failed)(m)
		}
		return expect(g.played > len(g.script) || phase(m) == failed, "%s has played %d of %v", m.Name, g.played, g.script)
	})

	ends := map[string]int{}
	for _, m := range machines {
		history := w.history(&m)
		mu.Lock()
		g := games[m.Name]
		faults := g.faults
		for i, v := range history {
			faults = append(faults,
				expect(phase(&v) != failed || g.mustFail || g.mayVanish, "it failed with no cause"),
				expect(g.mayBeProvisioned || phase(&v) != provisioned && v.Spec.ProviderID == nil, "it was provisioned with no cause"),
				expect(i == 0 || phase(&history[i-1]) != failed || phase(&v) == failed, "it came back from Failed"))
		}
		if err := errors.Join(faults...); err != nil {
			t.Errorf("%s, on script %v: %v", m.Name, g.script, err)
		}
		ends[fmt.Sprint(phase(&m), g.mayVanish)]++
		mu.Unlock()
	}
	w.must(expect(len(ends) >= 4, "the scripts reached only these ends: %v", ends))
}
