// Package binaries gives the end-to-end tests binaries that match the source.
package binaries

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Dir returns the folder that MILLWRIGHT_BIN names, as it is, or else the checkout's
// bin/, brought up to date once in each process. The path is absolute.
var Dir = sync.OnceValues(func() (string, error) { return locate(context.Background()) })

// MustDir is Dir for a test.
func MustDir(t testing.TB) string {
	t.Helper()
	dir, err := Dir()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func locate(ctx context.Context) (string, error) {
	if dir := os.Getenv("MILLWRIGHT_BIN"); dir != "" {
		return filepath.Abs(dir)
	}
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout, as MILLWRIGHT_BIN is not set: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	return filepath.Join(root, "bin"), errors.Join(build(ctx, root), listSources(root))
}

// build goes through make, so that the flags are the same and what make built is not linked again.
func build(ctx context.Context, root string) error {
	// go test runs packages side by side.
	lock, err := os.Open(filepath.Join(root, "Makefile"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, "make", "-C", root, "build").CombinedOutput(); err != nil {
		return fmt.Errorf("make build: %w\n%s", err, out)
	}
	return nil
}

// listSources keeps go test from showing a cached result after a change to code that only
// the binaries import. Its cache goes by the folders that the test's own process has read.
func listSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "bin" || entry.Name() == "dist" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
}
