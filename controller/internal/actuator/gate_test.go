package actuator

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// crowd is a full gate, on synctest's clock.
type crowd struct {
	gate
	leaves []func()

	mu    sync.Mutex
	woken []string
}

func inCrowd(t *testing.T, test func(*testing.T, *crowd)) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{}
		for i := range MaxCalls {
			leave, _ := c.try(fmt.Sprint(i))
			c.leaves = append(c.leaves, leave)
		}
		test(t, c)
	})
}

func (c *crowd) try(name string) (leave func(), stalled bool) {
	return c.enter(types.NamespacedName{Name: name}, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.woken = append(c.woken, name)
	})
}

func (c *crowd) wakes(t *testing.T, within time.Duration, want ...string) {
	t.Helper()
	<-time.After(within)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Equal(c.woken, want) {
		t.Errorf("woke %q, want %q", c.woken, want)
	}
	c.woken = nil
}

func TestWaiterKeepsItsTurnWhenANewcomerSlipsIn(t *testing.T) {
	inCrowd(t, func(t *testing.T, c *crowd) {
		c.try("a")
		c.try("b")
		c.leaves[0]()
		c.wakes(t, 0, "a")
		c.try("newcomer")
		if leave, _ := c.try("a"); leave != nil {
			t.Fatal("the gate let in one too many")
		}
		c.leaves[1]()
		c.wakes(t, 0, "a")
	})
}

func TestTurnThatIsNotTakenGoesToTheNext(t *testing.T) {
	inCrowd(t, func(t *testing.T, c *crowd) {
		c.try("deleted")
		c.try("next")
		c.leaves[0]()
		c.wakes(t, tendEvery, "deleted", "next")
	})
}

func TestWaitersAreToldOfAStallOnce(t *testing.T) {
	inCrowd(t, func(t *testing.T, c *crowd) {
		_, before := c.try("a")
		c.wakes(t, stallAfter)
		c.wakes(t, time.Minute, "a")
		if _, after := c.try("a"); before || !after {
			t.Errorf("stalled was %t, and then %t", before, after)
		}
		c.wakes(t, time.Minute)
	})
}

func TestWaiterIsToldOfALongWaitInALineThatMoves(t *testing.T) {
	inCrowd(t, func(t *testing.T, c *crowd) {
		const ahead = int(longWait/stallAfter) + 2
		for i := range ahead {
			c.try(fmt.Sprint("ahead-", i))
		}
		c.try("last")
		leave := c.leaves[0]
		for i := range ahead {
			if _, told := c.try("last"); told != (i == ahead-1) {
				t.Fatalf("after %v, told was %t", time.Duration(i)*stallAfter, told)
			}
			leave()
			leave, _ = c.try(fmt.Sprint("ahead-", i))
			<-time.After(stallAfter)
			synctest.Wait()
		}
	})
}
