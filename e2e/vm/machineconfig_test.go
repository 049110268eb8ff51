//go:build vm

package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/crypto/ssh"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/lab"
)

// The guest has no user core, and its sshd_config is Debian's. This one includes no other file.
const firstConfig = `
  kernelArguments: [first=boot]
  config:
    ignition: {version: 3.2.0}
    passwd:
      users: [{name: core, sshAuthorizedKeys: [%q]}]
    storage:
      files:
      - {path: /etc/ssh/sshd_config, mode: 0644, contents: {source: "data:,UsePAM%%20yes%%0A"}}
      - {path: /etc/only-ours, mode: 0644, contents: {source: "data:,ours"}}
`

const secondConfig = `
  kernelArguments: [first=boot, 'second="$two words"']
  config:
    ignition: {version: 3.2.0}
    passwd:
      users: [{name: core, sshAuthorizedKeys: [%q]}]
    storage:
      files:
      - {path: /etc/greeting, mode: 0644, contents: {source: "data:,hello"}}
    systemd:
      units:
      - name: greet.service
        enabled: true
        contents: |
          [Service]
          Type=oneshot
          ExecStart=cp /etc/greeting /run/greeting
          [Install]
          WantedBy=multi-user.target
`

const interruptedConfig = `
  kernelArguments: [power=cut]
  config:
    ignition: {version: 3.2.0}
    storage:
      files:
      - {path: /etc/interrupted, mode: 0644, contents: {source: "data:,whole"}}
`

const failingUnit = `
  config:
    ignition: {version: 3.2.0}
    systemd:
      units:
      - name: doomed.service
        enabled: true
        contents: |
          [Service]
          ExecStart=false
          [Install]
          WantedBy=multi-user.target
`

const deadKubelet = `
  config:
    ignition: {version: 3.2.0}
    systemd:
      units:
      - name: kubelet.service
        dropins:
        - name: typo.conf
          contents: |
            [Service]
            ExecStartPre=/usr/bin/no-such-program
`

// edge is a pool of real guests.
type edge struct {
	*world

	first machinev1.Machine
	key   ssh.Signer
}

// TestPoolOfGuests takes one pool through its life, so each step builds on the last.
func TestPoolOfGuests(t *testing.T) {
	e := &edge{world: newWorld(t)}
	for _, step := range []struct {
		name string
		run  func(*edge)
	}{
		{"a first boot joins up to date", firstBoot},
		{"an update reboots", update},
		{"an update survives a power cut", powerCut},
		{"a second guest joins", secondGuest},
		{"a failed unit is rolled back", func(e *edge) { e.rollsBack(failingUnit, "doomed.service", "doomed.service") }},
		{"a dead kubelet is rolled back", func(e *edge) { e.rollsBack(deadKubelet, "", "kubelet.service") }},
	} {
		passed := t.Run(step.name, func(sub *testing.T) {
			e.T = sub
			defer func() { e.T = t }()
			step.run(e)
		})
		if !passed {
			return
		}
	}
	e.scaleToZero("edge")
}

func firstBoot(e *edge) {
	e.key = e.newKey()
	e.configure("50-edge", "", fmt.Sprintf(firstConfig, public(e.key)))
	e.apply(e.example("pool-kubeadm.yaml", append(e.joinAddress(), "worker", "edge")...))
	e.applySet("edge", "worker-user-data", "edge-user-data-managed", "role.kubernetes.io/worker", "role.kubernetes.io/edge")
	e.first = e.running("edge", 1)[0]
	boot := e.node(e.first.Name).Status.NodeInfo.BootID
	e.updated(1)

	node := e.node(e.first.Name)
	e.check(node.Status.NodeInfo.BootID == boot, "it rebooted after it had joined")
	e.check(node.Annotations[v1alpha1.CurrentConfigAnnotation] == node.Annotations[v1alpha1.FirstConfigAnnotation], "it was updated after it had joined: %v", node.Annotations)
	e.hasArguments("first=boot")
	e.check(e.shell(e.first, "cat /etc/ssh/sshd_config") == "UsePAM yes", "sshd_config is not the config's")
	e.output(login(e.first, "core", e.key, "true"))

	token := e.shell(e.first, `grep -Eo '[a-z0-9]{6}\.[a-z0-9]{16}' /etc/systemd/system/join.service`)
	stored := e.kubectl("get", "machineconfigs,nodes,machines", "--output", "yaml") + lab.Logs(1<<30)
	e.check(!strings.Contains(stored, token), "the join token is in an object or a log")
}

func update(e *edge) {
	dropped, added, own := e.key, e.newKey(), e.newKey()
	e.output(login(e.first, "core", dropped, "echo "+public(own)+" >>.ssh/authorized_keys"))
	boot := e.node(e.first.Name).Status.NodeInfo.BootID
	e.retarget(func() { e.configure("50-edge", "", fmt.Sprintf(secondConfig, public(added))) })
	e.updated(1)

	e.check(e.node(e.first.Name).Status.NodeInfo.BootID != boot, "it did not reboot")
	e.check(e.shell(e.first, "cat /run/greeting") == "hello", "the unit did not copy the file")
	e.hasArguments("first=boot", `"second=$two words"`)
	e.shell(e.first, "cmp /etc/ssh/sshd_config /usr/share/openssh/sshd_config && test ! -e /etc/only-ours")
	e.output(login(e.first, "core", added, "true"))
	e.output(login(e.first, "core", own, "true"))
	_, err := login(e.first, "core", dropped, "true")
	e.check(strings.Contains(fmt.Sprint(err), "unable to authenticate"), "a login with the dropped key gave %v", err)
}

