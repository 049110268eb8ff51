package host

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const lockPath = "/run/millwright-agent.lock"

// Lock waits until no other process is changing the host. A process that dies lets go.
func (h *Host) Lock(ctx context.Context) (unlock func(), _ error) {
	at, err := h.locate(lockPath)
	if err != nil {
		return nil, describe("locking", lockPath, err)
	}
	f, err := h.root.OpenFile(at, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, describe("locking", lockPath, err)
	}
	unlock = func() { _ = f.Close() } // Nothing was written.
	for retry := time.Tick(50 * time.Millisecond); ; {
		if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return unlock, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-retry:
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		unlock()
		return nil, describe("locking", lockPath, err)
	}
}
