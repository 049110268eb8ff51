package e2e

import (
	"errors"
	"fmt"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
)

func TestLibvirtMissingBaseVolumeFailsAndIsNamed(t *testing.T) {
	w := shared(t)
	host := w.libvirt()
	m := w.machine("a", edited(host.ProviderSpec(), func(s *libvirtsim.ProviderSpec) { s.Volume.BaseVolumeID = "debian-99" }))
	await(w, m, failedWith(machinev1.InvalidConfigurationMachineError, "debian-99"))
	w.remove(m)
	w.must(errors.Join(made(host, 0), empty(host)))
}

// libvirt has no event for a lease.
func TestLibvirtAddressShowsOnceTheGuestHasALease(t *testing.T) {
	w := shared(t)
	host := w.libvirt()
	release := host.HoldLeases()
	m := w.machine("a", host.Spec())
	await(w, m, inPhase(running))
	addressed := func(m *machinev1.Machine) error {
		return contains(fmt.Sprint(m.Status.Addresses), host.Instances()[0].IP)
	}
	w.must(expect(addressed(m) != nil, "it has an address before its lease"))
	release()
	w.within(healsWithin, holding(w, m, addressed))
}
