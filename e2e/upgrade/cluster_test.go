//go:build upgrade

package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/armsim"
	"github.com/millwright-dev/millwright/e2e/internal/binaries"
	"github.com/millwright-dev/millwright/e2e/internal/ec2sim"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

const patience = time.Minute

// providers are those of the release.
var providers = []string{"vsphere", "aws", "azure", "baremetal"}

// cluster is a sandbox that starts on the release's binaries and CRDs.
type cluster struct {
	*testing.T
	*sandbox.Sandbox

	// installed is the folder that the sandbox runs, and today has the new binaries.
	installed, today string
	aws              *ec2sim.Account
	azure            *armsim.Account
	pools            pools
	// switchedOff has the names of the machines that were ever powered off.
	switchedOff sync.Map
}

func newCluster(t *testing.T, released string) *cluster {
	today := binaries.MustDir(t)
	c := &cluster{T: t, installed: t.TempDir(), today: today}
	install(t, c.installed, filepath.Join(today, "*")) // For the actuators that came later.
	install(t, c.installed, filepath.Join(released, "bin", "*"))
	installReleasedAgent(t, c.installed, released)
	crds, err := filepath.Glob(filepath.Join(released, "deploy/chart/crds/*.yaml"))
	must(t, err)
	c.Sandbox, err = sandbox.Start(t.Context(), sandbox.Options{
		Bin: c.installed, CRDFiles: crds, CloneTime: 300 * time.Millisecond,
		OnPower: func(h sandbox.Host, on bool) {
			if !on {
				c.switchedOff.Store(h.Name, true)
			}
		},
	})
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs(15))
		}
		must(t, c.Stop())
	})

	c.aws, c.azure = c.EC2.NewAccount(), c.ARM.NewAccount()
	c.must(errors.Join(c.UseAccount(t.Context(), sandbox.Namespace, c.aws), c.UseAccount(t.Context(), sandbox.Namespace, c.azure)))
	c.patch(&corev1.Secret{ObjectMeta: named(sandbox.UserDataSecret)}, `{"stringData":{"userData":%q}}`,
		`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/etc/token","contents":{"source":"data:,`+v1alpha1.JoinTokenPlaceholder+`"}}]}}`)
	c.Controller.AddArgs("--join-tokens")
	c.restart(c.Controller)
	c.awaitActuators(true)
	return c
}

func (c *cluster) upgradeControllers() {
	paths, err := filepath.Glob("../../deploy/chart/crds/*.yaml")
	c.must(err)
	for _, path := range paths {
		crd := &unstructured.Unstructured{}
		text, err := os.ReadFile(path)
		c.must(errors.Join(err, yaml.Unmarshal(text, crd)))
		c.must(c.Client.Apply(c.Context(), client.ApplyConfigurationFromUnstructured(crd), client.FieldOwner("upgrade"), client.ForceOwnership))
	}
	install(c.T, c.installed, filepath.Join(c.today, "millwright-controller"))
	install(c.T, c.installed, filepath.Join(c.today, "millwright-config"))
	c.restart(c.Controller, c.MachineConfig)
}

func (c *cluster) upgradeActuatorsAndAgents() {
	install(c.T, c.installed, filepath.Join(c.today, "millwright-actuator-*"))
	install(c.T, c.installed, filepath.Join(c.today, "millwright-agent"))
	c.restart(c.VSphere, c.AWS, c.Azure, c.BareMetal)
	for _, n := range c.pools.nodes() {
		n.KillAgent()
		c.must(n.StartAgent())
	}
	c.awaitActuators(false)
}

func (c *cluster) restart(processes ...*sandbox.Process) {
	c.Helper()
	for _, p := range processes {
		c.must(errors.Join(p.Stop(), p.Start()))
	}
}

// awaitActuators waits until the controller talks to the released actuators, or to others.
func (c *cluster) awaitActuators(released bool) {
	c.Helper()
	for _, provider := range providers {
		await(c, &v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: provider}}, func(a *v1alpha1.Actuator) error {
			return expect(meta.IsStatusConditionTrue(a.Status.Conditions, v1alpha1.ConditionReady) && (a.Status.Version == releasedVersion) == released,
				"its status is %+v", a.Status)
		})
	}
}

func (c *cluster) must(err error) {
	c.Helper()
	must(c.T, err)
}

func (c *cluster) eventually(holds func() error) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	c.must(sandbox.Until(ctx, holds))
}

func (c *cluster) create(objects ...client.Object) {
	c.Helper()
	for _, o := range objects {
		c.must(c.Client.Create(c.Context(), o))
	}
}

func (c *cluster) patch(o client.Object, format string, args ...any) {
	c.Helper()
	c.must(c.Client.Patch(c.Context(), o, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

// await reads an object again until it passes.
func await[T client.Object](c *cluster, o T, holds func(T) error) {
	c.Helper()
	c.eventually(func() error {
		err := c.Client.Get(c.Context(), client.ObjectKeyFromObject(o), o)
		if err == nil {
			err = holds(o)
		}
		return expect(err == nil, "%s: %w", o.GetName(), err)
	})
}

func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: name}
}
