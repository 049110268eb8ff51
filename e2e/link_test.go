package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
)

func linkedTo(n *corev1.Node) func(*machinev1.Machine) error {
	return func(m *machinev1.Machine) error {
		return errors.Join(inPhase(running)(m), expect(m.Status.NodeRef != nil && m.Status.NodeRef.UID == n.UID, "nodeRef is %v", m.Status.NodeRef))
	}
}

// outlive waits until a new object would count as younger: the API keeps whole seconds.
func (w *world) outlive(obj metav1.Object) {
	w.eventually(func() error { return expect(time.Since(obj.GetCreationTimestamp().Time) > time.Second, "too soon") })
}

func TestOldNodeWithTheSameAddressIsNotLinked(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	c.spec.IP = "192.0.2.1"
	dead := sandbox.Host{Name: w.name("dead"), IP: c.spec.IP}.Node(corev1.ConditionUnknown)
	foreign := sandbox.Host{Name: w.name("foreign"), IP: c.spec.IP, ProviderID: "other://1"}.Node(corev1.ConditionTrue)
	taken := sandbox.Host{Name: w.name("taken"), IP: c.spec.IP}.Node(corev1.ConditionTrue)
	taken.Annotations = map[string]string{v1alpha1.NodeMachineAnnotation: w.ns + "/earlier"}
	for _, n := range []*corev1.Node{foreign, taken, dead} {
		create(w, n)
	}
	w.outlive(dead)

	m := w.machine("a", c.spec)
	await(w, m, inPhase(provisioned), isFalse(v1alpha1.ConditionNodeLinked, v1alpha1.ReasonWaitingForNode, dead.Name+" is older"))
	fresh := create(w, sandbox.Host{Name: m.Name, IP: c.spec.IP}.Node(corev1.ConditionFalse))
	await(w, m, linkedTo(fresh))
	w.must(errors.Join(refresh(w, fresh), equal("the Node's provider ID", fresh.Spec.ProviderID, "")))

	w.delete(m)
	w.gone(m)
	w.must(expect(w.exists(dead) && w.exists(foreign) && w.exists(taken) && !w.exists(fresh), "the wrong Node was deleted"))
}

func TestOlderNodeIsLinkedOnceReadyAndGivenAProviderID(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	c.spec.IP = "192.0.2.2"
	change(w, c.object, func() { c.object.Spec.SetNodeProviderID = true })
	n := create(w, sandbox.Host{Name: w.name("old"), IP: c.spec.IP}.Node(corev1.ConditionFalse))
	w.outlive(n)
	m := w.machine("a", c.spec)
	await(w, m, inPhase(provisioned), showing("not Ready"))
	w.setReady(n, corev1.ConditionTrue)
	await(w, m, linkedTo(n))
	await(w, n, func(n *corev1.Node) error {
		return equal("the Node's provider ID", n.Spec.ProviderID, *m.Spec.ProviderID)
	})
}

func TestAmbiguousMatchLinksNothing(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	c.spec.IP = "192.0.2.3"
	a, b := w.machine("a", c.spec), w.machine("b", c.spec)
	w.all(2, inPhase(provisioned), func(m *machinev1.Machine) error {
		// A Machine is asked about only once the controller's cache has its address.
		return expect(slices.ContainsFunc(c.Calls("Get"), func(call scripted.Call) bool { return call.Machine.GetOwner().GetName() == m.Name }), "no Get yet")
	})
	n := create(w, sandbox.Host{Name: w.name("node"), IP: c.spec.IP}.Node(corev1.ConditionTrue))
	await(w, a, inPhase(provisioned), isFalse(v1alpha1.ConditionNodeLinked, v1alpha1.ReasonAmbiguousNode, b.Name))
	twin := create(w, sandbox.Host{Name: w.name("twin"), IP: c.spec.IP}.Node(corev1.ConditionTrue))
	w.delete(b)
	w.gone(b)
	await(w, a, inPhase(provisioned), isFalse(v1alpha1.ConditionNodeLinked, v1alpha1.ReasonAmbiguousNode, twin.Name))
	w.delete(twin)
	await(w, a, linkedTo(n))
}

func TestNodeFollowsItsMachine(t *testing.T) {
	w := shared(t)
	m, n := w.running(w.cloud(), "a", func(m *machinev1.Machine) {
		m.Spec.Labels, m.Spec.Annotations = map[string]string{"tier": "gold"}, map[string]string{"note": "hello"}
		m.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule}}
	})
	has := func(tier string, taints int) func(*corev1.Node) error {
		return func(n *corev1.Node) error {
			return errors.Join(equal("the label", n.Labels["tier"], tier), equal("the annotation", n.Annotations["note"], "hello"),
				equal("the number of taints", len(n.Spec.Taints), taints), contains(fmt.Sprint(n.Spec.Taints), "dedicated"),
				equal("the Machine's own label", n.Labels[machinev1.MachineClusterIDLabel], ""))
		}
	}
	await(w, n, has("gold", 1))
	// At first the Machine's own writes still wake it; later only the Node's can.
	for range 5 {
		change(w, n, func() {
			n.Labels, n.Annotations, n.Spec.Taints = nil, nil, []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoExecute}}
		})
		w.within(healsWithin, holding(w, n, has("gold", 2)))
	}
	change(w, m, func() { m.Spec.Labels["tier"], m.Spec.Annotations, m.Spec.Taints = "silver", nil, nil })
	await(w, n, has("silver", 2))
}

func TestBadNodeLabelsAreShownAndKeepTheLink(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	m, n := w.running(c, "a", func(m *machinev1.Machine) {
		m.Spec.Labels = map[string]string{"a": "not valid", "b": "nor this", "c": "or this", "d": "not at all"}
	})
	w.must(errors.Join(refresh(w, n), contains(n.Annotations[v1alpha1.NodeMachineAnnotation], m.Name),
		isFalse(v1alpha1.ConditionNodeLinked, v1alpha1.ReasonNodeUpdateFailed, "nor this")(m)))
	w.called(c, "Get", 8)
	version := m.ResourceVersion
	w.must(refresh(w, m))
	w.must(equal("the Machine's version", m.ResourceVersion, version))
}

func TestNodeThatGoesAndComesBackIsLinkedAgain(t *testing.T) {
	w := shared(t)
	m, n := w.running(w.cloud(), "a")
	w.delete(n)
	await(w, m, linkedTo(n), isFalse(v1alpha1.ConditionNodeLinked, v1alpha1.ReasonNodeGone, n.Name))
	await(w, m, linkedTo(create(w, sandbox.Host{Name: n.Name, ProviderID: n.Spec.ProviderID}.Node(corev1.ConditionTrue))))
}

func TestAnotherNodeOfTheSameNameIsNotDeleted(t *testing.T) {
	w := shared(t)
	m, n := w.running(w.cloud(), "a")
	w.delete(n)
	other := create(w, sandbox.Host{Name: n.Name, ProviderID: "other://2"}.Node(corev1.ConditionTrue))
	await(w, m, isFalse(v1alpha1.ConditionNodeLinked, v1alpha1.ReasonNodeGone, n.Name))
	w.delete(m)
	w.gone(m)
	w.must(errors.Join(refresh(w, other), equal("cordoned", other.Spec.Unschedulable, false)))
}
