package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/disruption"
	"github.com/millwright-dev/millwright/controller/internal/disruption/drain"
	"github.com/millwright-dev/millwright/controller/internal/kube/condition"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/actuator"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/instance"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/ipam"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	settleTime = 5 * time.Second
	leaseTime  = 4 * time.Second
)

// rig runs whole passes in a synctest bubble, with the real queue. The cluster is a store, and the
// cloud does whatever it is told to any instance, so that only the controller stands in the way.
type rig struct {
	*testing.T
	grpc.ClientConnInterface
	api        client.Client
	reconciler *reconciler
	info       *actuatorv1.GetInfoResponse
	uids       int
	// renewing has the Nodes whose kubelets run.
	renewing map[string]bool
	// These are the gate's answers.
	hold           *disruption.Hold
	draining       drain.Result
	nextDrainTakes time.Duration
	// asked is the last deletion, or drain for a notice, that the gate let through.
	asked disruption.Request
	// storedFailure is the failureMessage of the last write of a status, which the store drops.
	storedFailure string
	statusWrites  int
	// statusRefusal fails each update of a status.
	statusRefusal error
	// pools is nil in a cluster with no IPAM CRDs.
	pools *pools

	mu        sync.Mutex
	instances map[string]*actuatorv1.Instance
	// hidden makes every read find nothing, and refusal fails every call.
	hidden  bool
	refusal error
	// powerRefusal fails SetPower alone.
	powerRefusal error
	// createRefusal fails Create alone.
	createRefusal error
	// stale, unless it is nil, is the shared read that Get answers from.
	stale   *actuatorv1.Instance
	changes []string
}

type indexer struct{ *fake.ClientBuilder }

func (i indexer) IndexField(_ context.Context, obj client.Object, name string, values client.IndexerFunc) error {
	i.WithIndex(obj, name, values)
	return nil
}

func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r, scheme := &rig{T: t, instances: map[string]*actuatorv1.Instance{}, renewing: map[string]bool{}}, runtime.NewScheme()
		r.must(errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), machinev1.Install(scheme), v1alpha1.AddToScheme(scheme)))
		store := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&machinev1.Machine{}).
			WithObjectTracker(clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder()))
		store.WithInterceptorFuncs(interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			r.uids++
			obj.SetUID(types.UID(fmt.Sprint("uid-", r.uids)))
			obj.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
			return c.Create(ctx, obj, opts...)
		}, Get: r.getWithFailure, SubResourceUpdate: r.updateStatus, SubResourcePatch: r.patchStatus})
		ipam.AddToScheme(scheme, "v1beta2")
		r.must(errors.Join(addIndexes(t.Context(), indexer{store}), ipam.AddIndexes(t.Context(), indexer{store}), ipam.AddMachineIndex(t.Context(), indexer{store})))
		r.api = store.Build()
		r.create(&v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}, Spec: v1alpha1.ActuatorSpec{Default: true}})
		r.info = &actuatorv1.GetInfoResponse{SettleTime: durationpb.New(settleTime), ProviderIdsIgnoreCase: true, Capabilities: []actuatorv1.Capability{
			actuatorv1.Capability_CAPABILITY_PLACE, actuatorv1.Capability_CAPABILITY_CLAIM, actuatorv1.Capability_CAPABILITY_SET_POWER, actuatorv1.Capability_CAPABILITY_UPDATE,
		}}
		r.restart()
		test(r)
	})
}

// restart begins a process that remembers nothing.
func (r *rig) restart() {
	cloud := &actuator.Client{Name: "cloud", Conn: r, Info: r.info}
	queues := instance.NewQueues(instance.Resolver{Cache: r.api, Installation: "ours",
		Connect: func(*v1alpha1.Actuator) (*actuator.Client, *model.Failure) { return cloud, nil }})
	queues.Observer = r
	r.reconciler = &reconciler{
		client: r.api, cache: r.api, live: r.api, clock: clock.RealClock{}, calls: queues.NewTracker(), gate: r, events: &events.FakeRecorder{}, powerEvents: &events.FakeRecorder{},
		claims: &ipam.Claims{API: r.claimsAPI, Cache: r.api, Clock: clock.RealClock{}},
		turns:  newTurns(func(types.NamespacedName) {}),
	}
	passes := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())
	r.Cleanup(passes.ShutDown)
	r.must(r.reconciler.calls.Start(r.Context(), passes))
}

func (r *rig) Reached(types.UID, instance.ScopeAccess) {}
func (r *rig) Released(types.UID)                      {}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) expect(holds bool, format string, args ...any) {
	r.Helper()
	if !holds {
		r.Errorf(format, args...)
	}
}

