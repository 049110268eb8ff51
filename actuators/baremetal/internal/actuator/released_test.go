package actuator

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	metal3v1 "github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1"
	"google.golang.org/protobuf/proto"

	"github.com/millwright-dev/millwright/actuators/baremetal/internal/host"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// asReleased checks that a value is stored byte for byte as the release stored it, and
// returns what the file reads as. Users have such values, so a file is never rewritten.
func asReleased[T any](t *testing.T, name string, value T) (read T) {
	t.Helper()
	want, err := os.ReadFile("testdata/released/" + name + ".json")
	if err == nil {
		err = json.Unmarshal(want, &read)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range []T{value, read} {
		if got, err := json.Marshal(v); err != nil || !bytes.Equal(got, bytes.TrimSpace(want)) {
			t.Errorf("%s is %s, not %s: %v", name, got, want, err)
		}
	}
	return read
}

func TestFormatsAreAsReleased(t *testing.T) {
	owner := &actuatorv1.Owner{Installation: "prod", Namespace: "machines", Name: "worker-1", Uid: "6f1b0c9e-52a4-4d0b-9a57-0c3f4f7f2a11"}
	h := &metal3v1.BareMetalHost{}
	own(h, owner)
	h.Annotations, h.Spec.ConsumerRef = asReleased(t, "annotations", h.Annotations), asReleased(t, "consumer", h.Spec.ConsumerRef)
	if s := stampOf(h); s == nil || !proto.Equal(&actuatorv1.Owner{Installation: s.Installation, Namespace: s.Namespace, Name: s.Name, Uid: s.UID}, owner) {
		t.Errorf("the stamp is %v", s)
	}
	asReleased(t, "placement", placement{Version: placementVersion, Ref: host.Ref{Namespace: "hosts", Name: "host-1", UID: "host-uid"}})
}
