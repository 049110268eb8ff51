package libvirt

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/millwright-dev/millwright/e2e/internal/binaries"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// actuator is one process of the real binary.
type actuator struct {
	actuatorv1.ActuatorServiceClient

	endpoint string
	// home is its $HOME and $TMPDIR, and holds its log.
	home string
}

// shortDir is for sockets, whose paths a test's own folder is too long for.
func (h *host) shortDir() string {
	dir := must(os.MkdirTemp("", "mw"))
	h.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (h *host) startActuator(flags ...string) *actuator {
	h.Helper()
	a := &actuator{home: h.shortDir()}
	a.endpoint = "unix://" + filepath.Join(a.home, "sock")
	log := must(os.Create(filepath.Join(a.home, "log")))
	defer log.Close()
	binary := filepath.Join(binaries.MustDir(h), "millwright-actuator-libvirt")
	process := exec.CommandContext(h.Context(), binary, append(flags, "--listen", a.endpoint, "--log-level", "debug")...)
	process.Stderr, process.Env = log, []string{"HOME=" + a.home, "TMPDIR=" + a.home, "SSH_AUTH_SOCK=" + filepath.Join(a.home, "agent")}
	if err := process.Start(); err != nil {
		h.Fatal(err)
	}
	conn := must(grpc.NewClient(a.endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: 10 * time.Second,
	})))
	a.ActuatorServiceClient = actuatorv1.NewActuatorServiceClient(conn)
	h.Cleanup(func() {
		_, _ = conn.Close(), process.Wait() // The test's end has killed it.
		if text := a.logs(); h.Failed() {
			h.Logf("the actuator's log ends:\n%s", text[max(0, len(text)-1500):])
		}
	})
	ctx, cancel := context.WithTimeout(h.Context(), patience)
	defer cancel()
	h.check(errorOf(a.GetInfo(ctx, &actuatorv1.GetInfoRequest{}, grpc.WaitForReady(true))))
	return a
}

func (a *actuator) logs() string { return string(must(os.ReadFile(filepath.Join(a.home, "log")))) }
