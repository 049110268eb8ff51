// Package chart installs the Helm chart on a real API server, and runs its containers as processes.
package chart

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/e2e/internal/binaries"
	"github.com/millwright-dev/millwright/e2e/internal/cloudsim"
	"github.com/millwright-dev/millwright/e2e/internal/dnssim"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

const (
	chart    = "../../deploy/chart"
	examples = "../../deploy/examples"
	// home is the release's namespace.
	home     = "millwright"
	patience = 60 * time.Second
)

// helm takes its values on standard input. With no kubeconfig it reaches no cluster.
func helm(t *testing.T, kubeconfig, values string, args ...string) (string, error) {
	t.Helper()
	if os.Getenv("HELM") == "" {
		t.Fatal("HELM must be the path of helm 4; make test sets it")
	}
	cmd := exec.CommandContext(t.Context(), os.Getenv("HELM"), append(args, "--namespace", home)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + cmp.Or(kubeconfig, os.DevNull)}
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(values), &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("helm %v: %w: %s", args, err, &complaints)
	}
	return string(out), err
}

// cluster is a sandbox in which only what the chart installs will run.
type cluster struct {
	*testing.T
	*sandbox.Sandbox

	ctx                 context.Context
	dns                 *dnssim.Server
	aws, azure, libvirt cloudsim.Account
	// ns is the Machines' namespace.
	ns string
	// pods are those that run, by the name of their Deployment.
	pods    map[string][]*pod
	started int
}

func newCluster(t *testing.T) *cluster {
	// An interrupted test must reach its clean-up, or the API server outlives it.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	c := &cluster{T: t, ctx: ctx, ns: sandbox.Namespace, pods: map[string][]*pod{}}
	var err error
	c.Sandbox, err = sandbox.Start(ctx, sandbox.Options{Bin: binaries.MustDir(t), Bare: true, CloneTime: 300 * time.Millisecond})
	c.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs(3))
		}
		c.must(c.Stop())
	})
	c.dns, err = dnssim.Start()
	c.must(err)
	t.Cleanup(c.dns.Close)

	c.must(c.AddNamespace(ctx, home))
	c.patch(&corev1.Namespace{ObjectMeta: named("", home)}, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
	c.aws, c.azure = c.EC2.NewAccount(), c.ARM.NewAccount()
	c.libvirt, err = c.NewLibvirtHost()
	c.must(err)
	for _, ns := range []string{home, sandbox.Namespace} {
		c.must(c.UseAccount(ctx, ns, c.libvirt))
		c.must(c.UseAccount(ctx, ns, c.aws))
		c.must(c.UseAccount(ctx, ns, c.azure))
	}
	for _, ns := range []string{home, metav1.NamespaceSystem} {
		c.create(&corev1.ConfigMap{ObjectMeta: named(ns, "kube-root-ca.crt"), Data: map[string]string{"ca.crt": string(c.Config.CAData)}})
	}
	ca, err := os.ReadFile(c.VCenter.CAFile())
	c.must(err)
	c.create(&corev1.ConfigMap{ObjectMeta: named(home, "vcenter-ca"), Data: map[string]string{"ca.pem": string(ca)}})
	return c
}

// install installs or upgrades the release, with values that lead to the simulators, and runs it.
func (c *cluster) install(values string) {
	c.Helper()
	env := func(pairs []string) (list []string) {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			list = append(list, fmt.Sprintf("{name: %q, value: %q}", name, value))
		}
		return list
	}
	base := filepath.Join(c.Dir, "values.yaml")
	c.must(os.WriteFile(base, fmt.Appendf(nil, `
image: {registry: registry.example}
logLevel: debug
actuators:
  aws: {args: [--settle-time, 2s], env: [%s], identityTokenAudience: sts.amazonaws.com}
  azure: {args: [--settle-time, 2s, --poll-interval, 500ms, "%s"], env: [%s]}
  vsphere:
    args: [--vcenter-ca-file=/etc/vcenter/ca.pem]
    volumeMounts: [{name: vcenter-ca, mountPath: /etc/vcenter}]
    volumes: [{name: vcenter-ca, configMap: {name: vcenter-ca}}]
`, strings.Join(env(c.EC2.Env()), ","), strings.Join(c.ARM.Flags(), `","`), strings.Join(env(c.ARM.Env()), ",")), 0o600))
	// The conflicts are with our own edits to the Actuators' endpoints.
	_, err := helm(c.T, c.Kubeconfig, values, "upgrade", "--install", "--force-conflicts", "millwright", chart, "-f", base, "-f", "-")
	c.must(err)
	c.runDeployments()
	c.connectActuators()
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) eventually(holds func() error) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	c.must(sandbox.Until(ctx, holds))
}

func (c *cluster) create(obj client.Object) {
	c.Helper()
	c.must(c.Client.Create(c.ctx, obj))
}

func (c *cluster) refresh(obj client.Object) {
	c.Helper()
	c.must(c.Client.Get(c.ctx, client.ObjectKeyFromObject(obj), obj))
}

func (c *cluster) patch(obj client.Object, patch string) {
	c.Helper()
	c.must(c.Client.Patch(c.ctx, obj, merging(patch)))
}

func merging(patch string) client.Patch {
	return client.RawPatch("application/merge-patch+json", []byte(patch))
}

func (c *cluster) gone(obj client.Object) {
	c.Helper()
	c.eventually(func() error {
		err := c.Client.Get(c.ctx, client.ObjectKeyFromObject(obj), obj)
		return expect(apierrors.IsNotFound(err), "%s is not gone (%v): %+v", obj.GetName(), err, obj)
	})
}
