package sdk

import "encoding/json"

// EncodePlacement returns what Place answers. The placement is a struct of plain
// values, with a member "version" that [DecodePlacement] checks.
func EncodePlacement[Placement any](p Placement) string { return string(JSON(p)) }

// DecodePlacement reads a stored placement of one version. An empty one gives the zero value.
func DecodePlacement[Placement any](stored string, version int) (p Placement, _ Error) {
	if stored == "" {
		return p, nil
	}
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal([]byte(stored), &head) != nil || head.Version != version || json.Unmarshal([]byte(stored), &p) != nil {
		return p, UnreadablePlacement()
	}
	return p, nil
}

// UnreadablePlacement is the error of [DecodePlacement], for checks of your own. It
// is never INVALID_CONFIG, which would let a deletion end as if there were no instance.
func UnreadablePlacement() Error {
	return Transient("UnreadablePlacement", "the Machine's placement is damaged, or was written by a newer actuator")
}

// JSON encodes a stamp or a providerStatus. It panics on a type that JSON cannot hold.
func JSON[Value any](v Value) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}
