package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
)

// pod runs a pod, labelled app=name, on a Ready Node.
func (w *world) pod(n *corev1.Node, name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	w.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			NodeName: n.Name, TerminationGracePeriodSeconds: new(int64(3600)), Containers: []corev1.Container{{Name: "main", Image: "app"}},
		},
	}
	for _, edit := range edits {
		edit(pod)
	}
	await(w, create(w, pod), func(p *corev1.Pod) error { return equal("the pod's phase", p.Status.Phase, corev1.PodRunning) })
	return pod
}

// protect puts a pod under a budget that allows no disruption.
func (w *world) protect(pod *corev1.Pod) *policyv1.PodDisruptionBudget {
	w.Helper()
	budget := create(w, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: pod.Name + "-budget"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
	})
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
	w.must(w.Client.Status().Update(w.Context(), budget))
	return budget
}

func TestDeletionTakesItsStepsInOrder(t *testing.T) {
	onBothCRDs(t, func(w *world) {
		c := w.cloud()
		m, n := w.running(c, "a", func(m *machinev1.Machine) {
			m.Spec.LifecycleHooks.PreDrain = []machinev1.LifecycleHook{{Name: "EtcdQuorum", Owner: "etcd-operator"}}
			m.Spec.LifecycleHooks.PreTerminate = []machinev1.LifecycleHook{{Name: "Backup", Owner: "backup-operator"}}
		})
		app := w.pod(n, "app")
		daemon := w.pod(n, "daemon", func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "d", UID: "1", Controller: new(true)}}
		})
		mirror := w.pod(n, "mirror", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} })
		await(w, m, isFalse(machinev1.MachineDrainable, machinev1.MachineHookPresent, "EtcdQuorum"))

		w.delete(m)
		await(w, m, inPhase(deleting), showing("preDrain hook EtcdQuorum (owner etcd-operator)"))
		w.must(errors.Join(refresh(w, n), expect(!n.Spec.Unschedulable && w.exists(app), "the drain began under a preDrain hook")))

		change(w, m, func() { m.Spec.LifecycleHooks.PreDrain = nil })
		await(w, m, isTrue(machinev1.MachineDrained), showing("preTerminate hook Backup"))
		w.must(errors.Join(refresh(w, n),
			expect(n.Spec.Unschedulable && !w.exists(app), "the Node was not drained"),
			expect(w.exists(daemon) && w.exists(mirror), "a pod that belongs to the Node was evicted"),
			equal("Deletes under a preTerminate hook", len(c.Calls("Delete")), 0)))

		c.Play(always("Delete", scripted.In(stateDeleting), nil))
		change(w, m, func() { m.Spec.LifecycleHooks.PreTerminate = nil })
		w.called(c, "Delete", 3)
		await(w, m, isFalse(v1alpha1.ConditionInstanceDeleted, v1alpha1.ReasonInProgress, ""))
		w.must(expect(w.exists(n), "the Node went before the instance"))

		c.Play(nil)
		w.gone(m)
		w.must(expect(!w.exists(n), "the Node is left"))
	})
}

func TestSkippedDrainStillHonoursHooks(t *testing.T) {
	w := shared(t)
	m, n := w.running(w.cloud(), "a", func(m *machinev1.Machine) {
		m.Annotations = map[string]string{v1alpha1.ExcludeNodeDrainingAnnotation: "false"}
		m.Spec.LifecycleHooks.PreDrain = []machinev1.LifecycleHook{{Name: "Wait", Owner: "someone"}}
	})
	pod := w.pod(n, "app")
	w.delete(m)
	await(w, m, inPhase(deleting), showing("preDrain hook Wait"))
	w.must(refused(tryChange(w, m, func() { m.Spec.LifecycleHooks.PreTerminate = m.Spec.LifecycleHooks.PreDrain }), "once deletion has begun"))
	change(w, m, func() { m.Spec.LifecycleHooks.PreDrain = nil })
	w.gone(m)
	w.must(errors.Join(refresh(w, pod), expect(pod.DeletionTimestamp == nil, "the pod was evicted")))
}

func TestDrainStopsWaitingForADeadKubelet(t *testing.T) {
	w := shared(t)
	m, n := w.running(w.cloud(), "a")
	pod := w.pod(n, "stuck")
	w.setReady(n, corev1.ConditionFalse)
	w.delete(m)
	await(w, m, isFalse(machinev1.MachineDrained, v1alpha1.ReasonDraining, w.ns+"/stuck"))
	w.must(errors.Join(refresh(w, pod), equal("the grace period", *pod.DeletionGracePeriodSeconds, 3600)))

	w.setReady(n, corev1.ConditionUnknown)
	w.gone(m)
	w.must(expect(w.exists(pod), "the pod was never stuck"))
}

