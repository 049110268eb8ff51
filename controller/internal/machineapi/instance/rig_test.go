package instance

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/actuator"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const settleTime = time.Minute

// sent is one RPC that reached the cloud.
type sent struct {
	method  string
	machine *actuatorv1.Machine
	account string
}

// rig is a Tracker, a cloud behind it, and passes that only Sync. It runs in a synctest bubble.
type rig struct {
	*testing.T
	grpc.ClientConnInterface
	workqueue.TypedRateLimitingInterface[ctrl.Request]
	tracker *Tracker
	client  *actuator.Client
	events  chan *actuatorv1.WatchResponse
	// paused is the Actuator's spec.paused.
	paused atomic.Bool

	mu sync.Mutex
	// script answers a call. With none, or two nils, the instance is provisioned.
	script   func(sent) (*actuatorv1.Instance, error)
	calls    []sent
	wants    map[string]Want
	reports  map[string]Report
	password string
	// stalled keeps passes from running.
	stalled  bool
	released []types.UID
}

func inRig(t *testing.T, test func(*rig), capabilities ...actuatorv1.Capability) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, wants: map[string]Want{}, reports: map[string]Report{}, events: make(chan *actuatorv1.WatchResponse)}
		r.TypedRateLimitingInterface = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())
		r.client = &actuator.Client{Name: "cloud", Conn: r, Info: &actuatorv1.GetInfoResponse{
			SettleTime: durationpb.New(settleTime), Capabilities: append(capabilities, actuatorv1.Capability_CAPABILITY_PLACE),
		}}
		q := NewQueues(Resolver{Cache: actuators{paused: &r.paused}, Installation: "ours", Secrets: r.secret,
			Connect: func(*v1alpha1.Actuator) (*actuator.Client, *model.Failure) { return r.client, nil }})
		q.Observer, r.tracker = r, q.NewTracker()
		_ = r.tracker.Start(t.Context(), r)
		go r.work()
		defer func() {
			synctest.Wait()
			r.set(func() { r.stalled = true })
			for name := range r.wants {
				r.tracker.Forget(key(name))
			}
			r.ShutDown()
		}()
		test(r)
	})
}

type actuators struct {
	client.Reader

	paused *atomic.Bool
}

func (a actuators) only() v1alpha1.Actuator {
	return v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}, Spec: v1alpha1.ActuatorSpec{Default: true, Paused: a.paused.Load()}}
}

func (a actuators) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*v1alpha1.ActuatorList).Items = []v1alpha1.Actuator{a.only()}
	return nil
}

func (a actuators) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	*obj.(*v1alpha1.Actuator) = a.only()
	return nil
}

func (r *rig) secret(context.Context, client.ObjectKey) (s *corev1.Secret, _ error) {
	r.set(func() { s = &corev1.Secret{Data: map[string][]byte{"password": []byte(r.password)}} })
	return s, nil
}

func (r *rig) Reached(types.UID, ScopeAccess) {}

func (r *rig) Released(uid types.UID) { r.set(func() { r.released = append(r.released, uid) }) }

func (r *rig) releasedSoFar() (uids []types.UID) {
	r.set(func() { uids = slices.Clone(r.released) })
	return uids
}

func (r *rig) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) Invoke(ctx context.Context, method string, req, reply any, _ ...grpc.CallOption) error {
	md, _ := metadata.FromOutgoingContext(ctx)
	call := sent{path.Base(method), req.(interface{ GetMachine() *actuatorv1.Machine }).GetMachine(), md.Get(actuator.AffinityHeader)[0]}
	script := func(sent) (*actuatorv1.Instance, error) { return nil, nil }
	r.set(func() {
		if r.calls = append(r.calls, call); r.script != nil {
			script = r.script
		}
	})
	in, err := script(call)
	if in == nil {
		in = &actuatorv1.Instance{State: Provisioned, ProviderId: "id-" + call.machine.GetOwner().GetName(), Owner: call.machine.GetOwner(), Power: actuatorv1.Power_POWER_ON}
	}
	message := reply.(proto.Message).ProtoReflect()
	if field := message.Descriptor().Fields().ByName("instance"); field != nil && err == nil {
		message.Set(field, protoreflect.ValueOfMessage(in.ProtoReflect()))
	}
	return err
}

type stream struct {
	grpc.ClientStream
	done   <-chan struct{}
	events <-chan *actuatorv1.WatchResponse
}

func (r *rig) NewStream(ctx context.Context, _ *grpc.StreamDesc, _ string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return stream{done: ctx.Done(), events: r.events}, nil
}

func (stream) SendMsg(any) error { return nil }
func (stream) CloseSend() error  { return nil }

