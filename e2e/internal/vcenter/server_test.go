package vcenter_test

import (
	"testing"

	"github.com/millwright-dev/millwright/e2e/internal/vcenter"
)

// Tests that a volume survives mean nothing unless destroying a VM would erase it.
func TestDestroyErasesAttachedVolumes(t *testing.T) {
	events := make(chan vcenter.VM, 2)
	server, err := vcenter.Start(vcenter.Options{Dir: t.TempDir(), OnPower: func(vm vcenter.VM) { events <- vm }})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if _, err := server.AddVM("worker", ""); err != nil {
		t.Fatal(err)
	}
	var files []string
	for _, attach := range []func(string) (string, error){server.AttachVolume, server.AttachMigratedVolume} {
		file, err := attach("worker")
		if err != nil || !server.FileExists(file) {
			t.Fatalf("volume %q does not exist: %v", file, err)
		}
		files = append(files, file)
	}
	if err := server.DestroyVM("worker"); err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if server.FileExists(file) {
			t.Errorf("%s survived", file)
		}
	}
	if on, off := <-events, <-events; !on.PoweredOn || on.IP == "" || off.PoweredOn {
		t.Errorf("power events: %+v, then %+v", on, off)
	}
	if vms := server.VMs(); len(vms) != 0 {
		t.Errorf("VMs left: %+v", vms)
	}
}
