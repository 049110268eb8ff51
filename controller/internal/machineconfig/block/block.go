// Package block keeps some marked lines in a file whose other lines are someone else's.
package block

import (
	"bytes"
	"slices"
)

// begin starts with a line break, as Ignition appends it to a file that may lack a final one.
const (
	begin = "\n# BEGIN Millwright: changes up to END are overwritten\n"
	end   = "# END Millwright\n"
)

// Cut returns a text without its block, and the block's lines.
func Cut(text []byte) (rest, lines []byte) {
	stop := bytes.LastIndex(text, []byte(end))
	padded := append([]byte("\n"), text[:max(stop, 0)]...) // A person may have removed a blank first line.
	start := bytes.LastIndex(padded, []byte(begin))
	if start < 0 {
		return text, nil
	}
	before, after := text[:max(start-1, 0)], text[stop+len(end):]
	if len(before) > 0 && len(after) > 0 && !bytes.HasSuffix(before, []byte("\n")) {
		before = text[:start]
	}
	return slices.Concat(before, after), padded[start+len(begin):]
}

// Set gives a text a block of these lines, each of which ends in a line break. With none, it has no block.
func Set(text, lines []byte) []byte {
	rest, have := Cut(text)
	switch {
	case len(lines) == 0:
		return rest
	case bytes.Equal(have, lines):
		return text
	}
	return slices.Concat(rest, []byte(begin), lines, []byte(end))
}
