package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/millwright-dev/millwright/e2e/internal/metal3"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

const welcome = `
The sandbox is up. In another terminal:

  export KUBECONFIG='%[1]s'
  export PATH='%[4]s':"$PATH"   # for the plugin, kubectl millwright
  alias kubectl="'%[2]s'"

  kubectl get actuators
  kubectl apply -f '%[3]s/workers.yaml'     # three Machines on vSphere
  kubectl millwright wait machineset/worker
  kubectl apply -f '%[3]s/typo.yaml'        # a template that does not exist
  kubectl millwright why machine/typo
  kubectl scale machineset worker --replicas 10
  kubectl millwright status --watch   # until Ctrl-C
  kubectl delete machineset worker
  kubectl apply -f '%[3]s/metal.yaml'       # four Machines for three hosts, one of them faulty
  kubectl get baremetalhosts,machines
  kubectl apply -f '%[3]s/aws.yaml' -f '%[3]s/azure.yaml' -f '%[3]s/libvirt.yaml'
  kubectl apply -f '%[3]s/chrony.yaml'      # a faulty MachineConfig
  kubectl wait mcp/edge --for condition=RenderDegraded
  kubectl millwright why mcp/edge

To mend chrony.yaml, give its file "filesystem: root" and apply it again. The nodes' disks are in %[3]s/nodes.

The logs are in %[3]s. Ctrl-C stops everything and removes that folder.
`

func stayUp(ctx context.Context, s *sandbox.Sandbox) error {
	for _, h := range []metal3.Host{
		{Name: "rack1-a", InstallTime: 10 * time.Second},
		{Name: "rack1-b", InstallTime: 30 * time.Second},
		{Name: "rack1-c", InstallTime: 5 * time.Second, FailInstall: true},
	} {
		if _, err := s.AddHost(ctx, sandbox.Namespace, h); err != nil {
			return err
		}
	}
	aws, azure := s.EC2.NewAccount(), s.ARM.NewAccount()
	if err := errors.Join(s.UseAccount(ctx, sandbox.Namespace, aws), s.UseAccount(ctx, sandbox.Namespace, azure)); err != nil {
		return err
	}
	libvirt, err := s.NewLibvirtHost()
	if err != nil {
		return err
	}
	if err := s.UseAccount(ctx, sandbox.Namespace, libvirt); err != nil {
		return err
	}
	if _, err := s.AddPool(ctx, "edge", 3); err != nil {
		return err
	}
	typo := s.VCenter.ProviderSpec()
	typo.Template = "rhcos-4.99"
	for name, object := range map[string]client.Object{
		"workers.yaml": sandbox.MachineSet(sandbox.Namespace, "worker", 3, s.VCenter.ProviderSpec()),
		"typo.yaml":    sandbox.Machine(sandbox.Namespace, "typo", typo),
		"metal.yaml":   sandbox.MachineSet(sandbox.Namespace, "metal", 4, metal3.ProviderSpec()),
		"aws.yaml":     sandbox.MachineSet(sandbox.Namespace, "aws", 2, aws.Spec()),
		"azure.yaml":   sandbox.MachineSet(sandbox.Namespace, "azure", 2, azure.Spec()),
		"libvirt.yaml": sandbox.MachineSet(sandbox.Namespace, "libvirt", 2, libvirt.Spec()),
		"chrony.yaml":  sandbox.MachineConfig("50-chrony", "edge", sandbox.ChronyConfig("")),
	} {
		manifest, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(s.Dir, name), manifest, 0o600); err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	fmt.Printf(welcome, s.Kubeconfig, filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), s.Dir, filepath.Dir(self))
	<-ctx.Done()
	return nil
}
