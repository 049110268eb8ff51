package sdk_test

import (
	"testing"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestDecodePlacement(t *testing.T) {
	type placement struct {
		Version int    `json:"version"`
		Zone    string `json:"zone"`
	}
	for stored, want := range map[string]placement{"": {}, `{"version":1,"zone":"a"}`: {1, "a"}, `{"version":1,"later":true}`: {1, ""}} {
		if got, err := sdk.DecodePlacement[placement](stored, 1); err != nil || got != want {
			t.Errorf("%q: got %v, %v", stored, got, err)
		}
	}
	for _, stored := range []string{"{", "null", "{}", `{"version":2}`, `{"version":1,"zone":7}`} {
		if _, err := sdk.DecodePlacement[placement](stored, 1); err == nil || err.Code() != actuatorv1.ErrorCode_ERROR_CODE_TRANSIENT {
			t.Errorf("%q: got %v", stored, err)
		}
	}
}