// run lets time pass, in which kubelets renew their Leases, and every Machine has passes.
func (r *rig) run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); <-time.After(500 * time.Millisecond) {
		for name := range r.renewing {
			r.renew(name)
		}
		var machines machinev1.MachineList
		r.must(r.api.List(r.Context(), &machines))
		for i := range 2 * len(machines.Items) {
			_, err := r.reconciler.Reconcile(r.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&machines.Items[i/2])})
			r.must(err)
			synctest.Wait()
		}
	}
}

func (r *rig) settle() { r.run(3 * time.Second) }

func (r *rig) create(obj client.Object) {
	obj.SetResourceVersion("")
	r.must(r.api.Create(r.Context(), obj))
}

func (r *rig) exists(obj client.Object) bool {
	err := r.api.Get(r.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object))
	r.must(client.IgnoreNotFound(err))
	return err == nil
}

func (r *rig) get(m *machinev1.Machine) *machinev1.Machine {
	r.Helper()
	stored := &machinev1.Machine{}
	r.must(r.api.Get(r.Context(), client.ObjectKeyFromObject(m), stored))
	return stored
}

func (r *rig) edit(m *machinev1.Machine, change func(*machinev1.Machine)) {
	m = r.get(m)
	change(m)
	r.must(r.api.Update(r.Context(), m))
}

func annotated(key, value string) func(*machinev1.Machine) {
	return func(m *machinev1.Machine) { metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value) }
}

func withID(id string) func(*machinev1.Machine) {
	return func(m *machinev1.Machine) {
		m.Spec.ProviderID, m.Finalizers = &id, []string{machinev1.MachineFinalizer}
	}
}

func (r *rig) machine(name string, edits ...func(*machinev1.Machine)) *machinev1.Machine {
	m := &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
	m.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: []byte("{}")}
	for _, edit := range edits {
		edit(m)
	}
	r.create(m)
	return m
}

// join registers a Ready Node whose kubelet runs.
func (r *rig) join(name, id string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: id}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	r.create(n)
	r.create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: name}})
	r.renewing[name] = true
	r.renew(name)
	return n
}

func (r *rig) renew(name string) {
	_, lease, _ := r.ReadNode(r.Context(), name)
	lease.Spec = coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(leaseTime.Seconds()))}
	r.must(r.api.Update(r.Context(), lease))
}

// running makes Machine m, whose instance and Node have its name.
func (r *rig) running(edits ...func(*machinev1.Machine)) (*machinev1.Machine, *corev1.Node) {
	r.Helper()
	m, n := r.machine("m", edits...), r.join("m", "m")
	r.settle()
	r.expectPhase(m, machinev1.PhaseRunning)
	r.takeChanges()
	return r.get(m), n
}

// remove deletes a Machine, which must then go.
func (r *rig) remove(m *machinev1.Machine) {
	r.Helper()
	r.must(r.api.Delete(r.Context(), m))
	if r.settle(); r.exists(m) {
		r.Fatalf("the Machine stays: %+v", r.get(m).Status)
	}
}

func (r *rig) expectPhase(m *machinev1.Machine, want string) {
	r.Helper()
	m = r.get(m)
	r.expect(model.Phase(m) == want, "the phase is %q, not %s: %+v", model.Phase(m), want, m.Status.Conditions)
}

func (r *rig) expectCondition(m *machinev1.Machine, t machinev1.ConditionType, status corev1.ConditionStatus, reason string) {
	r.Helper()
	c := condition.Get(r.get(m).Status.Conditions, t)
	r.expect(c.Status == status && c.Reason == reason, "%s is %+v, not %s/%s", t, c, status, reason)
}

func (r *rig) cloud(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// put gives the cloud an instance with a stamp, which may be nil.
func (r *rig) put(id string, stamp *actuatorv1.Owner) {
	r.cloud(func() {
		r.instances[id] = &actuatorv1.Instance{State: instance.Provisioned, Power: powerOn, ProviderId: id, Owner: stamp}
	})
}

// takeChanges returns what has been done to instances and Nodes since it was last called.
func (r *rig) takeChanges() (changes string) {
	r.cloud(func() { changes, r.changes = strings.Join(slices.Compact(r.changes), ", "), nil })
	return changes
}

func (r *rig) expectChanges(want string) {
	r.Helper()
	got := r.takeChanges()
	r.expect(got == want, "the changes were %q, not %q", got, want)
}

func (r *rig) Invoke(_ context.Context, method string, req, reply any, _ ...grpc.CallOption) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	method, m := path.Base(method), req.(interface{ GetMachine() *actuatorv1.Machine }).GetMachine()
	if place, ok := reply.(*actuatorv1.PlaceResponse); ok || r.refusal != nil {
		if ok {
			place.Placement = "for " + m.GetOwner().GetUid()
		}
		return r.refusal
	}
	if method == "SetPower" && r.powerRefusal != nil {
		return r.powerRefusal
	}
	if method == "Create" && r.createRefusal != nil {
		return r.createRefusal
	}
	if r.pools != nil {
		return r.pools.invoke(method, req, reply)
	}
	return r.answer(method, m, req, reply)
}

