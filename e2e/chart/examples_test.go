package chart

import (
	"os"
	"path/filepath"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
	"github.com/millwright-dev/millwright/e2e/internal/metal3"
)

func (c *cluster) example(name string, into client.Object) {
	c.Helper()
	text, err := os.ReadFile(filepath.Join(examples, name))
	c.must(err)
	c.must(yaml.UnmarshalStrict(text, into))
	into.SetNamespace(c.ns)
}

// exampleManifests runs the one example that names nothing in a cloud. The others must be well formed.
func exampleManifests(c *cluster) {
	for name, spec := range map[string]any{
		"aws": &machinev1.AWSMachineProviderConfig{}, "azure": &machinev1.AzureMachineProviderSpec{}, "vsphere": &machinev1.VSphereMachineProviderSpec{},
		"libvirt": &libvirtsim.ProviderSpec{},
	} {
		set := &machinev1.MachineSet{}
		c.example("machineset-"+name+".yaml", set)
		c.must(yaml.UnmarshalStrict(set.Spec.Template.Spec.ProviderSpec.Value.Raw, spec))
		c.must(c.Client.Create(c.ctx, set, client.DryRunAll))
	}
	userData, set := &corev1.Secret{}, &machinev1.MachineSet{}
	c.example("user-data-kubeadm.yaml", userData)
	c.must(c.Client.Update(c.ctx, userData))
	c.example("machineset-baremetal.yaml", set)
	_, err := c.AddHost(c.ctx, c.ns, metal3.Host{Name: "example-host"})
	c.must(err)
	c.create(set)
	m := c.running(1)[0]
	c.must(c.Client.Delete(c.ctx, set))
	c.gone(&m)
}
