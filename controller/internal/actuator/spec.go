package actuator

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// spec is all that the controller understands of a providerSpec.
type spec struct {
	Kind              string                 `json:"kind"`
	CredentialsSecret corev1.SecretReference `json:"credentialsSecret"`
	UserDataSecret    corev1.SecretReference `json:"userDataSecret"`

	raw []byte
}

// readSpec returns the zero spec along with any Failure.
func readSpec(m *machinev1.Machine) (spec, *Failure) {
	invalid := func(format string, args ...any) (spec, *Failure) {
		return spec{}, Blocker(v1alpha1.ReasonInvalidProviderSpec, "spec.providerSpec.value"+format, args...)
	}
	value := m.Spec.ProviderSpec.Value
	if value == nil || len(value.Raw) == 0 {
		return invalid(" is missing")
	}
	if len(value.Raw) > maxProviderSpec {
		return invalid(" is %d bytes, over the limit of %d", len(value.Raw), maxProviderSpec)
	}
	s := spec{raw: value.Raw}
	err := json.Unmarshal(value.Raw, &s)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		want := "an object with a name"
		if mismatch.Type.Name() == "string" {
			want = "a string"
		}
		return invalid(".%s must be %s, not %s", mismatch.Field, want, mismatch.Value)
	}
	if err != nil {
		return invalid(" must be an object")
	}
	for i, ref := range []corev1.SecretReference{s.CredentialsSecret, s.UserDataSecret} {
		// A manifest may leave its own namespace to kubectl. A stored Machine always has one.
		if ref.Namespace != "" && m.Namespace != "" && ref.Namespace != m.Namespace {
			return invalid(".%s.namespace is %q, but a Machine may only use Secrets of its own namespace",
				[]string{"credentialsSecret", "userDataSecret"}[i], ref.Namespace)
		}
	}
	return s, nil
}

// userDataSecret names the Secret that an actuator is sent as user data, if any.
func (s spec) userDataSecret(info *actuatorv1.GetInfoResponse) string {
	name := s.UserDataSecret.Name
	for _, path := range info.GetUserDataSecretFields() {
		name = cmp.Or(name, stringAt(s.raw, path))
	}
	return cmp.Or(name, info.GetDefaultUserDataSecret())
}

// stringAt follows a dotted path. Names match whatever their case, as they do
// for actuators, which are also left to report a value of the wrong type.
func stringAt(raw json.RawMessage, path string) (value string) {
	for name := range strings.SplitSeq(path, ".") {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(raw, &members)
		raw = nil
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if strings.EqualFold(key, name) {
				raw = members[key]
			}
		}
	}
	_ = json.Unmarshal(raw, &value)
	return value
}

// CheckSpec finds what would keep a Machine's providerSpec from reaching any actuator.
func CheckSpec(m *machinev1.Machine) error {
	if _, failure := readSpec(m); failure != nil {
		return errors.New(failure.Message)
	}
	return nil
}

// digest tells one providerSpec from another. The API server sorts its keys.
func (s spec) digest() string {
	sum := sha256.Sum256(s.raw)
	return hex.EncodeToString(sum[:8])
}

// SecretNames lists the Secrets that a Machine may need. An empty name stands
// for one that the actuator chooses; see [Pool.Chooses].
func SecretNames(m *machinev1.Machine) []string {
	s, failure := readSpec(m)
	if failure != nil {
		placement, _ := PlacementOf(m)
		return []string{placement.credentialsSecret()}
	}
	return []string{s.CredentialsSecret.Name, s.UserDataSecret.Name}
}
