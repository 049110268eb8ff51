package spec

import "testing"

func TestOnlyLongExponentsAreRefused(t *testing.T) {
	for options, refused := range map[string]bool{
		`{"maxPrice":"5e-002"}`:                false,
		`{"maxPrice":"5e-0200"}`:               true,
		`{"maxPrice":"1e-999","maxprice":"1"}`: true,
	} {
		if _, err := Decode(t.Context(), []byte(`{"spotVMOptions":`+options+`}`)); (err != nil) != refused {
			t.Errorf("%s gave %v", options, err)
		}
	}
}
