package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func zipped(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return buffer.String()
}

func TestUnwrapUndoesAnyTwoLayers(t *testing.T) {
	layers := map[string]func(string) string{
		"nothing": func(text string) string { return text },
		"base64":  encoded,
		"wrapped base64": func(text string) string {
			text = encoded(text)
			return text[:8] + "\r\n  " + text[8:] + "\n"
		},
		"gzip":               zipped,
		"base64 with a BOM":  func(text string) string { return "\ufeff" + encoded(text) },
		"base64 from UTF-16": func(text string) string { return utf16(t, encoded(text)) },
	}
	for _, want := range []string{`{"ignition":{"version":"3.2.0"}}`, "#cloud-config\nhostname: größe\n", "Content-Type: multipart/mixed\n"} {
		for _, saved := range []string{want, "\ufeff" + want, utf16(t, want)} {
			for inner, first := range layers {
				for outer, second := range layers {
					if got, err := Unwrap([]byte(second(first(saved)))); err != nil || string(got) != want {
						t.Errorf("%q in %s in %s: got %q, %v", saved, inner, outer, got, err)
					}
				}
			}
		}
	}
}

func utf16(t *testing.T, text string) string {
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestUnwrapKeepsWhatItDoesNotKnow(t *testing.T) {
	for _, stored := range []string{"", "echo test", "\x00\xff\x01"} {
		if got, err := Unwrap([]byte(stored)); err != nil || string(got) != stored {
			t.Errorf("%q became %q, %v", stored, got, err)
		}
	}
}

func TestUnwrapRefusesTooMuch(t *testing.T) {
	if _, err := Unwrap([]byte(zipped("#" + strings.Repeat(" ", 3*MaxSize)))); err == nil {
		t.Error("3 MiB passed")
	}
}
