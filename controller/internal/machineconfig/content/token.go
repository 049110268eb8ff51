package content

import (
	"bytes"
	"regexp"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

var (
	placeholder = []byte(v1alpha1.JoinTokenPlaceholder)
	// standIn is what may be in the placeholder's position. Only a first boot has a token to put there.
	standIn = regexp.MustCompile(`^(?:` + v1alpha1.JoinTokenPattern + `|` + regexp.QuoteMeta(v1alpha1.JoinTokenPlaceholder) + `)`)
)

// Matches reports whether a file on a node has a config's data, with any join token for the placeholder.
func Matches(have, data []byte) bool {
	_, ok := tokenIn(have, data)
	return ok
}

// KeepToken returns data as a file should get it, which now has have and was written from old.
func KeepToken(have, old, data []byte) []byte {
	if Matches(have, data) {
		return have
	}
	if token, ok := tokenIn(have, old); ok && token != nil {
		return bytes.ReplaceAll(data, placeholder, token)
	}
	return data
}

func tokenIn(have, data []byte) (token []byte, ok bool) {
	for i, piece := range bytes.Split(data, placeholder) {
		if i > 0 {
			if token = standIn.Find(have); token == nil {
				return nil, false
			}
			have = have[len(token):]
		}
		if have, ok = bytes.CutPrefix(have, piece); !ok {
			return nil, false
		}
	}
	return token, len(have) == 0
}
