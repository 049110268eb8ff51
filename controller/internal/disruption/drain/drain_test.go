package drain

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

// api answers a client in its own goroutine, with no socket.
type api struct{ *http.ServeMux }

func (a api) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	a.ServeHTTP(reply, r)
	return reply.Result(), nil
}

func answer[T any](a api, pattern string, status int, body T) {
	a.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // The client would object.
	})
}

func newDrainer(t *testing.T, cached ...client.Object) (*Drainer, api) {
	a := api{http.NewServeMux()}
	core, err := corev1client.NewForConfig(&rest.Config{Host: "api.invalid", Transport: a, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
	if err != nil {
		t.Fatal(err)
	}
	return New(core, fake.NewClientBuilder().WithObjects(cached...).Build(), clocktesting.NewFakeClock(now)), a
}

func TestCordon(t *testing.T) {
	const earlier, fresh = "2030-01-02T03:04:05Z", "2030-01-02T04:04:06Z"
	type state struct {
		cordoned, marked bool
		began, balancers string
	}
	for name, c := range map[string]struct {
		purpose      Purpose
		before, want state
	}{
		"a deletion":                  {want: state{true, false, fresh, "true"}},
		"its next pass":               {before: state{true, false, earlier, "true"}, want: state{true, false, earlier, "true"}},
		"of a Node that was cordoned": {before: state{cordoned: true, balancers: "own"}, want: state{true, false, fresh, "own"}},
		"in the middle of an update":  {before: state{true, true, earlier, ""}, want: state{true, false, earlier, "true"}},
		"after someone let pods in":   {before: state{began: earlier}, want: state{true, false, fresh, "true"}},
		"an update":                   {purpose: ForUpdate, want: state{true, true, fresh, ""}},
		"an update claims no other's": {purpose: ForUpdate, before: state{cordoned: true}, want: state{true, false, fresh, ""}},
	} {
		n := nodeThatIs("")
		n.Spec.Unschedulable, n.Annotations = c.before.cordoned, map[string]string{v1alpha1.DrainBeganAnnotation: c.before.began}
		if c.before.marked {
			n.Annotations[v1alpha1.CordonedForUpdateAnnotation] = ""
		}
		if c.before.balancers != "" {
			n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: c.before.balancers}
		}
		d, _ := newDrainer(t, n)
		stored := &corev1.Node{}
		began, err := d.Cordon(t.Context(), n, c.purpose)
		if err == nil {
			err = d.client.Get(t.Context(), client.ObjectKeyFromObject(n), stored)
		}
		got := state{
			stored.Spec.Unschedulable, metav1.HasAnnotation(stored.ObjectMeta, v1alpha1.CordonedForUpdateAnnotation),
			stored.Annotations[v1alpha1.DrainBeganAnnotation], stored.Labels[corev1.LabelNodeExcludeBalancers],
		}
		if written := stored.ResourceVersion != n.ResourceVersion; err != nil || got != c.want || began.Format(time.RFC3339) != got.began || written != (c.before != c.want) {
			t.Errorf("%s: got %+v, written: %v, %v", name, got, written, err)
		}
	}
}

func TestARefusedEvictionIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		code  int
		cause metav1.StatusCause
		want  Result
	}{
		"gone already":            {code: http.StatusNotFound, want: Result{v1alpha1.ReasonDraining, "waiting for pods to stop: ns/p"}},
		"its namespace is going":  {http.StatusForbidden, metav1.StatusCause{Type: corev1.NamespaceTerminatingCause}, Result{v1alpha1.ReasonDraining, "waiting for pods to stop: ns/p"}},
		"a budget":                {http.StatusTooManyRequests, metav1.StatusCause{Type: policyv1.DisruptionBudgetCause, Message: "budget b"}, Result{v1alpha1.ReasonEvictionRefused, "cannot evict ns/p: budget b"}},
		"two budgets, or a fault": {code: http.StatusInternalServerError, want: Result{"DrainError", "cannot evict ns/p: no"}},
	} {
		n := nodeThatIs("")
		d, a := newDrainer(t, n)
		answer(a, "GET /api/v1/pods", http.StatusOK, corev1.PodList{Items: []corev1.Pod{podWith("p")}})
		answer(a, "POST /api/v1/namespaces/ns/pods/p/eviction", c.code, metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(c.code), Message: "no",
			Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{c.cause}},
		})
		if got := d.Pass(t.Context(), n, ForDeletion, time.Time{}); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhichVolumesHoldADrain(t *testing.T) {
	const csiName = "kubernetes.io/csi/driver^handle"
	using := func(source corev1.VolumeSource) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}} }
	}
	claiming := func(name string) func(*corev1.Pod) {
		return using(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
	}
	for name, c := range map[string]struct {
		inStatus   bool
		purpose    Purpose
		attachedTo string
		ready      corev1.ConditionStatus
		pod        edits
		want       string
	}{
		"none":                        {},
		"attached":                    {inStatus: true, attachedTo: "n", want: csiName + ", pv"},
		"being detached":              {attachedTo: "n", want: "pv"},
		"with no attachment":          {inStatus: true, want: csiName},
		"attached to another Node":    {attachedTo: "other"},
		"on an unreachable Node":      {inStatus: true, attachedTo: "n", ready: corev1.ConditionUnknown},
		"before a reboot":             {inStatus: true, attachedTo: "n", purpose: ForUpdate},
		"a DaemonSet's":               {inStatus: true, attachedTo: "n", pod: edits{ownedBy("DaemonSet"), claiming("p-data")}},
		"its ephemeral one":           {inStatus: true, attachedTo: "n", pod: edits{ownedBy("DaemonSet"), using(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}})}},
		"that of a pod that is stuck": {inStatus: true, attachedTo: "n", pod: edits{overdueBy(time.Hour), claiming("p-data")}},
		"beside one that stays":       {attachedTo: "n", pod: edits{ownedBy("DaemonSet"), claiming("other")}, want: "pv"},
	} {
		n, pods := nodeThatIs(c.ready), corev1.PodList{}
		if c.inStatus {
			n.Status.VolumesAttached = []corev1.AttachedVolume{{Name: csiName}}
		}
		if c.pod != nil {
			pods.Items = append(pods.Items, podWith("p", c.pod...))
		}
		d, a := newDrainer(t, n, &storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: "a"},
			Spec:       storagev1.VolumeAttachmentSpec{NodeName: c.attachedTo, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv")}},
		})
		var volume corev1.PersistentVolume
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "driver", VolumeHandle: "handle"}
		answer(a, "GET /api/v1/pods", http.StatusOK, pods)
		answer(a, "GET /api/v1/namespaces/ns/persistentvolumeclaims/p-data", http.StatusOK, corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv"}})
		answer(a, "GET /api/v1/persistentvolumes/pv", http.StatusOK, volume)
		if got := d.Pass(t.Context(), n, c.purpose, time.Time{}); strings.TrimPrefix(got.Message, "waiting for volumes to detach: ") != c.want || got.Done() != (c.want == "") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestDrainsTakeTurnsWhenPodsAreSlowToList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, a := newDrainer(t)
		d.clock, d.lists.judgedAt = clock.RealClock{}, time.Now() // The last list was quick.
		var lists atomic.Int32
		answered, results := make(chan struct{}), make(chan Result)
		a.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, _ *http.Request) {
			lists.Add(1)
			<-answered
			fmt.Fprint(w, "{}")
		})
		for range maxLists + 1 {
			go func() {
				_, result := d.podsOn(t.Context(), nodeThatIs(""), false)
				results <- result
			}()
		}
		if last := <-results; !strings.Contains(last.Message, "waiting for its turn") || lists.Load() != maxLists {
			t.Errorf("with %d lists under way, got %+v", lists.Load(), last)
		}
		close(answered)
		for range maxLists {
			if result := <-results; !result.Done() {
				t.Errorf("got %+v", result)
			}
		}
	})
}
