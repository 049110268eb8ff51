package sandbox

import (
	"context"
	"fmt"
	"time"

	metal3v1 "github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/metal3"
)

func (s *Sandbox) startBareMetal(ctx context.Context) (err error) {
	s.BareMetal, err = s.startActuator(ctx, "baremetal",
		v1alpha1.ActuatorSpec{ProviderSpecKinds: []string{metal3.Kind}, Default: true, SetNodeProviderID: true}, nil, "--kubeconfig", s.Kubeconfig)
	return err
}

// HostOperator is the stand-in that installs the hosts.
func (s *Sandbox) HostOperator() *metal3.Operator { return s.operator }

// AddHost creates a BareMetalHost, and returns it once it has been available,
// or is externally provisioned. A waiting Machine may have claimed it by then.
func (s *Sandbox) AddHost(ctx context.Context, namespace string, h metal3.Host) (*metal3v1.BareMetalHost, error) {
	s.operator.Rack(h)
	host := h.Object(namespace)
	if err := s.Client.Create(ctx, host); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return host, Until(ctx, func() error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(host), host); err != nil {
			return err
		}
		state := host.Status.Provisioning.State
		if state != metal3v1.StateAvailable && state != metal3v1.StateExternallyProvisioned && host.Spec.ConsumerRef == nil {
			return fmt.Errorf("host %s is %q", h.Name, state)
		}
		return nil
	})
}
