package sandbox

import (
	"context"
	"os"
	"path/filepath"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/vcenter"
)

// VSphereSecret holds the simulated vCenter's credentials.
const VSphereSecret = "vsphere-cloud-credentials"

func (s *Sandbox) startVSphere(ctx context.Context) (err error) {
	if s.VCenter, err = s.NewVCenter(); err != nil {
		return err
	}
	endpoint := s.Socket("vsphere")
	s.VSphere = s.NewProcess("millwright-actuator-vsphere", "--listen", endpoint, "--vcenter-ca-file", s.VCenter.CAFile())
	if err := s.VSphere.Start(); err != nil {
		return err
	}
	return s.Register(ctx, "vsphere", v1alpha1.ActuatorSpec{Endpoint: endpoint, ProviderSpecKinds: []string{"VSphereMachineProviderSpec"}})
}

// NewVCenter starts a simulated vCenter whose VMs join the cluster when they boot.
func (s *Sandbox) NewVCenter() (*vcenter.Server, error) {
	dir, err := os.MkdirTemp(s.Dir, "vcenter-")
	if err != nil {
		return nil, err
	}
	server, err := vcenter.Start(vcenter.Options{Dir: dir, CloneTime: s.options.CloneTime, OnPower: func(vm vcenter.VM) {
		s.kubelet.power(Host{Name: vm.Name, ProviderID: vm.ProviderID, IP: vm.IP}, vm.PoweredOn)
	}})
	if err != nil {
		return nil, err
	}
	s.onStop(func() error {
		server.Close()
		return nil
	})
	return server, nil
}

// Socket returns an endpoint in the Sandbox's folder.
func (s *Sandbox) Socket(name string) string { return "unix://" + filepath.Join(s.Dir, name+".sock") }
