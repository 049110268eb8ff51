package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/vcenter"
)

// patience is long enough for a busy machine, and far shorter than a resync.
const patience = 60 * time.Second

// world is one test's namespace in a sandbox.
type world struct {
	testing.TB
	*sandbox.Sandbox

	ns string

	mu sync.Mutex
	// seen is every version of every Machine in the namespace.
	seen []machinev1.Machine
}

var worlds atomic.Int32

// shared is for tests that leave the sandbox's processes alone.
func shared(t *testing.T) *world {
	t.Parallel()
	return enter(t, ours)
}

func sharedOpenShift(t *testing.T) *world {
	t.Parallel()
	return enter(t, openShift)
}

// private is for tests that stop processes, or disturb the whole cluster.
func private(t *testing.T) *world { return privateOn(t, startOnOurCRDs) }

func privateOn(t *testing.T, start func() (*sandbox.Sandbox, error)) *world {
	t.Parallel()
	return enter(t, func() (*sandbox.Sandbox, error) {
		s, err := start()
		t.Cleanup(func() {
			if err := stop(s); err != nil {
				t.Error(err)
			}
		})
		return s, err
	})
}

func enter(t testing.TB, from func() (*sandbox.Sandbox, error)) *world {
	s, err := from()
	if err != nil {
		t.Fatal(err)
	}
	w := &world{TB: t, Sandbox: s, ns: fmt.Sprintf("t%03d", worlds.Add(1))}
	w.must(s.AddNamespace(t.Context(), w.ns))
	var none machinev1.MachineList
	w.must(s.Client.List(t.Context(), &none, client.InNamespace(w.ns)))
	// The API server drops a watch that falls behind on a busy machine.
	events, err := toolswatch.NewRetryWatcherWithContext(t.Context(), none.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			return s.Client.Watch(ctx, &machinev1.MachineList{}, &client.ListOptions{Namespace: w.ns, Raw: &opts})
		},
	})
	w.must(err)
	go func() {
		for event := range events.ResultChan() {
			if m, ok := event.Object.(*machinev1.Machine); ok {
				w.mu.Lock()
				w.seen = append(w.seen, *m)
				w.mu.Unlock()
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			lines := w.logLines(w.ns)
			t.Log("\n" + strings.Join(lines[max(0, len(lines)-30):], "\n"))
		}
	})
	return w
}

// name makes a name that is unique in the sandbox, as those of Nodes and VMs must be.
func (w *world) name(suffix string) string { return w.ns + "-" + suffix }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) eventually(holds func() error) {
	w.Helper()
	w.within(patience, holds)
}

func (w *world) within(limit time.Duration, holds func() error) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), limit)
	defer cancel()
	w.must(sandbox.Until(ctx, holds))
}

func create[T client.Object](w *world, obj T) T {
	w.Helper()
	w.must(w.Client.Create(w.Context(), obj))
	return obj
}

func (w *world) delete(obj client.Object, opts ...client.DeleteOption) {
	w.Helper()
	w.must(w.Client.Delete(w.Context(), obj, opts...))
}

// refresh reads into a zeroed object, as decoding keeps what the new version lacks.
func refresh[T any, P object[T]](w *world, obj P) error {
	var fresh T
	if err := w.Client.Get(w.Context(), client.ObjectKeyFromObject(obj), P(&fresh)); err != nil {
		return err
	}
	*obj = fresh
	return nil
}

type object[T any] interface {
	*T
	client.Object
}

// await waits until every check holds, and leaves that version in obj.
func await[T any, P object[T]](w *world, obj P, checks ...func(P) error) {
	w.Helper()
	w.eventually(holding(w, obj, checks...))
}

func holding[T any, P object[T]](w *world, obj P, checks ...func(P) error) func() error {
	return func() error {
		errs := []error{refresh(w, obj)}
		for _, check := range checks {
			errs = append(errs, check(obj))
		}
		return errors.Join(errs...)
	}
}

