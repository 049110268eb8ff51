package instance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestResyncsOfAScopeDoNotGrowWithIt(t *testing.T) {
	atRest := Report{Goal: Observed, Stamp: OwnStamp, Instance: &actuatorv1.Instance{State: Provisioned}}
	for machines, longest := range map[int]time.Duration{1: resync, 1000: resync, 10_000: 50 * time.Minute} {
		w := &watch{synced: true, listed: map[string]bool{"id": true}, byName: map[types.NamespacedName]*entry{}}
		for i := range machines {
			w.byName[types.NamespacedName{Name: fmt.Sprint(i)}] = nil
		}
		var waits []time.Duration
		var sum time.Duration
		for range 1000 {
			wait := holdsFor(&request{inputs: inputs{goal: Observed}}, atRest, membership{w, "id"}, 0)
			waits, sum = append(waits, wait), sum+wait
		}
		if perMinute := float64(machines*len(waits)) / sum.Minutes(); perMinute > 450 || slices.Min(waits) < resync/2 || slices.Max(waits) > longest {
			t.Errorf("%d Machines are asked about %.0f times a minute, after %s to %s", machines, perMinute, slices.Min(waits), slices.Max(waits))
		}
	}
}
