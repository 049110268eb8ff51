package lenient

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"
)

var machineKind = reflect.TypeFor[machinev1.Machine]()

func machine(t *testing.T, name, fields string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	text := `{apiVersion: machine.openshift.io/v1beta1, kind: Machine, metadata: {name: %s, annotations: {a: b}, managedFields: [{manager: x}]}, %s}`
	if err := yaml.Unmarshal(fmt.Appendf(nil, text, name, fields), u); err != nil {
		t.Fatal(err)
	}
	return u
}

const (
	soundSpec   = `spec: {providerID: id}, `
	badSpec     = `spec: {providerID: id, taints: [{timeAdded: 2026-01-01t00:00:00z}]}, `
	soundStatus = `status: {phase: Running}`
	badStatus   = `status: {phase: Running, lastUpdated: never}`
)

func TestDecodeKeepsWhatItCanAndNamesTheField(t *testing.T) {
	for name, c := range map[string]struct {
		fields, cause string
		spec, status  bool
	}{
		"sound":        {fields: soundSpec + soundStatus, cause: "<nil>", spec: true, status: true},
		"a bad spec":   {fields: badSpec + soundStatus, cause: "mended: spec.taints: ", status: true},
		"a bad status": {fields: soundSpec + badStatus, cause: "mended: status.lastUpdated: "},
	} {
		m := informer{kind: machineKind}.decode(machine(t, "m", c.fields)).(*machinev1.Machine)
		if err := Err(m); !strings.Contains(fmt.Sprint(err), c.cause) {
			t.Errorf("%s: got %v, want %s", name, err, c.cause)
		}
		if (m.Spec.ProviderID != nil) != c.spec || (m.Status.Phase != nil) != c.status || m.Annotations["a"] != "b" || m.ManagedFields != nil {
			t.Errorf("%s: got %+v", name, m)
		}
	}
}

// resource has some objects from the start, and then whatever its watch is sent.
type resource struct {
	items  []unstructured.Unstructured
	events *watch.FakeWatcher
}

func (r resource) List(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return &unstructured.UnstructuredList{Items: r.items}, nil
}

func (r resource) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return r.events, nil
}

func TestOneUnreadableObjectHidesNoOther(t *testing.T) {
	featuretesting.SetFeatureDuringTest(t, features.WatchListClient, false) // The fake cannot stream a list.
	label := func(obj any) (any, error) {
		obj.(*machinev1.Machine).Labels = map[string]string{"transformed": "yes"}
		return obj, nil
	}
	for name, c := range map[string]struct {
		prepare func(cache.SharedIndexInformer) error
		label   string
	}{
		"as it is made":     {func(cache.SharedIndexInformer) error { return nil }, ""},
		"with no transform": {func(i cache.SharedIndexInformer) error { return i.SetTransform(nil) }, ""},
		"with a transform":  {func(i cache.SharedIndexInformer) error { return i.SetTransform(label) }, "yes"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := resource{events: watch.NewFake(), items: []unstructured.Unstructured{
				*machine(t, "listed-bad", badSpec), *machine(t, "listed", soundSpec), *machine(t, "mended", badSpec),
			}}
			i := Kinds{machineKind: r}.NewInformer(nil, &machinev1.Machine{}, 0, nil)
			if err := c.prepare(i); err != nil {
				t.Fatal(err)
			}
			go i.RunWithContext(t.Context())
			r.events.Add(machine(t, "watched-bad", badStatus))
			r.events.Modify(machine(t, "mended", soundSpec))
			synctest.Wait()

			stored := i.GetStore().List()
			for _, obj := range stored {
				if m := obj.(*machinev1.Machine); (Err(m) != nil) != strings.HasSuffix(m.Name, "-bad") || m.Labels["transformed"] != c.label {
					t.Errorf("%s: %s has the labels %v, and %v", name, m.Name, m.Labels, Err(m))
				}
			}
			if len(stored) != 4 {
				t.Errorf("%s: the store has %q", name, i.GetStore().ListKeys())
			}
		})
	}
}
