//go:build !vm

package libvirt

import "testing"

func newDaemon(t *testing.T) *daemon {
	d, _ := newStandIn(t)
	return d
}
