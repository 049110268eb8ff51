package machineset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/kube/history"
)

// rig is a set of three on size 1. Its Machines get Nodes only when a test says so.
type rig struct {
	*testing.T

	api client.Client
	// stale, if set, stands for a cache that has stopped.
	stale client.Reader
	clock *clocktesting.FakeClock
	// defaulting plays a webhook that adds a field to each new Machine's providerSpec.
	defaulting bool
	// restarted is set while the Machine controller has yet to hear from any actuator.
	restarted bool
	// autoscaledTo is the replicas that the cluster autoscaler last wrote. The store has no scale subresource to record that.
	autoscaledTo *int32

	mu      sync.Mutex
	hold    *disruption.Hold
	classes []disruption.Class
	causes  []history.Cause
}

func sized(size int, more string) machinev1.ProviderSpec {
	return machinev1.ProviderSpec{Value: &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"size":%d%s}`, size, more)}}
}

func (r *rig) store() *fake.ClientBuilder {
	scheme := runtime.NewScheme()
	r.must(errors.Join(machinev1.Install(scheme), corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	return fake.NewClientBuilder().WithScheme(scheme).WithIndex(&machinev1.Machine{}, byController, controllerUID)
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r, selected := &rig{T: t, clock: clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))}, map[string]string{"set": "a"}
	set := &machinev1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "a", Generation: 1}}
	set.Spec.Replicas, set.Spec.Selector.MatchLabels = new(int32(3)), selected
	set.Spec.Template.Labels, set.Spec.Template.Spec.ProviderSpec = selected, sized(1, "")
	r.api = r.store().WithStatusSubresource(set).WithObjects(set).WithInterceptorFuncs(interceptor.Funcs{
		Get: r.getWithScaler,
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			if m, ok := o.(*machinev1.Machine); ok && r.defaulting {
				m.Spec.ProviderSpec.Value.Raw = []byte(strings.Replace(string(m.Spec.ProviderSpec.Value.Raw), "}", `,"zone":"default"}`, 1))
			}
			o.SetUID(uuid.NewUUID())
			o.SetCreationTimestamp(metav1.NewTime(r.clock.Now()))
			return c.Create(ctx, o, opts...)
		},
	}).Build()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) set() *machinev1.MachineSet {
	set := &machinev1.MachineSet{}
	r.must(r.api.Get(r.Context(), client.ObjectKey{Name: "a"}, set))
	return set
}

// machines leaves out those that are being deleted.
func (r *rig) machines() []machinev1.Machine {
	var list machinev1.MachineList
	r.must(r.api.List(r.Context(), &list))
	return slices.DeleteFunc(list.Items, func(m machinev1.Machine) bool { return m.DeletionTimestamp != nil })
}

func (r *rig) has(m machinev1.Machine) bool {
	return slices.ContainsFunc(r.machines(), func(other machinev1.Machine) bool { return other.UID == m.UID })
}

func (r *rig) deleteMachine(ctx context.Context, request disruption.Request, _ func(context.Context) error) (*disruption.Hold, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.classes = append(r.classes, request.Class); r.hold != nil {
		return new(*r.hold), nil
	}
	r.causes = append(r.causes, request.Cause)
	return nil, r.api.Delete(ctx, request.Machine.DeepCopy())
}

// settle runs passes until one writes nothing. Each is a new process's, so no rule can rest on memory.
func settle(r *rig) {
	for range 6 {
		set, machines := r.set(), r.machines()
		c := &reconciler{r.api, cmp.Or[client.Reader](r.stale, r.api), r.api, newLister(r.api), r.deleteMachine, &events.FakeRecorder{}, r.clock, func(*machinev1.Machine) bool { return !r.restarted }}
		_, err := c.Reconcile(r.Context(), ctrl.Request{NamespacedName: client.ObjectKey{Name: "a"}})
		if r.must(err); equality.Semantic.DeepEqual(set, r.set()) && equality.Semantic.DeepEqual(machines, r.machines()) {
			return
		}
	}
	r.Fatal("the set never stops writing")
}

// join gives a Machine a Node that is Ready.
func (r *rig) join(m machinev1.Machine) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Name}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	r.must(errors.Join(r.api.Create(r.Context(), n), r.api.Get(r.Context(), client.ObjectKeyFromObject(&m), &m)))
	m.Status.NodeRef = &corev1.ObjectReference{Name: n.Name}
	condition.Set(&m.Status.Conditions, condition.True(v1alpha1.ConditionInstanceReconciled), r.clock.Now())
	r.must(r.api.Update(r.Context(), &m))
	return n
}

func (r *rig) expectCondition(t machinev1.ConditionType, reason, text string) {
	r.Helper()
	if c := condition.Get(r.set().Status.Conditions, t); c.Reason != reason || !strings.Contains(c.Message, text) {
		r.Errorf("%s is %q, %q; want %q, %q", t, c.Reason, c.Message, reason, text)
	}
}

type change func(*machinev1.MachineSet)

func size(n int) change {
	return func(set *machinev1.MachineSet) { set.Spec.Template.Spec.ProviderSpec = sized(n, "") }
}

func annotated(key, value string) change {
	return func(set *machinev1.MachineSet) { metav1.SetMetaDataAnnotation(&set.ObjectMeta, key, value) }
}

func rolling(value string) change { return annotated(v1alpha1.RollingUpdateAnnotation, value) }

func replicas(n int32) change { return func(set *machinev1.MachineSet) { set.Spec.Replicas = &n } }

// unseen is one write to the set, while the controller is down.
func unseen(changes ...change) func(*rig) {
	return func(r *rig) {
		set := r.set()
		for _, change := range changes {
			change(set)
		}
		if !equality.Semantic.DeepEqual(set.Spec, r.set().Spec) {
			set.Generation++
		}
		r.must(r.api.Update(r.Context(), set))
	}
}

func edit(changes ...change) func(*rig) {
	return func(r *rig) {
		unseen(changes...)(r)
		settle(r)
	}
}

func editMachines(n int, change func(*machinev1.Machine)) func(*rig) {
	return func(r *rig) {
		for _, m := range r.machines()[:n] {
			change(&m)
			r.must(r.api.Update(r.Context(), &m))
		}
	}
}
