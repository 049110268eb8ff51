//go:build vm

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Run runs a program to its end, and returns its standard output.
func Run(ctx context.Context, input string, command ...string) (string, error) {
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, &complaints)
	}
	return string(out), err
}

// Do is Run with neither input nor output.
func Do(ctx context.Context, command ...string) error {
	_, err := Run(ctx, "", command...)
	return err
}

// Start starts a daemon, which ends with the lab. Its output goes to /var/log/NAME.log.
func Start(name string, env []string, command ...string) (*exec.Cmd, error) {
	log, err := os.OpenFile("/var/log/"+name+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // It runs as long as the lab.
	cmd.Stdout, cmd.Stderr = log, log
	// No proxy, kubeconfig or credential of the user's must reach it.
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "TMPDIR=" + os.TempDir()}, env...)
	return cmd, cmd.Start()
}

// InOrder takes each step until one fails.
func InOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Await asks until holds succeeds. It asks seldom, to leave the processor to the guests.
func Await(ctx context.Context, patience time.Duration, holds func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := holds()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("still, after %s: %w", patience, err)
		case <-time.After(pause):
		}
	}
}

// WriteFile makes a file that only root can read, and its folder. A link at the path is replaced, since it may lead out of the lab.
func WriteFile(path, text string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(makeFolders(filepath.Dir(path)), os.WriteFile(path, []byte(text), 0o600))
}

// Logs returns the last lines of every daemon's log.
func Logs(lines int) string {
	var out strings.Builder
	paths, _ := filepath.Glob("/var/log/*.log")
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		all := strings.SplitAfter(string(data), "\n")
		fmt.Fprintf(&out, "--- %s\n%s", path, strings.Join(all[max(0, len(all)-lines):], ""))
	}
	return out.String()
}
