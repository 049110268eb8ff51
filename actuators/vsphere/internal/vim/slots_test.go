package vim

import (
	"testing"
	"time"
)

func TestSlotsGoInOrderToThoseWhoStillAsk(t *testing.T) {
	s, now := newSlots(1), time.Now()
	take := func(vcenter, uid string, want bool) {
		t.Helper()
		if got, _ := s.take(vcenter, uid, now); got != want {
			t.Fatalf("%s got a slot: %t", uid, got)
		}
	}
	take("a", "first", true)
	take("a", "second", false)
	take("a", "third", false)
	take("b", "elsewhere", true)

	s.leave("a", "first")
	take("a", "third", false)
	now = now.Add(frontPoll + passOver + time.Millisecond)
	take("a", "third", true)

	s.running[new(Session)] = runningClones{"a", []string{"third"}}
	s.leave("a", "third")
	take("a", "second", false)
	clear(s.running)
	take("a", "second", true)
}
