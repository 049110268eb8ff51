package sdk

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// SecretValue returns a key's text, without the byte-order mark and the outer
// white space that editors and echo add. It is empty if there is no such key.
func SecretValue(secret *actuatorv1.Credentials, key string) string {
	return strings.TrimSpace(string(WithoutBOM(secret.GetData()[key])))
}

// WithoutBOM returns text that begins with a byte-order mark as plain UTF-8, and any other as it is.
func WithoutBOM(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // It replaces bad input, and never fails.
	return text
}
