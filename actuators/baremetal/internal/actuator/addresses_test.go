package actuator

import (
	"slices"
	"testing"

	metal3v1 "github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestHostnamesIncludeTheOneThatMetal3Gives(t *testing.T) {
	for _, c := range []struct {
		inspected *metal3v1.HardwareDetails
		want      []string
	}{
		{nil, []string{"host-7"}},
		{&metal3v1.HardwareDetails{Hostname: "host-7"}, []string{"host-7"}},
		{&metal3v1.HardwareDetails{Hostname: "r1.dc.example"}, []string{"r1.dc.example", "host-7"}},
	} {
		h := &metal3v1.BareMetalHost{}
		h.Name, h.Status.HardwareDetails = "host-7", c.inspected
		var got []string
		for _, a := range addresses(h) {
			if a.GetType() == actuatorv1.AddressType_ADDRESS_TYPE_HOSTNAME {
				got = append(got, a.GetAddress())
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
