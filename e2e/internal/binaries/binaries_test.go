package binaries

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBinariesFollowTheSource(t *testing.T) {
	root := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("go.mod", "module example\n")
	write("Makefile", "build:\n\tmkdir -p bin && cp source bin/program\n")
	t.Chdir(root)
	t.Setenv("MILLWRIGHT_BIN", "")

	for _, version := range []string{"first", "second"} {
		write("source", version)
		dir, err := locate(t.Context())
		if got, _ := os.ReadFile(filepath.Join(dir, "program")); err != nil || string(got) != version {
			t.Errorf("the program is %q, not %q: %v", got, version, err)
		}
	}

	write("Makefile", "build:\n\t@echo undefined: x; false\n")
	if _, err := locate(t.Context()); err == nil || !strings.Contains(err.Error(), "undefined: x") {
		t.Errorf("a failed build gave %v", err)
	}

	t.Setenv("MILLWRIGHT_BIN", "elsewhere")
	if dir, err := locate(t.Context()); err != nil || dir != filepath.Join(root, "elsewhere") {
		t.Errorf("MILLWRIGHT_BIN gave %s, %v", dir, err)
	}
}
