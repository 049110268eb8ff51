package sdk

import (
	"testing"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestSecretValueAsPeopleSaveIt(t *testing.T) {
	for _, saved := range []string{"ab", "ab\n", " ab\r\n", "\ufeffab", "\xff\xfea\x00b\x00\r\x00\n\x00"} {
		if got := SecretValue(&actuatorv1.Credentials{Data: map[string][]byte{"k": []byte(saved)}}, "k"); got != "ab" {
			t.Errorf("%q reads as %q", saved, got)
		}
	}
}

func TestPrivateKeysAreRedacted(t *testing.T) {
	for _, key := range []string{"clientkey.pem", "ssh-privatekey"} {
		hidden := secrets{credentials: &actuatorv1.Credentials{Data: map[string][]byte{key: []byte("hunter2")}}}
		if got := hidden.redact("got hunter2"); got != "got [redacted]" {
			t.Errorf("%s: %s", key, got)
		}
	}
}
