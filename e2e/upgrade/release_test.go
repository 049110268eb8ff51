//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"al.essio.dev/pkg/shellescape"
)

const (
	releasedCommit = "25bbf817ac8ed737ae842011f03cd03125eb4131"
	// releasedVersion is what its binaries call themselves, to be told from today's.
	releasedVersion = "0.0.0-released"
	module          = "github.com/millwright-dev/millwright"
)

// release returns a checkout of the released commit, with its binaries in bin/. It is built once.
func release(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	must(t, err)
	dir := filepath.Join(root, ".tools", "released", releasedCommit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	run := func(in string, command ...string) error {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = in, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		return nil
	}
	if err := run(root, "git", "cat-file", "-e", releasedCommit+"^{commit}"); err != nil {
		t.Fatalf("The upgrade test builds commit %s, and this clone lacks it. In a shallow clone, run: git fetch --unshallow\n%v", releasedCommit, err)
	}

	t.Logf("Building the release into %s; once only", dir)
	must(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	// It gets its name last, so that an interrupted build is not taken for a whole one.
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-") //nolint:usetesting // A rename must stay on one file system.
	must(t, err)
	defer os.RemoveAll(partial)
	archive := filepath.Join(t.TempDir(), "release.tar")
	must(t, run(root, "git", "archive", "--output", archive, releasedCommit))
	must(t, run(partial, "tar", "-xf", archive))
	build := []string{"go", "build", "-buildvcs=false", "-o", "bin/", "-ldflags", "-s -w -X " + module + "/actuators/sdk.version=" + releasedVersion,
		"./controller/cmd/millwright-controller", "./controller/cmd/millwright-config", "./controller/cmd/millwright-agent"}
	for _, provider := range providers {
		build = append(build, "./actuators/"+provider+"/cmd/millwright-actuator-"+provider)
	}
	must(t, run(partial, build...))
	must(t, os.Rename(partial, dir))
	return dir
}

// install links binaries into the folder that a sandbox runs. Each takes over at its next start.
func install(t *testing.T, into, pattern string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	must(t, err)
	if len(paths) == 0 {
		t.Fatalf("there is no %s", pattern)
	}
	for _, path := range paths {
		link := filepath.Join(into, filepath.Base(path))
		must(t, errors.Join(os.Symlink(path, link+".new"), os.Rename(link+".new", link)))
	}
}

// installReleasedAgent drops the flag that the sandbox gives today's agent, and the release lacks.
func installReleasedAgent(t *testing.T, into, released string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "millwright-agent")
	must(t, os.WriteFile(path, []byte(`#!/bin/sh
for arg; do
	shift
	case $arg in --settle-time=*) ;; *) set -- "$@" "$arg" ;; esac
done
exec `+shellescape.Quote(filepath.Join(released, "bin", "millwright-agent"))+` "$@"
`), 0o755))
	install(t, into, path)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
