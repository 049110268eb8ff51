package libvirt

import (
	"testing"

	"libvirt.org/go/libvirtxml"
)

// A Failed Machine is replaced, and its disk goes with it.
func TestDomainThatExistsAndWillNotStartIsNotInvalid(t *testing.T) {
	w := newWorld(t)
	w.addDomain("a", func(d *libvirtxml.Domain) { d.CPU = &libvirtxml.DomainCPU{Mode: "host-passthrough"} })
	m := w.placed("a")
	w.fails("Create", errorOf(w.create(m)), transient, "host-passthrough")
	w.remove(m)
	w.isBare()
}

func TestIgnKeyOutlivesAnAdoptedDomainOfItsName(t *testing.T) {
	w := newWorld(t)
	d := w.addOpenShiftDomain("a", 1)
	key := d.Name + ".ignition"
	w.remove(w.running("a", func(s *spec) { s.IgnKey = w.path(key) }))
	w.equal("what the host holds", w.contents(), []string{baseVolume, key})
}
