package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/vcenter"
)

func TestMachineSetBecomesRunningMachinesAndLeavesNothing(t *testing.T) {
	onBothCRDs(t, func(w *world) {
		vc := w.vcenter()
		release := vc.HoldClones()
		set := sandbox.MachineSet(w.ns, w.name("worker"), 3, vc.ProviderSpec())
		set.Spec.Template.Spec.Labels = map[string]string{"node-role.kubernetes.io/worker": ""}
		create(w, set)

		for _, m := range w.all(3, inPhase(provisioning), isFalse(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonInProgress, "Cloning"), showing("Cloning")) {
			w.must(expect(m.Spec.ProviderID == nil && len(m.Status.Addresses) == 0, "%s has an identity before it is provisioned", m.Name))
		}
		release()

		machines := w.all(3, inPhase(running), isTrue(v1alpha1.ConditionInstanceProvisioned), isTrue(machinev1.InstanceExistsCondition))
		await(w, set, counts(3, 3, 3))
		w.must(holdsVMs(vc, 3))
		for _, m := range machines {
			vm := vc.VMs()[slices.IndexFunc(vc.VMs(), func(vm vcenter.VM) bool { return vm.Name == m.Name })]
			n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Status.NodeRef.Name}}
			w.must(refresh(w, n))
			_, labelled := n.Labels["node-role.kubernetes.io/worker"]
			w.must(errors.Join(
				equal("the provider ID", *m.Spec.ProviderID, vm.ProviderID),
				equal("the user data", vm.ExtraConfig["guestinfo.ignition.config.data"], base64.StdEncoding.EncodeToString([]byte(sandbox.UserData))),
				equal("the state", m.Annotations[v1alpha1.InstanceStateAnnotation], "poweredOn"),
				equal("the Node's UID", m.Status.NodeRef.UID, n.UID),
				equal("the Node's Machine", n.Annotations[v1alpha1.NodeMachineAnnotation], w.ns+"/"+m.Name),
				expect(labelled, "the Node lacks the Machine's label"),
			))
			await(w, &m, func(m *machinev1.Machine) error { return contains(fmt.Sprint(m.Status.Addresses), vm.IP) })
		}

		_, err := w.kubectl("", "scale", "machineset", set.Name, "--replicas", "0")
		w.must(err)
		w.all(0)
		w.must(holdsVMs(vc, 0))
		await(w, set, counts(0, 0, 0))
		for _, m := range machines {
			w.must(expect(!w.exists(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Name}}), "Node %s is left", m.Name))
		}
	})
}

func TestMissingTemplateFailsTheMachine(t *testing.T) {
	onBothCRDs(t, func(w *world) {
		spec := w.VCenter.ProviderSpec()
		spec.Template = "no-such-template"
		m := w.machine("typo", spec)
		await(w, m, failedWith(machinev1.InvalidConfigurationMachineError, spec.Template), showing(spec.Template))
		w.event(m, "FailedCreate", spec.Template)
		w.delete(m)
		w.gone(m)
	})
}

func TestDeletingASetRemovesItsMachines(t *testing.T) {
	onBothCRDs(t, func(w *world) {
		vc := w.vcenter()
		set := create(w, sandbox.MachineSet(w.ns, w.name("worker"), 2, vc.ProviderSpec()))
		w.all(2, inPhase(running))
		w.delete(set)
		w.all(0)
		w.must(holdsVMs(vc, 0))
	})
}

func TestKubectlShowsProgress(t *testing.T) {
	w := shared(t)
	vc := w.vcenter()
	defer vc.HoldClones()()
	await(w, w.machine("a", vc.ProviderSpec()), showing("Cloning"))
	out, err := w.kubectl("", "get", "machines")
	w.must(err)
	w.must(expect(regexp.MustCompile(`NAME +PHASE +TYPE +REGION +ZONE +AGE +PROGRESS\n.* Provisioning .* Cloning`).MatchString(out), "kubectl printed:\n%s", out))
}

