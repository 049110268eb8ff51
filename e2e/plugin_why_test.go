package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/metal3"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
)

func TestPluginExplainsVSphereFaults(t *testing.T) {
	w := shared(t)
	vc := w.vcenter()
	typo := vc.ProviderSpec()
	typo.Template = "no-such-template"
	m := w.machine("typo", typo)
	await(w, m, inPhase(failed))
	missing := w.why("machine/"+m.Name, "Failed", "InvalidConfiguration", typo.Template)
	w.pluginSays("why Machines.machine.openshift.io "+m.Name, 1, "can never work", typo.Template, " ago (", "kubectl delete ")
	w.follow(missing, "delete")
	w.gone(m)

	vc = w.vcenter()
	vc.SetPassword("another")
	m = w.machine("password", vc.ProviderSpec())
	await(w, m, blockedBy(v1alpha1.ReasonUnauthorized, ""))
	refused := w.why("machine/"+m.Name, "Blocked", "Unauthorized", "Login")
	w.must(errors.Join(refused.expects("within 10s, and at once when the Secret changes", time.Time{}),
		contains(w.follow(refused, "edit secret/"), "name: "+sandbox.VSphereSecret)))
}

func TestPluginExplainsWhatAMachineWaitsOn(t *testing.T) {
	w := shared(t)
	full, down := w.cloud(), w.cloud()
	full.Play(always("Create", nil, coded(noCapacity, "the cluster\x1b[2J is\n\u202efull")))
	down.Stop()
	w.rack(metal3.Host{Name: "slow", InstallTime: time.Hour})
	w.check("check", startupTimeout(time.Hour))
	create(w, sandbox.MachineSet(w.ns, "full", 2, full.spec))
	stranded, stray := w.machine("stranded", down.spec), w.machine("stray", scripted.Spec{Kind: "NoSuchKind"})
	slow, silent := w.machine("slow", metal3.ProviderSpec(), owned), w.machine("silent", w.cloud().spec, owned)
	await(w, slow, isFalse(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonInProgress, ""), isTrue(machinev1.InstanceExistsCondition))
	await(w, silent, inPhase(provisioned))

	c := w.why("machineset/full", "Blocked", "InsufficientCapacity", "the cluster [2J is full")
	w.must(errors.Join(c.expects("within 30s", time.Time{}), equal("the members", len(c.Members), 2),
		equal("what happens next, under a check that must not act", len(c.Next), 1)))
	w.follow(c, "edit")

	c = w.why("machine/"+stranded.Name, "Blocked", "ActuatorUnavailable", down.object.Name)
	w.must(contains(w.follow(c, "get actuators"), down.object.Name))

	c = w.why("machine/"+stray.Name, "Blocked", "NoActuator", "NoSuchKind")
	w.must(contains(w.follow(c, "get actuators"), "VSphereMachineProviderSpec"))

	c = w.why("machine/"+silent.Name, "Progressing", "WaitingForNode", "")
	w.must(c.expects("Health check check deletes it", c.Since.Add(time.Hour)))
	w.follow(c, "get csr")
	w.follow(c, "get nodes")

	// A slow host answers to its actuator's clock, and not to nodeStartupTimeout.
	metal := &v1alpha1.Actuator{}
	metal.Name = "baremetal"
	w.must(refresh(w, metal))
	c = w.why("machine/"+slow.Name, "Progressing", "InProgress", "slow")
	w.must(c.expects("deletes it", since(slow, machinev1.InstanceExistsCondition).Add(metal.Status.ProvisioningTimeout.Duration)))
}

