package powercycle

import (
	"context"
	"encoding/json"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	labelsBackup      = "remediation.metal3.io/node-labels-backup"
	annotationsBackup = "remediation.metal3.io/node-annotations-backup"
)

// backUp keeps on the Machine what people and other controllers put on its Node.
func backUp(m *machinev1.Machine, n *corev1.Node) {
	for key, values := range map[string]map[string]string{labelsBackup: n.Labels, annotationsBackup: n.Annotations} {
		text, _ := json.Marshal(values) // Strings always encode.
		m.Annotations[key] = string(text)
	}
}

// restore gives the backup to the Node that came back, whose own values win.
func (c *cycle) restore(ctx context.Context, n *corev1.Node) error {
	merged := func(key string, own map[string]string) map[string]string {
		var saved map[string]string
		_ = json.Unmarshal([]byte(c.machine.Annotations[key]), &saved) // There is none if there was no Node.
		return labels.Merge(saved, own)
	}
	want := n.DeepCopy()
	want.Labels, want.Annotations = merged(labelsBackup, n.Labels), merged(annotationsBackup, n.Annotations)
	if equality.Semantic.DeepEqual(n, want) {
		return nil
	}
	return c.client.Patch(ctx, want, client.MergeFromWithOptions(n, client.MergeFromWithOptimisticLock{}))
}
