package sdk

import (
	"testing"

	"google.golang.org/protobuf/proto"
)

func TestNotFatalChangesOnlyThatCode(t *testing.T) {
	for _, c := range []struct{ given, want Error }{
		{InvalidConfig("R", "m").WithField("f"), Transient("R", "m").WithField("f")},
		{Unauthorized("R", "m"), Unauthorized("R", "m")},
		{InsufficientCapacity("R", "m"), InsufficientCapacity("R", "m")},
	} {
		if got := NotFatal(c.given); !proto.Equal(got.detail(), c.want.detail()) {
			t.Errorf("%v became %v", c.given.detail(), got.detail())
		}
	}
	if NotFatal(nil) != nil {
		t.Error("nil became an error")
	}
}