func TestPluginCommandsEndAStuckDeletion(t *testing.T) {
	w := shared(t)
	m, n := w.running(w.cloud(), "a", func(m *machinev1.Machine) {
		m.Annotations = map[string]string{v1alpha1.DrainTimeoutAnnotation: "1h"}
		m.Spec.LifecycleHooks.PreDrain = []machinev1.LifecycleHook{{Name: "example.com/First", Owner: "it's $(me)"}, {Name: "Second", Owner: "etcd"}}
		m.Spec.LifecycleHooks.PreTerminate = []machinev1.LifecycleHook{{Name: "Backup", Owner: "backup"}}
	})
	w.protect(w.pod(n, "database"))
	object := "machine/" + m.Name
	w.pluginSays("why "+object, 0, "waiting on nothing")
	w.delete(m)

	c := w.why(object, "Blocked", "HookPresent", "example.com/First")
	w.follow(c, "Second")
	w.follow(c, "First")

	c = w.why(object, "Blocked", "EvictionRefused", "database-budget")
	w.must(errors.Join(c.expects("given up", c.Since.Add(time.Hour)),
		contains(w.follow(c, "poddisruptionbudgets"), "database-budget"), contains(w.follow(c, "get pods"), "database")))
	w.follow(c, "drain-timeout")

	w.follow(w.why(object, "Blocked", "HookPresent", "Backup"), "Backup")
	w.gone(m)
}

func TestPluginExplainsTheBrake(t *testing.T) {
	w := shared(t)
	bad := w.cloud()
	bad.Play(always("Create", nil, coded(invalidConfig, "no such image")))
	set := create(w, sandbox.MachineSet(w.ns, "set", 1, bad.spec))
	await(w, set, braked(v1alpha1.ReasonInvalidConfiguration, ""))
	w.pluginSays("wait machineset/set", 1, "can never work", "no such image", "No replacement is due")

	// With its Failed member gone, only the brake knows.
	change(w, set, func() {
		set.Annotations[v1alpha1.BrakeAnnotation] = `{"template":"` + w.machines()[0].Annotations[v1alpha1.TemplateAnnotation] + `","since":"` +
			time.Now().UTC().Format(time.RFC3339) + `","next":"2999-01-01T00:00:00Z","replicas":1,"reason":"InvalidConfiguration","cause":"no such image"}`
	})
	w.delete(&w.machines()[0])
	await(w, set, counts(0, 0, 0))
	w.pluginSays("wait machineset/set", 1, "BrakeOn", "no such image")
	c := w.why("machinesets set", "Blocked", "BrakeOn", "no such image")
	w.must(c.expects("One replacement", time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)))
	bad.Play(nil)
	w.follow(c, "annotate")
	w.all(1, inPhase(provisioned))
}

func TestPluginExplainsACheckOverItsLimit(t *testing.T) {
	w := shared(t)
	m, n := w.running(w.cloud(), "a", owned)
	w.check("strict", maxUnhealthy("0"))
	w.setReady(n, corev1.ConditionUnknown)
	c := w.why("mhc/strict", "Blocked", "TooManyUnhealthy", "1 of 1")
	member := w.why("mhc/strict", "Warning", "NodeNotReady", "")
	w.must(errors.Join(equal("the member", member.Members[0], m.Name), member.expects("while strict is over its limit", time.Time{})))
	w.follow(c, "maxUnhealthy")
	w.gone(m)
}

func TestPluginExplainsADegradedPool(t *testing.T) {
	f := shared(t).fleet("p", 1)
	object := "mcp/" + f.pool.Name
	f.pluginSays("why "+object, 0, "1/1 updated", "waiting on nothing")

	mc := f.config("chrony", sandbox.ChronyConfig(""))
	f.must(contains(f.follow(f.why(object, "Blocked", "InvalidMachineConfig", mc.Name), "machineconfigs"), mc.Name))
	f.delete(mc)

	f.must(os.WriteFile(filepath.Join(f.hosts[0].Root, "etc/app"), []byte("a file, where a folder is needed"), 0o600))
	mc = f.config("app", sandbox.OneFile("/etc/app/app.conf", "new", 0o644))
	f.must(contains(f.follow(f.why(object, "Blocked", "NodeFailed", "/etc/app"), "machineconfigs"), mc.Name))
	f.pluginSays("why "+object, 1, "NodeDegraded", "describe nodes/"+f.hosts[0].Name)
	f.pluginSays("status", 1, object, "node/"+f.hosts[0].Name, "Degraded")
}
