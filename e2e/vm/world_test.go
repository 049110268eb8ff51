//go:build vm

package vm

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/e2e/internal/lab"
)

// patience covers two emulated boots on a busy machine.
const patience = 10 * time.Minute

const setLabel = "machine.openshift.io/cluster-api-machineset"

// world is the lab as one test uses it.
type world struct {
	*testing.T

	lap time.Time
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, lap: time.Now()}
	if domains := w.virsh("list", "--all", "--name"); domains != "" {
		t.Fatalf("an earlier test left %s", domains)
	}
	return w
}

// reached logs how long a step took.
func (w *world) reached(what string) {
	w.Helper()
	w.Logf("%4.0f s: %s", time.Since(w.lap).Seconds(), what)
	w.lap = time.Now()
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		state, _ := lab.Run(w.Context(), "", "kubectl", "get", "--all-namespaces", "--output", "wide", "machines,nodes,pods,csr,machineconfigpools,events")
		w.Fatalf("%v\n%s", err, state)
	}
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (w *world) check(ok bool, format string, args ...any) {
	w.Helper()
	w.must(expect(ok, format, args...))
}

func (w *world) eventually(holds func() error) {
	w.Helper()
	w.must(lab.Await(w.Context(), patience, holds))
}

// soon is eventually for what needs no guest.
func (w *world) soon(holds func() error) {
	w.Helper()
	w.must(lab.Await(w.Context(), time.Minute, holds))
}

func (w *world) output(out string, err error) string {
	w.Helper()
	w.must(err)
	return strings.TrimSpace(out)
}

func (w *world) kubectl(args ...string) string {
	w.Helper()
	return w.output(lab.Run(w.Context(), "", append([]string{"kubectl"}, args...)...))
}

func (w *world) apply(manifest string) {
	w.Helper()
	w.output(lab.Run(w.Context(), manifest, "kubectl", "apply", "--filename", "-"))
}

func (w *world) virsh(args ...string) string {
	w.Helper()
	return w.output(lab.Virsh(w.Context(), args...))
}

// example is a manifest of the docs, with the lab's names put in for the old ones.
func (w *world) example(name string, oldNew ...string) string {
	w.Helper()
	data, err := os.ReadFile(repository + "/deploy/examples/" + name)
	w.must(err)
	for i := 0; i < len(oldNew); i += 2 {
		w.check(strings.Contains(string(data), oldNew[i]), "%s does not hold %q", name, oldNew[i])
	}
	return strings.NewReplacer(oldNew...).Replace(string(data))
}

// joinAddress replaces the API server's address and its CA's hash in an example.
func (w *world) joinAddress() []string {
	ca, err := cert.CertsFromFile(caFile)
	w.must(err)
	return []string{"api.example.com:6443", apiAddress, "HASH", fmt.Sprintf("%x", sha256.Sum256(ca[0].RawSubjectPublicKeyInfo))}
}

// applySet applies the example MachineSet under another name.
func (w *world) applySet(name string, oldNew ...string) {
	w.Helper()
	w.apply(w.example("machineset-libvirt.yaml", append(oldNew, "libvirt-workers", name, "millwright@host.example.com", "root@"+lab.SSHAddress)...))
}

// applyKubeadmSet applies a set that joins by cloud-init, as the docs have it.
func (w *world) applyKubeadmSet(name string, oldNew ...string) {
	w.Helper()
	w.apply(w.example("user-data-kubeadm.yaml", w.joinAddress()...))
	w.applySet(name, oldNew...)
}

func (w *world) members(set string) []machinev1.Machine {
	w.Helper()
	var list machinev1.MachineList
	w.must(api.List(w.Context(), &list, client.InNamespace(home), client.MatchingLabels{setLabel: set}))
	return list.Items
}

// running waits until a set has just n Machines, all Running with a Ready Node.
func (w *world) running(set string, n int) (machines []machinev1.Machine) {
	w.Helper()
	w.eventually(func() error {
		machines = w.members(set)
		for _, m := range machines {
			phase := ptr.Deref(m.Status.Phase, "")
			w.check(phase != machinev1.PhaseFailed, "%s failed: %s", m.Name, ptr.Deref(m.Status.ErrorMessage, ""))
			if phase != machinev1.PhaseRunning || m.Status.NodeRef == nil || !ready(w.node(m.Status.NodeRef.Name)) {
				return fmt.Errorf("%s is %s, or its Node is not Ready: %+v", m.Name, phase, m.Status.Conditions)
			}
		}
		return expect(len(machines) == n, "%s has %d Machines, not %d", set, len(machines), n)
	})
	return machines
}

// node is empty if there is none of that name.
func (w *world) node(name string) *corev1.Node {
	w.Helper()
	node := &corev1.Node{}
	w.must(client.IgnoreNotFound(api.Get(w.Context(), client.ObjectKey{Name: name}, node)))
	return node
}

func ready(node *corev1.Node) bool {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.Status == corev1.ConditionTrue
		}
	}
	return false
}

// scaleToZero also checks that the set leaves nothing behind.
func (w *world) scaleToZero(set string) {
	w.Helper()
	w.kubectl("scale", "machineset/"+set, "--replicas", "0")
	w.eventually(func() error { return expect(len(w.members(set)) == 0, "%s has %+v", set, w.members(set)) })
	w.virsh("pool-refresh", lab.Pool)
	volumes := strings.Fields(w.virsh("vol-list", lab.Pool))
	w.check(len(volumes) == 2 && volumes[0] == baseVolume, "the volumes are %v", volumes)
	w.check(!strings.Contains(w.virsh("net-dumpxml", lab.Network), "<host "), "a DHCP reservation is left")
	left := w.virsh("list", "--all", "--name") + w.kubectl("get", "nodes", "--output", "name")
	w.check(left == "", "%s is left", left)
	w.soon(func() error {
		tokens := w.kubectl(append([]string{"get", "--output", "name"}, bootstrapTokens...)...)
		return expect(tokens == "", "%s is left", tokens)
	})
	// A refused event or Lease would otherwise go unnoticed.
	for line := range strings.Lines(lab.Logs(1 << 30)) {
		w.check(!strings.Contains(line, "is forbidden") || !strings.Contains(line, ":millwright-"), "a right is missing: %s", line)
	}
	w.reached("scaled to zero, with nothing left")
}
