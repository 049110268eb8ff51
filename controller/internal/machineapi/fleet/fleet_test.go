package fleet

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/millwright-dev/millwright/controller/internal/kube/metrics"
)

type cache struct {
	client.Reader

	machines []machinev1.Machine
	sets     []machinev1.MachineSet
}

func (c cache) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *machinev1.MachineList:
		list.Items = c.machines
	case *machinev1.MachineSetList:
		list.Items = c.sets
	}
	return nil
}

func decode[T any](t testing.TB, items ...string) (objects []T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("["+strings.Join(items, ",")+"]"), &objects); err != nil {
		t.Fatal(err)
	}
	return objects
}

// scrape gives each series as its name, its labels' values in the order of their names, and its value.
func scrape(t testing.TB, c cache, sources ...metrics.Source) (all []string) {
	t.Helper()
	elected, registry := make(chan struct{}), prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector(elected, c, sources...))
	close(elected)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, pair := range m.GetLabel() {
				labels = append(labels, pair.GetValue())
			}
			all = append(all, fmt.Sprintf("%s{%s} %v", family.GetName(), strings.Join(labels, ","), m.GetGauge().GetValue()))
		}
	}
	return all
}

// member takes more of the metadata, and the status.
func member(metadata, status string) string {
	return `{metadata: {namespace: ns, ownerReferences: [{kind: MachineSet, name: set, controller: true}], ` + metadata + `}, status: {` + status + `}}`
}

func waits(phase, condition, severity, reason string) string {
	return member("", fmt.Sprintf(`phase: %s, conditions: [{type: %s, status: "False", severity: %s, reason: %s}]`, phase, condition, severity, reason))
}

