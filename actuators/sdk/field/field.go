// Package field has the rules that OpenShift's providerSpecs share.
package field

import (
	"fmt"
	"slices"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// Invalid refuses a field. The message goes on from the field's path.
func Invalid(path, format string, args ...any) sdk.Error {
	return sdk.InvalidConfig("InvalidProviderSpec", "%s %s", path, fmt.Sprintf(format, args...)).WithField(path)
}

// OneOf refuses a value that is neither empty nor allowed.
func OneOf[T ~string](path string, value T, allowed ...T) sdk.Error {
	if value != "" && !slices.Contains(allowed, value) {
		return Invalid(path, "must be one of %q, not %q", allowed, value)
	}
	return nil
}

// UnlessZero returns a pointer to a value, or nil for zero, which installers write for "unset".
func UnlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