func change[T any, P object[T]](w *world, obj P, edit func()) {
	w.Helper()
	w.must(tryChange(w, obj, edit))
}

func tryChange[T any, P object[T]](w *world, obj P, edit func()) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	return retry.RetryOnConflict(backoff, func() error {
		if err := refresh(w, obj); err != nil {
			return err
		}
		edit()
		return w.Client.Update(w.Context(), obj)
	})
}

func (w *world) annotate(m *machinev1.Machine, key, value string) {
	w.Helper()
	change(w, m, func() { metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value) })
}

func (w *world) exists(obj client.Object) bool {
	w.Helper()
	err := w.Client.Get(w.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object))
	if !apierrors.IsNotFound(err) {
		w.must(err)
	}
	return err == nil
}

func (w *world) gone(obj client.Object) {
	w.Helper()
	w.eventually(func() error { return expect(!w.exists(obj), "%s still exists", obj.GetName()) })
}

// machine creates a Machine.
func (w *world) machine(suffix string, providerSpec any, edits ...func(*machinev1.Machine)) *machinev1.Machine {
	w.Helper()
	m := sandbox.Machine(w.ns, w.name(suffix), providerSpec)
	for _, edit := range edits {
		edit(m)
	}
	return create(w, m)
}

func (w *world) machines() []machinev1.Machine {
	w.Helper()
	var list machinev1.MachineList
	w.must(w.Client.List(w.Context(), &list, client.InNamespace(w.ns)))
	return list.Items
}

// all waits for exactly n Machines, each passing the checks.
func (w *world) all(n int, checks ...func(*machinev1.Machine) error) (machines []machinev1.Machine) {
	w.Helper()
	w.eventually(func() error {
		machines = w.machines()
		for i := range machines {
			for _, check := range checks {
				if err := check(&machines[i]); err != nil {
					return err
				}
			}
		}
		return expect(len(machines) == n, "there are %d Machines, not %d", len(machines), n)
	})
	return machines
}

// history returns every version of a Machine, up to the one given at least.
func (w *world) history(m *machinev1.Machine) (versions []machinev1.Machine) {
	w.Helper()
	w.eventually(func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		versions = slices.DeleteFunc(slices.Clone(w.seen), func(v machinev1.Machine) bool { return v.UID != m.UID })
		return expect(slices.ContainsFunc(versions, func(v machinev1.Machine) bool { return v.ResourceVersion == m.ResourceVersion }),
			"the watch has not caught up")
	})
	return versions
}

func (w *world) neverFailed(m *machinev1.Machine) {
	w.Helper()
	for _, v := range w.history(m) {
		w.must(expect(phase(&v) != failed, "%s was Failed: %s", m.Name, progress(&v)))
	}
}

// event waits for an event about an object.
func (w *world) event(obj client.Object, reason, text string) {
	w.Helper()
	w.eventually(func() error {
		var events corev1.EventList
		w.must(w.Client.List(w.Context(), &events, client.InNamespace(w.ns), client.MatchingFields{"involvedObject.name": obj.GetName(), "reason": reason}))
		return expect(slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }),
			"none of %d %s events says %q", len(events.Items), reason, text)
	})
}

func (w *world) logLines(texts ...string) []string {
	return slices.DeleteFunc(strings.Split(w.Logs(1<<30), "\n"), func(line string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) })
	})
}

func (w *world) kubectl(stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"),
		append([]string{"--kubeconfig", w.Kubeconfig, "--cache-dir", filepath.Join(w.Dir, "kubectl"), "--namespace", w.ns}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %v: %w: %s", args, err, out)
	}
	return string(out), err
}

// vcenter gives the test a vCenter of its own, and points the namespace's Secret at it.
func (w *world) vcenter() *vcenter.Server {
	w.Helper()
	vc, err := w.NewVCenter()
	w.must(err)
	w.setCredentials(vc.Credentials())
	return vc
}

func (w *world) setCredentials(data map[string][]byte) {
	w.Helper()
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: sandbox.VSphereSecret}}
	change(w, s, func() { s.Data = data })
}
