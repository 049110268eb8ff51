package actuator

import (
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/controller/internal/kube/golden"
)

func TestPlacementIsStoredAsReleased(t *testing.T) {
	m := golden.Read[machinev1.Machine](t, "machine.yaml")
	s, failure := readSpec(m)
	if failure != nil {
		t.Fatal(failure.Message)
	}
	for file, p := range map[string]Placement{
		"placement-least.json": {Version: placementVersion, UID: m.UID, Actuator: "cloud"},
		"placement-full.json": {
			Version: placementVersion, UID: m.UID, Actuator: "cloud", Value: `{"v":1,"region":"a&b"}`,
			CredentialsSecret: s.CredentialsSecret.Name, ProviderID: "cloud:///a/i-1", Spec: s.digest(),
		},
	} {
		p.Store(m)
		golden.Equal(t, file, m.Annotations)
		m.Annotations = *golden.Read[map[string]string](t, file)
		if read, failure := PlacementOf(m); read == nil || *read != p {
			t.Errorf("%s reads as %+v, %+v", file, read, failure)
		}
	}
}