func (s stream) RecvMsg(into any) error {
	select {
	case event := <-s.events:
		proto.Merge(into.(proto.Message), event)
		return nil
	case <-s.done:
		return context.Canceled
	}
}

func (r *rig) work() {
	for req, shutDown := r.Get(); !shutDown; req, shutDown = r.Get() {
		var w Want
		r.set(func() {
			if !r.stalled {
				w = r.wants[req.Name]
			}
		})
		if w.Machine != nil {
			report := r.tracker.Sync(r.Context(), req.NamespacedName, w)
			r.set(func() { r.reports[req.Name] = report })
		}
		r.Done(req)
	}
}

func key(name string) types.NamespacedName { return types.NamespacedName{Namespace: "ns", Name: name} }

// want runs a pass, and all that follows from it at once.
func (r *rig) want(w Want) Report {
	r.set(func() { r.wants[w.Machine.Name] = w })
	r.Add(ctrl.Request{NamespacedName: key(w.Machine.Name)})
	return r.after(0, w.Machine)
}

// after lets time pass, and returns the last Report about a Machine.
func (r *rig) after(d time.Duration, m *machinev1.Machine) (report Report) {
	<-time.After(d)
	synctest.Wait()
	r.set(func() { report = r.reports[m.Name] })
	return report
}

func (r *rig) play(script func(sent) (*actuatorv1.Instance, error)) {
	r.set(func() { r.script = script })
}

// answer has one method answered so.
func (r *rig) answer(method string, in *actuatorv1.Instance, err error) {
	r.play(func(call sent) (*actuatorv1.Instance, error) {
		if call.method == method {
			return in, err
		}
		return nil, nil
	})
}

// hold keeps the calls that match from ending until release is called, and then has them end with err.
func (r *rig) hold(matches func(sent) bool, err error) (release func()) {
	gate := make(chan struct{})
	r.play(func(call sent) (*actuatorv1.Instance, error) {
		if matches(call) {
			<-gate
			return nil, err
		}
		return nil, nil
	})
	return func() {
		r.play(nil)
		close(gate)
		synctest.Wait()
	}
}

// take returns the calls since it was last called.
func (r *rig) take() (calls []sent) {
	synctest.Wait()
	r.set(func() { calls, r.calls = r.calls, nil })
	return calls
}

func (r *rig) expectCalls(want string) {
	r.Helper()
	var methods []string
	for _, call := range r.take() {
		methods = append(methods, call.method)
	}
	if got := strings.Join(methods, " "); got != want {
		r.Errorf("the calls were %q, not %q", got, want)
	}
}

func (r *rig) expect(holds bool, format string, args ...any) {
	r.Helper()
	if !holds {
		r.Errorf(format, args...)
	}
}

func (r *rig) emit(in *actuatorv1.Instance) {
	event := &actuatorv1.WatchResponse{Event: &actuatorv1.WatchResponse_Instance{Instance: in}}
	if in == nil {
		event.Event = &actuatorv1.WatchResponse_Synced_{Synced: &actuatorv1.WatchResponse_Synced{}}
	}
	r.events <- event
	synctest.Wait()
}

func newMachine(name, account string) *machinev1.Machine {
	m := &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID("uid-" + name)}}
	m.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"credentialsSecret":{"name":%q}}`, account)}
	return m
}

func placed(m *machinev1.Machine) *machinev1.Machine {
	m = m.DeepCopy()
	s, _ := model.ReadSpec(m)
	(&model.Placement{Version: model.PlacementVersion, UID: m.UID, Actuator: "cloud", Spec: s.Digest(), CredentialsSecret: s.CredentialsSecret.Name}).Store(m)
	m.Finalizers = []string{machinev1.MachineFinalizer}
	return m
}

func provisioned(name, account string) *machinev1.Machine {
	m := placed(newMachine(name, account))
	model.SetProviderID(m, "id-"+name)
	return m
}

// fresh returns a Machine that this very process has placed.
func (r *rig) fresh() *machinev1.Machine {
	m := newMachine("m", "a")
	r.want(Want{Machine: m, Goal: Created})
	r.take()
	return placed(m)
}

func state(s actuatorv1.InstanceState) *actuatorv1.Instance { return &actuatorv1.Instance{State: s} }

func anyCall(sent) bool { return true }

var (
	errLost    = model.Blocker(v1alpha1.ReasonActuatorUnavailable, "the call timed out")
	errInvalid = &model.Failure{Code: invalidConfig, Reason: v1alpha1.ReasonInvalidConfiguration}
	errFull    = &model.Failure{Code: noCapacity, Reason: v1alpha1.ReasonInsufficientCapacity}
)
