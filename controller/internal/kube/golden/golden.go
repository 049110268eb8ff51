// Package golden holds a test to what a release stored in users' clusters. The files
// are in testdata/released, beside the test. They are added to and never rewritten:
// if one no longer matches, an upgrade would misread a cluster, so mend the code.
package golden

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

const folder = "testdata/released"

// Read decodes a file as the API server would send it: compact, with sorted keys.
// A field that T no longer has is an error.
func Read[T any](t testing.TB, name string) *T {
	t.Helper()
	value := new(T)
	text, err := os.ReadFile(filepath.Join(folder, name))
	if err = errors.Join(err, yaml.UnmarshalStrict(text, value)); err != nil {
		t.Fatal(err)
	}
	return value
}

// Equal compares a value with a file. For a new format it writes the file, and fails once.
func Equal[T any](t testing.TB, name string, value T) {
	t.Helper()
	path := filepath.Join(folder, name)
	got, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	got = append(got, '\n')
	want, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(path, got, 0o644)); err == nil {
			t.Errorf("%s was missing, and has been written", path)
			return
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("%s differs (-released +now):\n%s", path, diff)
	}
}
