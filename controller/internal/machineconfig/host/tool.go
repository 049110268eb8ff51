package host

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"time"
)

// toolTimeout leaves rpm-ostree time to write a deployment to a slow disk.
const toolTimeout = 10 * time.Minute

var toolDirs = []string{"/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// toolError is a tool's own refusal.
type toolError struct {
	command, stderr string
	exit            *exec.ExitError
}

func (e *toolError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %v: %.500s", e.command, e.exit, e.stderr), ": ")
}

// find returns the path by which to run one of the host's tools, or "".
func (h *Host) find(tool string) string {
	for _, dir := range toolDirs {
		name := path.Join(dir, tool)
		at, err := h.follow(name)
		if err != nil {
			continue
		}
		if info, err := h.root.Lstat(at); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if h.chroot {
			return name
		}
		return path.Join(h.root.Name(), at)
	}
	return ""
}

// Needs fails if the host lacks a tool.
func (h *Host) Needs(tool string) error {
	if h.find(tool) == "" {
		return fmt.Errorf("the host has no %s", tool)
	}
	return nil
}

// run returns a tool's output, also when it fails.
func (h *Host) run(ctx context.Context, stdin, tool string, args ...string) (string, error) {
	program := h.find(tool)
	if program == "" {
		return "", h.Needs(tool)
	}
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"PATH=" + strings.Join(toolDirs, ":"), "LC_ALL=C"}
	cmd.Stdin, cmd.Dir, cmd.WaitDelay = strings.NewReader(stdin), h.root.Name(), time.Second
	if h.chroot {
		cmd.Env = append(cmd.Env, "SYSTEMD_IGNORE_CHROOT=1") // Or systemctl may do nothing, and succeed.
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Chroot: h.root.Name()}
	}
	command := strings.Join(append([]string{tool}, args...), " ")
	h.Trace("run", command)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		failure := &toolError{command: command, exit: exit}
		if stdin == "" { // Input is secret, and a tool may quote it.
			failure.stderr = strings.Join(strings.Fields(string(exit.Stderr)), " ")
		}
		return strings.TrimSpace(string(out)), failure
	}
	return strings.TrimSpace(string(out)), describe("running", tool, err)
}
