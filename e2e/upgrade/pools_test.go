//go:build upgrade

package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

const (
	settledPool, updatingPool = "settled", "updating"

	shippedFile, shippedText = "etc/chrony.conf", "as shipped\n"
	kernelArgument, sshKey   = "nosmt", "ssh-ed25519 AAAA released"
	richConfig               = `{"ignition":{"version":"3.2.0"},
		"passwd":{"users":[{"name":"core","sshAuthorizedKeys":["` + sshKey + `"]}]},
		"storage":{"files":[{"path":"/` + shippedFile + `","mode":420,"contents":{"source":"data:,ours"}}]},
		"systemd":{"units":[{"name":"hello.service","enabled":true,"contents":"[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"}]}}`
)

// pools has a Node that took a config before the upgrade, and two that take it one after
// the other, each with an upgrade between its shutdown and its boot.
type pools struct {
	settled  *sandbox.Node
	updating []*sandbox.Node
	// boot lets a Node that is yet to reboot come up again.
	boot map[*sandbox.Node]func()
}

func (p *pools) nodes() []*sandbox.Node { return append([]*sandbox.Node{p.settled}, p.updating...) }

func (c *cluster) addPools() {
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	settled, err := c.AddPool(ctx, settledPool, 1)
	c.must(err)
	updating, err := c.AddPool(ctx, updatingPool, 2)
	c.must(err)
	c.pools = pools{settled[0], updating, map[*sandbox.Node]func(){}}
	for _, n := range updating {
		c.pools.boot[n] = n.HoldReboot()
	}
	for _, n := range c.pools.nodes() {
		c.must(os.WriteFile(filepath.Join(n.Root, shippedFile), []byte(shippedText), 0o644))
	}
	for _, pool := range []string{settledPool, updatingPool} {
		mc := sandbox.MachineConfig("50-"+pool, pool, richConfig)
		mc.Spec.KernelArguments = []string{kernelArgument}
		c.create(mc)
	}
	c.awaitPool(settledPool, 2)
}

// awaitPool waits until all of a pool's Nodes have a config made of so many sources.
func (c *cluster) awaitPool(name string, sources int) {
	c.Helper()
	await(c, &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: name}}, func(p *mcfgv1.MachineConfigPool) error {
		s := p.Status
		return expect(len(s.Configuration.Source) == sources && s.Configuration.Name == p.Spec.Configuration.Name &&
			s.ReadyMachineCount == s.MachineCount && s.DegradedMachineCount == 0, "its status is %+v", s)
	})
}

// awaitMidUpdate returns once an agent has written its changes, and its Node has shut down.
func (c *cluster) awaitMidUpdate() (finish func()) {
	var down *sandbox.Node
	object := &corev1.Node{}
	c.eventually(func() error {
		for n := range c.pools.boot {
			c.must(c.Client.Get(c.Context(), client.ObjectKey{Name: n.Name}, object))
			if object.Status.Conditions[0].Status != corev1.ConditionTrue {
				down = n
				return nil
			}
		}
		return errors.New("no Node has shut down for its update")
	})
	target := object.Annotations[v1alpha1.DesiredConfigAnnotation]
	return func() {
		c.Helper()
		c.pools.boot[down]()
		delete(c.pools.boot, down)
		await(c, object, func(n *corev1.Node) error {
			return expect(n.Annotations[v1alpha1.CurrentConfigAnnotation] == target && n.Annotations[v1alpha1.ConfigStateAnnotation] == v1alpha1.StateDone &&
				!n.Spec.Unschedulable, "it is not back in service on %s: %v", target, n.Annotations)
		})
	}
}

func (c *cluster) finishPools() {
	c.awaitPool(updatingPool, 2)
	// A change that needs no reboot shows that today's agent has taken over on every Node.
	for _, pool := range []string{settledPool, updatingPool} {
		mc := sandbox.MachineConfig("60-"+pool, pool, sandbox.OneFile("/etc/after", "the upgrade", 0o644))
		mc.Annotations = map[string]string{v1alpha1.RestartUnitsAnnotation: "none"}
		c.create(mc)
	}
	c.awaitPool(settledPool, 3)
	c.awaitPool(updatingPool, 3)
	for _, n := range c.pools.nodes() {
		c.must(errors.Join(expect(n.Reboots() == 1, "%s rebooted %d times for one change", n.Name, n.Reboots()),
			expect(c.read(n, shippedFile) == "ours" && slices.Contains(strings.Fields(c.read(n, "proc/cmdline")), kernelArgument), "%s has lost its config", n.Name)))
	}

	// What the released agent changed, today's must be able to take back.
	n := c.pools.settled
	c.must(c.Client.Delete(c.Context(), sandbox.MachineConfig("50-"+settledPool, settledPool, "")))
	c.awaitPool(settledPool, 2)
	got := fmt.Sprintf("%q, %q", c.read(n, shippedFile), c.read(n, "proc/cmdline"))
	c.must(expect(got == fmt.Sprintf("%q, %q", shippedText, "ro\n"), "without its config, the file and the kernel arguments of %s are %s", n.Name, got))
	c.must(filepath.WalkDir(filepath.Join(n.Root, "home"), func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		return errors.Join(err, expect(!strings.Contains(string(text), sshKey), "%s still has the key", path))
	}))
}

func (c *cluster) read(n *sandbox.Node, path string) string {
	c.Helper()
	text, err := os.ReadFile(filepath.Join(n.Root, path))
	c.must(err)
	return string(text)
}