func powerCut(e *edge) {
	e.retarget(func() { e.configure("60-interrupted", "", interruptedConfig) })
	// By then the file is written, and the boot loader's menu is not.
	e.shell(e.first, "until test -e /boot/grub/grub.cfg.draft.new; do sleep 0.2; done; grep -q Writing /etc/machine-config-daemon/journal.json")
	e.virsh("destroy", e.first.Name)
	e.virsh("start", e.first.Name)
	e.reached("the power was cut")
	e.updated(1)

	e.check(e.shell(e.first, "cat /etc/interrupted") == "whole", "the file is not whole")
	e.hasArguments("first=boot", `"second=$two words"`, "power=cut")
	e.check(e.running("edge", 1)[0].UID == e.first.UID, "the Machine was replaced")
}

func secondGuest(e *edge) {
	e.kubectl("scale", "machineset/edge", "--replicas", "2")
	e.running("edge", 2)
	e.updated(2)
}

// rollsBack expects a config to fail on one Node, which ends up working, and to reach no other.
func (e *edge) rollsBack(config, restart, culprit string) {
	machines := e.running("edge", 2)
	other := machines[slices.IndexFunc(machines, func(m machinev1.Machine) bool { return m.UID != e.first.UID })]
	before, files := e.node(other.Name), "ls -R /etc/systemd/system"
	good, listing := before.Annotations[v1alpha1.CurrentConfigAnnotation], e.shell(e.first, files)

	e.retarget(func() { e.configure("70-bad", restart, config) })
	e.eventually(func() error {
		node := e.node(e.first.Name) // The oldest goes first.
		e.check(node.Annotations[v1alpha1.CurrentConfigAnnotation] == good, "the bad config is Done")
		e.check(e.node(other.Name).Annotations[v1alpha1.DesiredConfigAnnotation] == good, "the rollout went on")
		why := e.kubectl("get", "machineconfigpool/edge", "--output", `jsonpath={.status.conditions[?(@.type=="NodeDegraded")].message}`)
		return expect(strings.Contains(why, culprit) && ready(node), "the pool says %q, and the Node has %v", why, node.Annotations)
	})
	e.reached("Degraded: " + e.node(e.first.Name).Annotations[v1alpha1.ConfigReasonAnnotation])
	e.shell(e.first, "systemctl is-active kubelet && test ! -e /etc/systemd/system/doomed.service -a ! -e /etc/systemd/system/kubelet.service.d/typo.conf")

	e.retarget(func() { e.kubectl("delete", "machineconfig/70-bad") })
	e.updated(2)
	now := e.shell(e.first, files)
	e.check(now == listing, "the units were\n%s\nand are\n%s", listing, now)
	e.check(e.node(other.Name).Status.NodeInfo.BootID == before.Status.NodeInfo.BootID, "the other guest rebooted")
}

func (e *edge) newKey() ssh.Signer {
	_, key, err := lab.NewSSHKey(e.Context(), e.TempDir()+"/key")
	e.must(err)
	return key
}

func public(key ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
}

// configure applies a MachineConfig for the pool. With a unit to restart, it takes no reboot.
func (e *edge) configure(name, restart, spec string) {
	e.Helper()
	if restart != "" {
		restart = v1alpha1.RestartUnitsAnnotation + ": " + restart
	}
	e.apply(fmt.Sprintf(`
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: %s, labels: {%s: edge}, annotations: {%s}}
spec:%s`, name, v1alpha1.RoleLabel, restart, spec))
}

func (e *edge) target() string {
	return e.kubectl("get", "machineconfigpool/edge", "--output", "jsonpath={.spec.configuration.name}")
}

// retarget makes a change, and waits until the pool has rendered it.
func (e *edge) retarget(change func()) {
	e.Helper()
	before := e.target()
	change()
	e.soon(func() error { return expect(e.target() != before, "the target is still %s", before) })
}

// updated waits until the pool's n Nodes have its target, and take Pods.
func (e *edge) updated(n int) {
	e.Helper()
	want := fmt.Sprint(e.target(), " ", n)
	e.eventually(func() error {
		got := e.kubectl("get", "machineconfigpool/edge", "--output", "jsonpath={.status.configuration.name} {.status.readyMachineCount}")
		return expect(got == want, "the pool has %q, not %q: %v", got, want, e.node(e.first.Name).Annotations)
	})
	e.reached("the pool is updated")
}

func (e *edge) hasArguments(last ...string) {
	e.Helper()
	line := e.shell(e.first, "cat /proc/cmdline")
	e.check(strings.HasSuffix(line, "apparmor=0 "+strings.Join(last, " ")), "the kernel's command line is %s", line)
}
