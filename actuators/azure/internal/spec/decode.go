package spec

import (
	"context"
	"encoding/json"
	"regexp"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/field"
)

var longExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d\d`)

// slowPrice notes a long exponent in any of the values that a field is given,
// as keys that differ only in case all reach the same field.
type slowPrice bool

func (s *slowPrice) UnmarshalJSON(text []byte) error {
	*s = *s || slowPrice(longExponent.Match(text))
	return nil
}

// Decode reads a providerSpec. It looks at the price first, as a quantity with
// a long exponent takes minutes to work out.
func Decode(ctx context.Context, raw []byte) (*Spec, sdk.Error) {
	var probe struct {
		SpotVMOptions struct{ MaxPrice slowPrice }
	}
	_ = json.Unmarshal(raw, &probe) // DecodeSpec says what else is wrong.
	if probe.SpotVMOptions.MaxPrice {
		return nil, field.Invalid("spotVMOptions.maxPrice", "may have an exponent of at most two digits")
	}
	return sdk.DecodeSpec[Spec](ctx, raw)
}
