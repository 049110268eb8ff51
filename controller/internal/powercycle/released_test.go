package powercycle

import (
	"maps"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/millwright-dev/millwright/controller/internal/kube/golden"
)

func TestNodeIsBackedUpAsReleased(t *testing.T) {
	fenced := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"zone": "a", "infra": ""}, Annotations: map[string]string{"note": `"<é>"`}}}
	m := &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}}}
	backUp(m, fenced)
	golden.Equal(t, "annotations.json", m.Annotations)

	m.Annotations = *golden.Read[map[string]string](t, "annotations.json")
	back := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}}
	c := &cycle{reconciler: &reconciler{client: fake.NewClientBuilder().WithObjects(back).Build()}, machine: m}
	if err := c.restore(t.Context(), back); err != nil {
		t.Fatal(err)
	}
	if err := c.client.Get(t.Context(), client.ObjectKeyFromObject(back), back); err != nil {
		t.Fatal(err)
	}
	if !maps.Equal(back.Labels, fenced.Labels) || !maps.Equal(back.Annotations, fenced.Annotations) {
		t.Errorf("the Node came back with %v and %v", back.Labels, back.Annotations)
	}
}

func TestDeadlineKeepsItsReleasedName(t *testing.T) {
	golden.Equal(t, "deadline-annotation.json", timeoutAnnotation)
}
