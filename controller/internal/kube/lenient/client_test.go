package lenient

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// awkward has what two ways of decoding could disagree about. The digest of a providerSpec goes by its bytes.
const awkward = `spec: {providerID: id, metadata: {}, taints: [], ProviderID: other, providerSpec: {value: {z: "<a&b>é", a: [1.5, 1e30, 9007199254740993, null]}}}, ` +
	`status: {phase: Running, failureMessage: unknown to Go, lastUpdated: "2026-01-01T01:00:00+01:00", providerStatus: {}, conditions: [{type: A, status: "True"}]}`

type sentEvent struct {
	Type   watch.EventType `json:"type"`
	Object any             `json:"object"`
}

// serve answers each watch of the Machines in a namespace with the events, and then keeps it open.
func serve(t *testing.T, events ...sentEvent) Kinds {
	return connect(t, func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("watch") {
			t.Errorf("a request for %s", r.URL)
		}
		for _, event := range events {
			_ = json.NewEncoder(w).Encode(event) // The client misses it.
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
}

func connect(t *testing.T, answer http.HandlerFunc) Kinds {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/machine.openshift.io/v1beta1/namespaces/ns/machines" {
			t.Errorf("a request for %s", r.URL)
		}
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	kinds, err := Connect(&rest.Config{Host: server.URL}, map[reflect.Type]Resource{machineKind: {machinev1.GroupVersion.WithResource("machines"), "ns"}})
	if err != nil {
		t.Fatal(err)
	}
	return kinds
}

func TestBothWaysOfDecodingStoreTheSame(t *testing.T) {
	sent := []*unstructured.Unstructured{machine(t, "awkward", awkward), machine(t, "bad-spec", badSpec+soundStatus), machine(t, "bad-status", soundSpec+badStatus)}
	listed := machine(t, "", "")
	listed.SetResourceVersion("1")
	listed.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	i := serve(t, sentEvent{watch.Added, sent[0]}, sentEvent{watch.Added, sent[1]}, sentEvent{watch.Bookmark, listed}, sentEvent{watch.Added, sent[2]}).
		NewInformer(nil, &machinev1.Machine{}, 0, nil)
	go i.RunWithContext(t.Context())
	if err := wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return len(i.GetStore().ListKeys()) == len(sent), nil
	}); err != nil {
		t.Fatalf("the store has %q", i.GetStore().ListKeys())
	}
	for _, u := range sent {
		got, _, _ := i.GetStore().GetByKey(u.GetName())
		if want := (informer{kind: machineKind}).decode(u.DeepCopy()); !reflect.DeepEqual(got, want) {
			t.Errorf("got\n%+v\nwant\n%+v", got, want)
		}
	}
}

func TestAWatchIsTypedAndTellsOfItsFailure(t *testing.T) {
	expired := apierrors.NewResourceExpired("too old").Status()
	expired.APIVersion, expired.Kind = "v1", "Status"
	w, err := serve(t, sentEvent{watch.Added, machine(t, "m", awkward)}, sentEvent{watch.Error, expired})[machineKind].Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Stop()
	if event := <-w.ResultChan(); reflect.TypeOf(event.Object) != reflect.PointerTo(machineKind) {
		t.Errorf("a sound Machine came as %T", event.Object)
	}
	if event := <-w.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("the failure came as %+v", event)
	}
}

func TestAListIsTypedAndTellsOfItsFailure(t *testing.T) {
	sound, bad := machine(t, "sound", awkward), machine(t, "bad", badSpec+soundStatus)
	source := connect(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("continue") == "next" {
			expired := apierrors.NewResourceExpired("too old").Status()
			expired.APIVersion, expired.Kind = "v1", "Status"
			w.WriteHeader(int(expired.Code))
			_ = json.NewEncoder(w).Encode(expired) // The client misses it.
			return
		}
		page := &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*sound, *bad}}
		page.SetResourceVersion("7")
		page.SetContinue("next")
		_ = json.NewEncoder(w).Encode(page) // Likewise.
	})[machineKind]

	page, err := source.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	items, _ := meta.ExtractList(page)
	if list := page.(metav1.ListInterface); list.GetResourceVersion() != "7" || list.GetContinue() != "next" || len(items) != 2 {
		t.Fatalf("got %+v", page)
	}
	if _, typed := items[0].(*machinev1.Machine); !typed || !reflect.DeepEqual(items[1], bad) {
		t.Errorf("the sound Machine came as %T, and the bad one as %+v", items[0], items[1])
	}
	if _, err := source.List(t.Context(), metav1.ListOptions{Continue: "next"}); !apierrors.IsResourceExpired(err) {
		t.Errorf("the failure came as %v", err)
	}
}

func TestTypedDecodingAllocatesLessThanHalf(t *testing.T) {
	data, err := json.Marshal(machine(t, "m", awkward))
	if err != nil {
		t.Fatal(err)
	}
	allocations := func(s runtime.NegotiatedSerializer) float64 {
		decoder := s.SupportedMediaTypes()[0].Serializer
		return testing.AllocsPerRun(100, func() {
			obj, err := runtime.Decode(decoder, data)
			if u, untyped := obj.(*unstructured.Unstructured); untyped {
				informer{kind: machineKind}.decode(u)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
	ordinary := dynamic.ConfigFor(&rest.Config{}).NegotiatedSerializer
	if typed, untyped := allocations(serializer{ordinary, machineKind}), allocations(ordinary); 2*typed > untyped {
		t.Errorf("%.0f allocations, and %.0f the long way", typed, untyped)
	}
}
