//go:build vm

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// isolate covers every folder that a daemon writes to, so that the machine's own stay as they are.
func isolate() error {
	return InOrder(
		func() error { return mount("proc", "/proc", "") },
		// A new sysfs shows this namespace's links, and none of the machine's cgroups.
		func() error {
			return errors.Join(syscall.Unmount("/sys", syscall.MNT_DETACH), mount("sysfs", "/sys", ""))
		},
		func() error { return Empty("/run", "/var/lib", "/var/log", "/var/cache") },
		func() error { return makeFolders(Dir+"/etc", Dir+"/work", Dir+"/tmp", Dir+"/home") },
		func() error {
			return mount("overlay", "/etc", "lowerdir=/etc,upperdir="+Dir+"/etc,workdir="+Dir+"/work")
		},
		func() error { return WriteFile("/etc/resolv.conf", "") },
		func() error { return WriteFile("/etc/hosts", "127.0.0.1 localhost lab\n") },
		func() error { return syscall.Sethostname([]byte("lab")) },
		func() error { return errors.Join(os.Setenv("TMPDIR", Dir+"/tmp"), os.Setenv("HOME", Dir+"/home")) },
		func() error { return Do(context.Background(), "ip", "link", "set", "lo", "up") },
	)
}

func mount(kind, at, options string) error {
	if err := syscall.Mount(kind, at, kind, 0, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", kind, at, err)
	}
	return nil
}

// Empty covers each folder with an empty one, in memory.
func Empty(folders ...string) (err error) {
	for _, folder := range folders {
		err = errors.Join(err, makeFolders(folder), mount("tmpfs", folder, "mode=755"))
	}
	return err
}

func makeFolders(folders ...string) (err error) {
	for _, folder := range folders {
		err = errors.Join(err, os.MkdirAll(folder, 0o755))
	}
	return err
}
