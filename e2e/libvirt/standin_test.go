//go:build !vm

package libvirt

import (
	"testing"

	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
)

func newDaemon(t *testing.T) *daemon {
	d, _ := newStandIn(t, libvirtsim.Options{})
	return d
}
