package e2e

import (
	"context"
	"fmt"
	"sync/atomic"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// cloud is a scripted actuator that serves a kind of its own.
type cloud struct {
	*scripted.Actuator

	object *v1alpha1.Actuator
	spec   scripted.Spec
}

var clouds atomic.Int32

func (w *world) cloud(edits ...func(*actuatorv1.GetInfoResponse)) *cloud {
	w.Helper()
	name := w.name(fmt.Sprint("cloud", clouds.Add(1)))
	info := &actuatorv1.GetInfoResponse{Name: "scripted", Version: "v1.2.3", Capabilities: []actuatorv1.Capability{
		actuatorv1.Capability_CAPABILITY_PLACE, actuatorv1.Capability_CAPABILITY_WATCH, actuatorv1.Capability_CAPABILITY_UPDATE,
	}}
	for _, edit := range edits {
		edit(info)
	}
	a, err := scripted.Start(w.Context(), w.Socket(name), info)
	w.must(err)
	c := &cloud{a, &v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: name}}, scripted.Spec{Kind: name}}
	w.must(w.Register(w.Context(), name, v1alpha1.ActuatorSpec{Endpoint: w.Socket(name), ProviderSpecKinds: []string{name}}))
	w.Cleanup(func() {
		a.Stop()
		// Its Machines would keep a shared controller busy for the rest of the run.
		ctx := context.WithoutCancel(w.Context())
		_ = w.Client.Delete(ctx, c.object)
	})
	return c
}

// called wakes the namespace's Machines until a method has been called n more times.
func (w *world) called(c *cloud, method string, n int) {
	w.Helper()
	want := len(c.Calls(method)) + n
	w.eventually(func() error {
		for _, m := range w.machines() {
			c.Nudge(w.ns, m.Name)
		}
		return expect(len(c.Calls(method)) >= want, "%s was called %d times, not %d", method, len(c.Calls(method)), want)
	})
}

// running makes a Machine on a scripted cloud, and its Node.
func (w *world) running(c *cloud, suffix string, edits ...func(*machinev1.Machine)) (*machinev1.Machine, *corev1.Node) {
	w.Helper()
	m := w.machine(suffix, c.spec, edits...)
	return m, w.join(m)
}

// join is a kubelet that registers a Machine's Node.
func (w *world) join(m *machinev1.Machine) *corev1.Node {
	w.Helper()
	await(w, m, inPhase(machinev1.PhaseProvisioned))
	n := create(w, sandbox.Host{Name: m.Name, ProviderID: *m.Spec.ProviderID}.Node(corev1.ConditionTrue))
	await(w, m, inPhase(machinev1.PhaseRunning))
	return n
}

func (w *world) setReady(n *corev1.Node, ready corev1.ConditionStatus) {
	w.Helper()
	patch := client.MergeFrom(n.DeepCopy())
	n.Status.Conditions = sandbox.Host{}.Node(ready).Status.Conditions
	w.must(w.Client.Status().Patch(w.Context(), n, patch))
}