func TestBudgetIsNamedAndOtherDrainsGoOn(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	blocked, blockedNode := w.running(c, "blocked")
	free, freeNode := w.running(c, "free")
	w.protect(w.pod(blockedNode, "database"))
	beside := w.pod(blockedNode, "web")
	w.pod(freeNode, "cache")

	w.delete(blocked)
	await(w, blocked, isFalse(machinev1.MachineDrained, v1alpha1.ReasonEvictionRefused, w.ns+"/database"), showing("database-budget"))
	w.event(blocked, "DrainBlocked", "database-budget")
	w.gone(beside)
	w.delete(free)
	w.gone(free)

	w.annotate(blocked, v1alpha1.DrainTimeoutAnnotation, "10 minutes")
	await(w, blocked, isFalse(machinev1.MachineDrained, v1alpha1.ReasonInvalidAnnotation, `not "10 minutes"`))
	w.annotate(blocked, v1alpha1.DrainTimeoutAnnotation, "1h")
	await(w, blocked, isFalse(machinev1.MachineDrained, v1alpha1.ReasonEvictionRefused, ""))
	w.annotate(blocked, v1alpha1.DrainTimeoutAnnotation, "2s")
	w.gone(blocked)
	w.event(blocked, "DrainTimedOut", "database-budget")
}

// No other test on the shared sandbox has control-plane Nodes.
func TestControlPlaneDrainsOneAtATime(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	nodes, budgets := map[string]*corev1.Node{}, map[string]*policyv1.PodDisruptionBudget{}
	var machines []*machinev1.Machine
	for name, role := range map[string]string{"a": "master", "b": "control-plane", "c": "control-plane"} {
		m, n := w.running(c, name, func(m *machinev1.Machine) {
			m.Spec.Labels = map[string]string{"node-role.kubernetes.io/" + role: ""}
			m.Spec.LifecycleHooks.PreTerminate = []machinev1.LifecycleHook{{Name: "Wait", Owner: "someone"}}
		})
		nodes[m.Name], budgets[m.Name], machines = n, w.protect(w.pod(n, "etcd-"+name)), append(machines, m)
	}
	first, second := machines[0], machines[1]
	w.delete(first)
	w.delete(second)

	draining := isFalse(machinev1.MachineDrained, v1alpha1.ReasonEvictionRefused, "")
	w.eventually(func() error {
		first, second = second, first
		return errors.Join(holding(w, first, draining)(),
			holding(w, second, isFalse(machinev1.MachineDrained, v1alpha1.ReasonWaitingForControlPlane, first.Name))())
	})
	w.must(errors.Join(refresh(w, nodes[second.Name]), equal("the second cordon", nodes[second.Name].Spec.Unschedulable, false)))
	// Its drain has not begun, so it cannot time out.
	change(w, second, func() {
		second.Annotations[v1alpha1.DrainTimeoutAnnotation], second.Spec.LifecycleHooks.PreTerminate = "0s", nil
	})
	await(w, second, isTrue(machinev1.MachineTerminable), isFalse(machinev1.MachineDrained, v1alpha1.ReasonWaitingForControlPlane, ""))
	w.annotate(second, v1alpha1.DrainTimeoutAnnotation, "1h")
	w.delete(budgets[first.Name])
	change(w, first, func() { first.Spec.LifecycleHooks.PreTerminate = nil })
	w.gone(first)
	await(w, second, draining)
}

func TestNodeThatJoinsDuringDeletionIsDrained(t *testing.T) {
	w := shared(t)
	m := w.machine("a", w.cloud().spec, func(m *machinev1.Machine) {
		m.Spec.LifecycleHooks.PreTerminate = []machinev1.LifecycleHook{{Name: "Wait", Owner: "someone"}}
	})
	await(w, m, inPhase(provisioned))
	w.delete(m)
	await(w, m, showing("preTerminate"))
	n := sandbox.Host{Name: m.Name, ProviderID: *m.Spec.ProviderID}.Node(corev1.ConditionTrue)
	await(w, create(w, n), func(n *corev1.Node) error { return expect(n.Spec.Unschedulable, "the Node is not cordoned") })
	change(w, m, func() { m.Spec.LifecycleHooks.PreTerminate = nil })
	w.gone(n)
}

func TestDrainsTakeTurnsWhenPodsAreSlowToList(t *testing.T) {
	const atOnce = 4
	w := private(t)
	c := w.cloud()
	var machines []*machinev1.Machine
	for i := range atOnce + 1 {
		m, _ := w.running(c, fmt.Sprint("m", i))
		machines = append(machines, m)
	}
	slow, speedUp := context.WithCancel(w.Context())
	defer speedUp()
	var lists atomic.Int32
	w.Tap.Intercept(func(reply http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.URL.Path == "/api/v1/pods" {
			lists.Add(1)
			<-slow.Done()
		}
		apiServer.ServeHTTP(reply, r)
	})

	for _, m := range machines[:atOnce] {
		w.delete(m)
	}
	w.eventually(func() error { return equal("the lists under way", lists.Load(), atOnce) })
	last := machines[atOnce]
	w.delete(last)
	await(w, last, isFalse(machinev1.MachineDrained, v1alpha1.ReasonDraining, "waiting for its turn"))
	w.must(equal("the lists under way", lists.Load(), atOnce))

	speedUp()
	for _, m := range machines {
		w.gone(m)
	}
}
