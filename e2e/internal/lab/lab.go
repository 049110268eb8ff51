//go:build vm

// Package lab runs a test binary in Linux namespaces of its own, where it can
// start real daemons and guests. The lab's network has no way out, and what
// the daemons store is in memory, so all of it ends with the test's process.
package lab

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/millwright-dev/millwright/e2e/internal/binaries"
)

// Dir holds the lab's files. It exists only inside the lab.
const Dir = "/run/lab"

const insideVariable = "MILLWRIGHT_INSIDE_LAB"

var hold = flag.Bool("hold", false, "keep the lab up after a failure, until Ctrl-C")

// Main is the TestMain of a package whose tests need the lab. It needs root.
// Each setup runs inside the lab, before the tests.
func Main(m *testing.M, setups ...func(context.Context) error) {
	flag.Parse()
	run := enter
	if os.Getenv(insideVariable) != "" {
		run = func() error { return test(m, setups) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

// enter runs this binary again, in new namespaces.
func enter() error {
	if os.Geteuid() != 0 {
		return errors.New("these tests need root, to make their namespaces; run make test-vm as root")
	}
	bin, err := binaries.Dir() // Go's caches are out of reach inside.
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The shell is process 1: it reaps daemons, and when it ends the kernel kills all that is left.
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", `"$@"; exit`, "lab"}, os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), insideVariable+"=1", "MILLWRIGHT_BIN="+bin), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Unshareflags: syscall.CLONE_NEWNS, // Unlike the clone flag, this also makes every mount private.
		Pdeathsig:    syscall.SIGKILL,
	}
	runtime.LockOSThread() // Pdeathsig follows the thread.
	return cmd.Run()
}

func test(m *testing.M, setups []func(context.Context) error) error {
	if os.Getppid() != 1 {
		return errors.New(insideVariable + " is set outside a lab")
	}
	if err := isolate(); err != nil {
		return err
	}
	var err error
	for _, setup := range setups {
		if err = setup(context.Background()); err != nil {
			break
		}
	}
	if err == nil && m.Run() != 0 {
		err = errors.New("tests failed")
	}
	if err != nil {
		fmt.Print(Logs(15))
		if *hold {
			fmt.Printf("%v. The lab stays up until Ctrl-C. To enter it:\n  nsenter --all --target $(pgrep -n -x %.15s)\n", err, filepath.Base(os.Args[0]))
			interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
			defer stop()
			<-interrupted.Done()
		}
	}
	return err
}