func TestMachines(t *testing.T) {
	for name, c := range map[string]struct{ machines, want []string }{
		"alike":    {[]string{member("", "phase: Running"), member("", "phase: Running")}, []string{"millwright_machines{,set,ns,Running} 2"}},
		"unseen":   {[]string{member("", "")}, []string{"millwright_machines{,set,ns,Provisioning} 1"}},
		"no set's": {[]string{`{metadata: {namespace: ns}, status: {phase: Running}}`}, []string{"millwright_machines{,,ns,Running} 1"}},
		"another controller's": {[]string{`{metadata: {namespace: ns, ownerReferences: [{kind: ControlPlaneMachineSet, name: c, controller: true}]}, status: {phase: Running}}`},
			[]string{"millwright_machines{,,ns,Running} 1"}},
		"slow, and blocked": {
			[]string{waits("Provisioning", "InstanceProvisioned", "Info", "InProgress"), waits("Provisioning", "InstanceProvisioned", "Warning", "InsufficientCapacity")},
			[]string{"millwright_machines{,set,ns,Provisioning} 1", "millwright_machines{InsufficientCapacity,set,ns,Provisioning} 1"}},
		"a drain":      {[]string{waits("Deleting", "Drained", "Warning", "EvictionRefused")}, []string{"millwright_machines{EvictionRefused,set,ns,Deleting} 1"}},
		"a sick cloud": {[]string{waits("Running", "InstanceHealthy", "Warning", "InstanceProblem")}, []string{"millwright_machines{InstanceProblem,set,ns,Running} 1"}},
		"failed":       {[]string{member("", "phase: Failed, errorReason: InstanceMissing")}, []string{"millwright_machines{InstanceMissing,set,ns,Failed} 1"}},
		"a notice, which blocks nothing": {[]string{waits("Running", "InstanceStaying", "Warning", "Reclaim")},
			[]string{"millwright_machine_notices{Reclaim,set,ns} 1", "millwright_machines{,set,ns,Running} 1"}},
	} {
		if diff := cmp.Diff(c.want, scrape(t, cache{machines: decode[machinev1.Machine](t, c.machines...)}, Machines)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestSets(t *testing.T) {
	set := func(annotations, conditions string) string {
		return `{metadata: {namespace: ns, name: set, annotations: {` + annotations + `}},
			spec: {replicas: 3, template: {spec: {providerSpec: {value: {size: a}}}}}, status: {conditions: [` + conditions + `]}}`
	}
	on := func(size, more string) string {
		return member(`annotations: {millwright.dev/fallback: '{"size":"`+size+`"}'}, `+more, "")
	}
	const free, three = "millwright_machineset_braked{set,ns} 0", "millwright_machineset_desired_replicas{set,ns} 3"
	for name, c := range map[string]struct {
		set            string
		machines, want []string
	}{
		"unseen": {set("", ""), nil, []string{free, three}},
		"at rest": {set("", `{type: UpToDate, status: "True"}, {type: UpToDateReplicas, status: "True", message: "3"}, {type: ReplacingFreely, status: "True"}`), nil,
			[]string{free, three, "millwright_machineset_up_to_date_replicas{set,ns} 3"}},
		"a roll that has stalled, and braked": {
			set("", `{type: UpToDate, status: "False", reason: RollStalled}, {type: UpToDateReplicas, status: "True", message: "1"}, {type: ReplacingFreely, status: "False"}`), nil,
			[]string{"millwright_machineset_braked{set,ns} 1", three, "millwright_machineset_roll{set,ns,RollStalled} 1", "millwright_machineset_up_to_date_replicas{set,ns} 1"}},
		"fallbacks": {set(`millwright.dev/fallbacks: '[{"size": "b"}, {"size": "c"}]'`, ""),
			[]string{member("", ""), on("c", ""), on("c", ""), on("b", `deletionTimestamp: "2026-01-01T00:00:00Z"`), on("d", "")},
			[]string{free, three, "millwright_machineset_fallback_replicas{1,set,ns} 0", "millwright_machineset_fallback_replicas{2,set,ns} 2", "millwright_machineset_fallback_replicas{unlisted,set,ns} 1"}},
	} {
		got := scrape(t, cache{machines: decode[machinev1.Machine](t, c.machines...), sets: decode[machinev1.MachineSet](t, c.set)}, Sets)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOnlyAStartIsTimed(t *testing.T) {
	const earlier, born = `creationTimestamp: "2025-01-01T00:00:00Z"`, `creationTimestamp: "2026-01-01T00:00:00Z"`
	nodes := decode[corev1.Node](t, `{metadata: {name: new, `+born+`}}`, `{metadata: {name: old, `+earlier+`}}`)
	cache := fake.NewFakeClient(&nodes[0], &nodes[1])
	for _, c := range []struct {
		before, now, node string
		want              bool
	}{
		{"Provisioned", "Running", "new", true}, {"Provisioning", "Running", "new", true}, {`""`, "Running", "new", true},
		{"Provisioning", "Provisioned", "new", false}, {"Running", "Running", "new", false}, {"Failed", "Running", "new", false},
		{"Provisioned", "Running", "old", false},
	} {
		m := decode[machinev1.Machine](t, member(born, "phase: "+c.before), member(born, "phase: "+c.now+", nodeRef: {name: "+c.node+"}"))
		if got := cameUp(t.Context(), cache, &m[0], &m[1]); got != c.want {
			t.Errorf("from %s to %s on the %s Node gave %v", c.before, c.now, c.node, got)
		}
	}
}

func BenchmarkScrapeOf5000MachinesIn100Sets(b *testing.B) {
	var c cache
	for i := range 100 {
		set := decode[machinev1.MachineSet](b, fmt.Sprintf(`{metadata: {namespace: ns, name: set-%d, annotations: {millwright.dev/fallbacks: '[{"size": "b"}]'}}}`, i))[0]
		set.Spec.Template.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: []byte(`{"size":"a"}`)}
		c.sets = append(c.sets, set)
		for range 50 {
			m := decode[machinev1.Machine](b, member("", "phase: Running"))[0]
			m.OwnerReferences[0].Name = set.Name
			c.machines = append(c.machines, m)
		}
	}
	for b.Loop() {
		scrape(b, c, Machines, Sets)
	}
}
