package actuator

import (
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestUserDataSecretIsFoundAndWatched(t *testing.T) {
	info := &actuatorv1.GetInfoResponse{DefaultUserDataSecret: "default", UserDataSecretFields: []string{"a.secret", "b.secret"}}
	var pool Pool
	conn := &connection{}
	conn.health.Store(&health{info: info})
	pool.connections.Store("actuator", conn)

	for raw, want := range map[string]string{
		`{"userDataSecret":{"name":"top"},"a":{"secret":"one"}}`: "top",
		`{"b":{"secret":"two"},"a":{"secret":"one"}}`:            "one",
		`{"a":{"secret":""},"b":{"secret":"two"}}`:               "two",
		`{"A":{"Secret":"one"}}`:                                 "one",
		`{"a":null,"b":{"secret":7},"secret":"other"}`:           "default",
		`{"a":"other","c":{"secret":"other"}}`:                   "default",
	} {
		m := &machinev1.Machine{}
		m.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: []byte(raw)}
		s, failure := readSpec(m)
		if got := s.userDataSecret(info); failure != nil || got != want {
			t.Errorf("%s: got %q, %v", raw, got, failure)
		}
		if SecretNames(m)[1] != want && !pool.Chooses(want)(m) || pool.Chooses("other")(m) {
			t.Errorf("%s is not woken by just the Secret %q", raw, want)
		}
	}
}