func (r *rig) answer(method string, m *actuatorv1.Machine, req, reply any) error {
	id := cmp.Or(strings.ToLower(m.GetProviderId()), m.GetOwner().GetName())
	for other, in := range r.instances {
		if m.GetProviderId() == "" && in.GetOwner().GetUid() == m.GetOwner().GetUid() {
			id = other
		}
	}
	in := r.instances[id]
	if r.hidden && method != "Create" {
		in = nil
	}
	if r.stale != nil && method == "Get" {
		in = r.stale
	}
	if method != "Get" && (in != nil || method == "Create") {
		r.changes = append(r.changes, method+" "+id)
	}
	switch {
	case method == "Create" && in == nil:
		in = &actuatorv1.Instance{State: instance.Provisioned, Power: powerOn, ProviderId: id, Owner: m.GetOwner()}
		r.instances[id] = in
	case in == nil, in.GetState() == actuatorv1.InstanceState_INSTANCE_STATE_DELETING:
	case method == "Claim", method == "Create" && in.GetOwner() == nil:
		in.Owner = m.GetOwner()
	case method == "SetPower":
		in.Power = req.(*actuatorv1.SetPowerRequest).GetPower()
	case method == "Delete":
		delete(r.instances, id)
		in = nil
	}
	// It asks for polls, as this cloud has no Watch.
	answer := &actuatorv1.Instance{State: instance.Absent, PollAfter: durationpb.New(time.Second)}
	if in != nil {
		proto.Merge(answer, in)
	}
	message := reply.(proto.Message).ProtoReflect()
	if field := message.Descriptor().Fields().ByName("instance"); field != nil {
		message.Set(field, protoreflect.ValueOfMessage(answer.ProtoReflect()))
	}
	return nil
}

func (r *rig) Admit(context.Context, disruption.Request) (*disruption.Hold, error) {
	return r.hold, nil
}

func (r *rig) Drain(ctx context.Context, request disruption.Request) (drain.Result, *disruption.Hold, error) {
	if r.hold != nil {
		return drain.Result{}, r.hold, nil
	}
	r.cloud(func() { r.changes = append(r.changes, "Drain "+request.Node.Name) })
	_, err := r.Cordon(ctx, request)
	if r.nextDrainTakes > 0 {
		<-time.After(r.nextDrainTakes)
		r.nextDrainTakes = 0
	}
	return r.draining, nil, err
}

func (r *rig) Cordon(ctx context.Context, request disruption.Request) (*disruption.Hold, error) {
	if request.Class != disruption.Urgent {
		return nil, r.setCordon(ctx, request.Node, true)
	}
	r.asked = request
	_, err := drain.New(nil, r.api, clock.RealClock{}).Cordon(ctx, request.Node, drain.ForNotice)
	return nil, err
}

func (r *rig) Uncordon(ctx context.Context, n *corev1.Node) error {
	return drain.New(nil, r.api, clock.RealClock{}).Undo(ctx, n)
}

func (r *rig) setCordon(ctx context.Context, n *corev1.Node, on bool) error {
	return r.api.Patch(ctx, n.DeepCopy(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)))
}

func (r *rig) Delete(ctx context.Context, request disruption.Request, _ func(context.Context) error) (*disruption.Hold, error) {
	if r.hold != nil {
		return r.hold, nil
	}
	r.asked = request
	return nil, r.api.Delete(ctx, request.Machine)
}

func (r *rig) DeleteNode(ctx context.Context, request disruption.Request) error {
	r.cloud(func() { r.changes = append(r.changes, "DeleteNode "+request.Node.Name) })
	return r.api.Delete(ctx, request.Node)
}

func (r *rig) ReadNode(ctx context.Context, name string) (*corev1.Node, *coordinationv1.Lease, error) {
	n, lease := &corev1.Node{}, &coordinationv1.Lease{}
	if r.api.Get(ctx, client.ObjectKey{Name: name}, n) != nil {
		n = nil
	}
	if r.api.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: name}, lease) != nil {
		lease = nil
	}
	return n, lease, nil
}
