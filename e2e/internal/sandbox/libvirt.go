package sandbox

import (
	"context"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
)

func (s *Sandbox) startLibvirt(ctx context.Context) (err error) {
	s.Libvirt, err = s.startActuator(ctx, "libvirt", v1alpha1.ActuatorSpec{ProviderSpecKinds: []string{libvirtsim.Kind}, SetNodeProviderID: true},
		[]string{"TMPDIR=" + s.Dir})
	return err
}

// NewLibvirtHost starts a simulated libvirtd whose domains join the cluster when they boot.
func (s *Sandbox) NewLibvirtHost() (*libvirtsim.Host, error) {
	host, err := libvirtsim.Start(libvirtsim.Options{Latency: s.options.Latency, BuildTime: s.options.CloneTime / 10, OnPower: s.onPower})
	if err != nil {
		return nil, err
	}
	s.onClose(host.Close)
	return host, nil
}
