package content

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/ignition"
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

// CheckPlaceholder refuses a placeholder that a first boot would not fill. Of does not, as
// a node must still read a config that it has.
func (c *Config) CheckPlaceholder() error {
	storage, units := c.Ignition.Storage, slices.Clone(c.Ignition.Systemd.Units)
	storage.Files = slices.Clone(storage.Files)
	for i := range storage.Files {
		storage.Files[i].Contents.Source = nil
	}
	for i := range units {
		units[i].Contents, units[i].Dropins = nil, slices.Clone(units[i].Dropins)
		for j := range units[i].Dropins {
			units[i].Dropins[j].Contents = nil
		}
	}
	return cmp.Or(
		refusePlaceholder(ignition.Root+".ignition", c.Ignition.Ignition),
		refusePlaceholder(ignition.Root+".kernelArguments", c.Ignition.KernelArguments),
		refusePlaceholder(ignition.Root+".passwd", c.Ignition.Passwd),
		refusePlaceholder(ignition.Root+".storage", storage),
		refusePlaceholder(ignition.Root+".systemd", units),
		refusePlaceholder("spec.kernelArguments", c.KernelArguments))
}

func refusePlaceholder[T any](field string, value T) error {
	text, err := json.Marshal(value)
	if bytes.Contains(text, placeholder) {
		return &ignition.Fault{Field: field, Text: v1alpha1.JoinTokenPlaceholder + " may stand only in the contents of a file, a unit or a drop-in"}
	}
	return err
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
