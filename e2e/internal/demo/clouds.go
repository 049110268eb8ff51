package demo

import (
	"context"
	"errors"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/e2e/internal/metal3"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

func (st *stage) lowBid(ctx context.Context) (string, error) {
	spec := st.aws.ProviderSpec()
	spec.SpotMarketOptions = &machinev1.SpotMarketOptions{MaxPrice: new("0.01")}
	return st.failsSaying(ctx, "low-bid", spec, "SpotMaxPriceTooLow")
}

func (st *stage) missingImage(ctx context.Context) (string, error) {
	spec := st.azure.ProviderSpec()
	spec.Image.ResourceID += "-gone"
	return st.failsSaying(ctx, "no-image", spec, "NotFound")
}

func (st *stage) everyProvider(ctx context.Context) (string, error) {
	libvirt, err := st.NewLibvirtHost()
	if err != nil {
		return "", err
	}
	_, err = st.AddHost(ctx, sandbox.Namespace, metal3.Host{Name: "rack1-host2", InstallTime: startupTimeout})
	err = errors.Join(err, st.UseAccount(ctx, sandbox.Namespace, libvirt))
	specs := map[string]any{"vsphere": st.VCenter.ProviderSpec(), "aws": st.aws.Spec(), "azure": st.azure.Spec(), "metal": metal3.ProviderSpec(), "libvirt": libvirt.Spec()}
	for name, spec := range specs {
		err = errors.Join(err, st.Client.Create(ctx, sandbox.Machine(sandbox.Namespace, "on-"+name, spec)))
	}
	if err != nil {
		return "", err
	}
	if err := st.follow(ctx, inPhase("on-", machinev1.PhaseRunning, len(specs))); err != nil {
		return "", err
	}
	return "one Machine runs on each", st.view.ask(ctx, "status")
}