// The manifest has what installers and people leave in theirs: nulls, empty
// strings, an old API group, a misspelt field, a status, and no replicas.
func TestManifestAsPeopleWriteIt(t *testing.T) {
	onBothCRDs(t, func(w *world) {
		vc := w.vcenter()
		spec := vc.ProviderSpec()
		spec.Template, spec.Network.Devices[0].NetworkName = "RHCOS 4.18 [gold]", "VM Network (prod)"
		w.must(vc.AddInventory(spec))
		_, err := w.kubectl(fmt.Sprintf(`apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  creationTimestamp: null
  annotations:
  name: %s
spec:
  selector:
    matchLabels: {pool: a}
  template:
    metadata:
      creationTimestamp: null
      labels: {pool: a}
    spec:
      metadata:
        creationTimestamp: null
      providerSpec:
        value:
          apiVersion: vsphereprovider.openshift.io/v1beta1
          kind: VSphereMachineProviderSpec
          metadata: {creationTimestamp: null}
          template: %q
          snapshot: ""
          diskGiB: 0
          memroyMiB: 8192
          network:
            devices:
            - networkName: %q
          workspace: {server: %q, datacenter: %q, folder: %q, datastore: %q, resourcePool: %q}
status:
  replicas: 0
`, w.name("set"), spec.Template, spec.Network.Devices[0].NetworkName,
			spec.Workspace.Server, spec.Workspace.Datacenter, spec.Workspace.Folder, spec.Workspace.Datastore, spec.Workspace.ResourcePool),
			"apply", "-f", "-")
		w.must(err)
		w.event(&w.all(1, inPhase(running))[0], "ProviderSpecWarning", "memroyMiB")
	})
}

func TestSettledMachinesCauseNoWrites(t *testing.T) {
	w := private(t)
	set := create(w, sandbox.MachineSet(w.ns, w.name("worker"), 3, w.VCenter.ProviderSpec()))
	machines := w.all(3, inPhase(running), func(m *machinev1.Machine) error { return contains(fmt.Sprint(m.Status.Addresses), "InternalIP") })
	await(w, set, counts(3, 3, 3))

	// A new version of the Secret has every Machine ask again. A Machine's passes
	// run in turn, so each round shows that the last has ended.
	rounds := func() {
		for range 3 {
			gets := func(m machinev1.Machine) int { return len(w.logLines(`"Get"`, m.Name)) }
			before := []int{gets(machines[0]), gets(machines[1]), gets(machines[2])}
			s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: sandbox.VSphereSecret}}
			change(w, s, func() { s.Labels = map[string]string{"round": s.ResourceVersion} })
			for i, m := range machines {
				w.eventually(func() error { return expect(gets(m) > before[i], "%s has not asked again", m.Name) })
			}
		}
	}
	rounds()
	before := len(w.Tap.Writes(""))
	rounds()
	w.must(w.Controller.Stop())
	w.must(w.Controller.Start())
	rounds()
	if writes := w.Tap.Writes("")[before:]; len(writes) > 0 {
		t.Fatalf("settled Machines caused %v", writes)
	}
}

func TestSecretsReachNoLogStatusOrEvent(t *testing.T) {
	w := shared(t)
	vc := w.vcenter()
	const password = "correct-horse-battery-staple"
	vc.SetPassword(password)
	w.setCredentials(vc.Credentials())
	m := w.machine("a", vc.ProviderSpec())
	await(w, m, inPhase(running))
	vc.SetPassword("another")
	await(w, m, blockedBy(v1alpha1.ReasonUnauthorized, ""))
	w.event(m, "FailedUpdate", "")

	objects, err := w.kubectl("", "get", "machines,events,actuators", "-o", "yaml")
	w.must(err)
	for _, secret := range []string{password, "sandbox-only", base64.StdEncoding.EncodeToString([]byte(sandbox.UserData))} {
		w.must(expect(contains(objects+w.Logs(1<<30), secret) != nil, "%q has leaked", secret))
	}
}
