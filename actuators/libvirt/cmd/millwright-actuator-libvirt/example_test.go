package main

import (
	"os"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

func TestExampleIsValid(t *testing.T) {
	text, err := os.ReadFile("../../../../deploy/examples/machineset-libvirt.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var set machinev1.MachineSet
	if err := yaml.UnmarshalStrict(text, &set); err != nil {
		t.Fatal(err)
	}
	raw := set.Spec.Template.Spec.ProviderSpec.Value.Raw
	var known struct {
		spec
		APIVersion, Kind  string
		CredentialsSecret struct{ Name string }
	}
	_, invalid := decodeSpec(t.Context(), raw)
	_, badURI := parseURI(sdk.SalvageSpec[spec](raw).URI)
	if unknown := yaml.UnmarshalStrict(raw, &known); invalid != nil || badURI != nil || unknown != nil {
		t.Error(invalid, badURI, unknown)
	}
}
