package block

import "testing"

func TestOnlyTheBlockChanges(t *testing.T) {
	const ours = begin + "old\n" + end
	for _, c := range []struct{ text, rest string }{
		{"", ""},
		{"own", "own"},
		{ours, ""},
		{ours[1:], ""},
		{"own" + ours, "own"},
		{"own\r\n" + ours + "later\n", "own\r\nlater\n"},
		{"own" + ours + "later\n", "own\nlater\n"},
		{begin + "own\n", begin + "own\n"},
		{"own\n" + end, "own\n" + end},
	} {
		text := Set([]byte(c.text), []byte("new\n"))
		if rest, lines := Cut(text); string(rest) != c.rest || string(lines) != "new\n" || string(Set(text, nil)) != c.rest {
			t.Errorf("%q became %q", c.text, text)
		}
	}
}
