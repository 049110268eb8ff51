package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millwright-dev/millwright/e2e/internal/binaries"
)

func TestOfflineCheckAgreesWithTheAPIServer(t *testing.T) {
	w := shared(t)
	// The check would fail if it read this.
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	w.must(os.WriteFile(kubeconfig, []byte("{not a kubeconfig"), 0o600))

	of := func(apiVersion, kind string) func(metadata, rest string) string {
		return func(metadata, rest string) string {
			return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}\n%s\n", apiVersion, kind, metadata, rest)
		}
	}
	var (
		machine  = of("machine.openshift.io/v1beta1", "Machine")
		set      = of("machine.openshift.io/v1beta1", "MachineSet")
		check    = of("machine.openshift.io/v1beta1", "MachineHealthCheck")
		config   = of("machineconfiguration.openshift.io/v1", "MachineConfig")
		pool     = of("machineconfiguration.openshift.io/v1", "MachineConfigPool")
		actuator = of("millwright.dev/v1alpha1", "Actuator")
	)
	const (
		name      = "name: offline"
		provider  = "providerSpec: {value: {kind: K, anything: null}}"
		template  = "template: {metadata: {labels: {a: x}}, spec: {" + provider + "}}"
		selected  = "selector: {matchLabels: {a: x}}, " + template
		unhealthy = "selector: {}, unhealthyConditions: [{type: Ready, status: Unknown, timeout: 300s}]"
		selecting = "machineConfigSelector: {matchLabels: {a: x}}"
	)
	// Each manifest has the field that both must name, or none if both must take it.
	for manifest, field := range map[string]string{
		machine(name, "spec: {"+provider+"}"): "",
		machine("generateName: m-, creationTimestamp: null, annotations: null", "spec: {"+provider+"}"):         "",
		machine("name: Upper", "spec: {"+provider+"}"):                                                          "metadata.name",
		machine("", "spec: {"+provider+"}"):                                                                     "metadata.name",
		machine(name+", labels: {a: 'b c'}", "spec: {"+provider+"}"):                                            "metadata.labels",
		machine(name+", lables: {}", "spec: {"+provider+"}"):                                                    "metadata.lables",
		machine(name, "spec: {providerSpec: {value: text}}"):                                                    "spec.providerSpec.value",
		machine(name, "spec: {lifecycleHooks: {preDrain: [&h {name: one, owner: someone}, *h]}, "+provider+"}"): "spec.lifecycleHooks.preDrain[1]",
		set(name, "spec: {replicas: null, deletePolicy: null, "+selected+"}\nstatus: {replicas: many}"):         "",
		set(name, "spec: {"+strings.Replace(selected, "{labels", "{creationTimestamp: null, labels", 1)+"}"):    "spec.template.metadata.creationTimestamp",
		set(name, "spec: {replicas: '3', "+selected+"}"):                                                        "spec.replicas",
		set(name, "spec: {replicas: 10001, "+selected+"}"):                                                      "spec.replicas",
		set(name, "spec: {replica: 3, "+selected+"}"):                                                           "spec.replica",
		set(name, "spec: {deletePolicy: Largest, "+selected+"}"):                                                "spec.deletePolicy",
		set(name, "spec: {selector: {}, "+template+"}"):                                                         "spec.selector",
		set(name, "spec: {selector: {matchLabels: {a: z}}, "+template+"}"):                                      "spec",
		check(name, "spec: {maxUnhealthy: 40%, nodeStartupTimeout: '0', "+unhealthy+"}"):                        "",
		check(name, "spec: {maxUnhealthy: half, "+unhealthy+"}"):                                                "spec.maxUnhealthy",
		check(name, "spec: {nodeStartupTimeout: 0 minutes, "+unhealthy+"}"):                                     "spec.nodeStartupTimeout",
		config(name+", namespace: ignored", "spec: {osImageURL: '', config: {ignition: {version: 3.2.0}}}"):     "",
		config(name, "spec: {kernelArguments: quiet}"):                                                          "spec.kernelArguments",
		pool(name, "spec: {paused: no, "+selecting+"}"):                                                         "",
		pool(name, "spec: {paused: 'no', "+selecting+"}"):                                                       "spec.paused",
		actuator(name, "spec: {endpoint: 'unix:///a'}"):                                                         "",
		actuator(name, "spec: {}"):                                                                              "spec.endpoint",
		actuator(name, "spec: {endpoint: 'unix:///a', provisioningTimeout: soon}"):                              "spec.provisioningTimeout",
	} {
		_, refusal := w.kubectl(manifest, "create", "--dry-run=server", "--validate=strict", "-f", "-")
		if (refusal == nil) != (field == "") || refusal != nil && !strings.Contains(refusal.Error(), field) {
			t.Errorf("%sthe API server said %v, want %q", manifest, refusal, field)
		}

		cmd := exec.CommandContext(t.Context(), filepath.Join(binaries.MustDir(t), "kubectl-millwright"), "check", "--strict", "-o", "json", "-f", "-")
		cmd.Stdin, cmd.Env = strings.NewReader(manifest), append(os.Environ(), "KUBECONFIG="+kubeconfig)
		out, err := cmd.Output()
		var report struct{ Findings []struct{ Field string } }
		if json.Unmarshal(out, &report) != nil {
			t.Fatalf("%sthe check printed %q: %v", manifest, out, err)
		}
		code := cmd.ProcessState.ExitCode()
		if field == "" && code != 0 || field != "" && (code != 1 || len(report.Findings) == 0 || report.Findings[0].Field != field) {
			t.Errorf("%sthe check ended with %d, want %q: %s", manifest, code, field, out)
		}
	}
}
