//go:build vm

package vm

import (
	"fmt"
	"testing"
)

// A frozen guest's Node goes Unknown after kube-controller-manager's 50 s.
const healthCheck = `
apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata:
  name: checked
  annotations: {%s}
spec:
  selector:
    matchLabels: {` + setLabel + `: checked}
  unhealthyConditions:
  - {type: Ready, status: Unknown, timeout: 10s}
`

func TestFrozenGuestIsRemediated(t *testing.T) {
	w := newWorld(t)
	w.applyKubeadmSet("checked")
	w.apply(fmt.Sprintf(healthCheck, ""))
	frozen := w.running("checked", 1)[0]
	w.reached("Running")

	w.virsh("suspend", frozen.Name)
	w.eventually(func() error { return expect(w.node(frozen.Name).Name == "", "the frozen guest's Node is still there") })
	w.reached("the frozen guest is gone")
	m := w.running("checked", 1)[0]
	domains := w.virsh("list", "--all", "--name")
	w.check(m.UID != frozen.UID && domains == m.Name, "%s replaced %s, and the domains are %s", m.Name, frozen.Name, domains)
	w.reached("its replacement is Running")

	w.apply(fmt.Sprintf(healthCheck, "machine.openshift.io/remediation-strategy: external-baremetal"))
	w.kubectl("label", "node", m.Name, "example.com/kept=yes")
	before := w.node(m.Name)
	w.shell(m, "touch /root/same-disk && sync")
	w.virsh("suspend", m.Name)
	w.eventually(func() error {
		node, now := w.node(m.Name), w.members("checked")
		w.check(len(now) == 1 && now[0].UID == m.UID && now[0].DeletionTimestamp == nil, "%s was replaced", m.Name)
		_, cycling := now[0].Annotations["host.metal3.io/external-remediation"]
		return expect(ready(node) && node.Status.NodeInfo.BootID != before.Status.NodeInfo.BootID && !cycling, "it has not come back: %+v", now[0].Status.Conditions)
	})
	w.check(w.node(m.Name).Labels["example.com/kept"] == "yes", "the Node lost its label")
	w.shell(m, "test -e /root/same-disk")
	w.reached("frozen again, and power-cycled")

	w.kubectl("delete", "machinehealthcheck/checked")
	w.scaleToZero("checked")
}
