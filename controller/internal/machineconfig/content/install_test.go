package content

import "testing"

func TestUnitOf(t *testing.T) {
	for below, want := range map[string]string{
		"a.service":                         "a.service",
		"a@.timer":                          "a@.timer",
		"a.service.d/b.conf":                "a.service",
		"service.d/b.conf":                  "",
		"user-.slice.d/b.conf":              "", // It is for every slice whose name starts so.
		"multi-user.target.wants/a.service": "",
		"notes.conf":                        "",
	} {
		if got := UnitOf(UnitDir + "/" + below); got != want {
			t.Errorf("%s is of %q", below, got)
		}
	}
}
