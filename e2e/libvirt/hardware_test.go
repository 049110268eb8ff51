package libvirt

import (
	"testing"

	"github.com/millwright-dev/millwright/e2e/internal/cloudsim"
	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
)

// These tests always use the stand-in, as they need hardware that is not to be had on demand.

func onStandIn(t *testing.T, options libvirtsim.Options) (*world, *libvirtsim.Host) {
	d, sim := newStandIn(t, options)
	return furnish(t, d, 0).overTLS(), sim
}

func TestKVMIsUsedWhereItWorks(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		options libvirtsim.Options
		want    string
	}{
		"Intel":                  {libvirtsim.Options{KVM: true, CPUFeatures: []string{"vmx"}}, "kvm"},
		"AMD":                    {libvirtsim.Options{KVM: true, CPUFeatures: []string{"svm"}}, "kvm"},
		"no module":              {libvirtsim.Options{CPUFeatures: []string{"vmx"}}, "qemu"},
		"a device, and no flags": {libvirtsim.Options{KVM: true}, "qemu"},
	} {
		w, _ := onStandIn(t, c.options)
		w.equal(what, w.definitionOf(w.running("a")).Type, c.want)
	}
}

func TestFullOrBusyHostIsWaitedFor(t *testing.T) {
	t.Parallel()
	w, sim := onStandIn(t, libvirtsim.Options{})
	m := w.placed("a", w.reserving)
	sim.SetFault(cloudsim.OverQuota)
	w.fails("a full disk", errorOf(w.create(m)), noCapacity, "No space left")
	sim.SetFault(cloudsim.NoCapacity)
	w.fails("no memory", errorOf(w.create(m)), noCapacity, "Cannot allocate memory")
	// A daemon that hangs up before the handshake has not refused the credentials.
	sim.SetFault(cloudsim.Throttled)
	for range 4 {
		w.fails("too many clients", errorOf(w.create(m)), transient)
	}
	sim.SetFault(cloudsim.None)
	w.reconnect()
	w.isWhole(w.provision(m))
}
