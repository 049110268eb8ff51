//go:build vm

package vm

import (
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/e2e/internal/lab"
)

const greeter = `
apiVersion: v1
kind: Pod
metadata: {name: greeter, namespace: default}
spec:
  containers:
  - name: greeter
    image: ` + busyboxImage + `
    command: [/busybox, sh, -c, 'echo hello from $NODE; ` + idle + `']
    env:
    - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: greeter, namespace: default}
spec: {minAvailable: 1, selector: {}}
`

func TestMachineSetBecomesANode(t *testing.T) {
	w := newWorld(t)
	w.applyKubeadmSet("workers")
	m := w.running("workers", 1)[0]
	node := w.node(m.Status.NodeRef.Name)
	w.check(node.Name == m.Name, "the guest of %s calls itself %s", m.Name, node.Name)
	w.check(node.Spec.ProviderID == "libvirt:///"+node.Status.NodeInfo.SystemUUID, "%s is linked to the guest %s", node.Spec.ProviderID, node.Status.NodeInfo.SystemUUID)
	w.reached("Running, with a Ready Node")

	w.apply(greeter)
	w.eventually(func() error {
		log, err := lab.Run(w.Context(), "", "kubectl", "logs", "greeter", "--namespace", "default")
		return expect(log == "hello from "+m.Name+"\n", "the log is %q (%v)", log, err)
	})
	w.reached("kubectl logs works")

	// The budget holds the drain, which shows that the guest lives until its Pods have gone.
	w.kubectl("scale", "machineset/workers", "--replicas", "0")
	w.soon(func() error {
		why, _ := lab.Run(w.Context(), "", "kubectl-millwright", "why", "machine/"+m.Name)
		return expect(strings.Contains(why, "default/greeter"), "why says: %s", why)
	})
	w.check(w.node(m.Name).Spec.Unschedulable && w.virsh("domstate", m.Name) == "running", "the Node is not cordoned, or its guest has stopped")
	w.kubectl("delete", "poddisruptionbudget/greeter", "--namespace", "default")
	w.scaleToZero("workers")
	pods := w.kubectl("get", "pods", "--namespace", "default", "--output", "name")
	w.check(pods == "", "%s was not evicted", pods)
}

func TestMissingBaseVolumeFailsByName(t *testing.T) {
	w := newWorld(t)
	w.applyKubeadmSet("typo", baseVolume, "wroker.qcow2")
	w.soon(func() error {
		for _, m := range w.members("typo") {
			if ptr.Deref(m.Status.Phase, "") == machinev1.PhaseFailed {
				message := ptr.Deref(m.Status.ErrorMessage, "")
				w.check(strings.Contains(message, "volume.baseVolumeID") && strings.Contains(message, "wroker.qcow2"), "the message is %q", message)
				return nil
			}
		}
		return expect(false, "no Machine has failed: %+v", w.members("typo"))
	})
	w.reached("Failed")
	w.scaleToZero("typo")
}
