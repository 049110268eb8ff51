//go:build vm

package vm

import (
	"context"
	"testing"

	"github.com/millwright-dev/millwright/e2e/internal/lab"
)

const (
	repository = "../.."
	// tools holds what make test-vm prepares. That also puts every program on PATH.
	tools = repository + "/.tools/vm"
	// home is the namespace of the release and of its Machines.
	home = "millwright"
	// baseVolume is the guest's image in the pool, by the name that the example MachineSet has.
	baseVolume = "worker.qcow2"
)

// The tests share one cluster and take turns, since a booting guest needs a whole core.
func TestMain(m *testing.M) {
	lab.Main(m, startHost, startRegistry, startControlPlane, installChart)
}

func startHost(ctx context.Context) error {
	if _, err := lab.StartLibvirt(ctx); err != nil {
		return err
	}
	// A copy, so that no fault can harm the cached image.
	if err := lab.Do(ctx, "cp", tools+"/guest/base.qcow2", lab.PoolFolder+"/"+baseVolume); err != nil {
		return err
	}
	_, err := lab.Virsh(ctx, "pool-refresh", lab.Pool)
	return err
}
