package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/node"
)

// link finds a provisioned Machine's Node, and gives it what the Machine says it should have.
func (p *pass) link(ctx context.Context) error {
	n, err := node.Of(ctx, p.cache, p.machine)
	if err == nil && n == nil {
		n, err = p.findNode(ctx)
	}
	if err != nil || n == nil {
		return err
	}

	err = p.syncNode(ctx, n, p.machine.Spec, node.InheritedBy(p.machine))
	if apierrors.IsInvalid(err) {
		// A bad label must not cost the link, on which the drain depends.
		err = cmp.Or(p.syncNode(ctx, n, machinev1.MachineSpec{}, node.Inherited{}), err)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		p.comeBackIn(connectPoll) // The cache is behind.
		return nil
	}
	p.facts.node = n
	linked := condition.True(v1alpha1.ConditionNodeLinked)
	if err != nil {
		linked = condition.Blocked(linked.Type, v1alpha1.ReasonNodeUpdateFailed, fmt.Sprintf("updating Node %s: %s", n.Name, condition.Cause(err)))
		p.comeBackIn(maxBackoff)
	}
	p.facts.note(linked)
	return nil
}

// findNode looks for a Node to link for the first time, and notes why if there is none.
func (p *pass) findNode(ctx context.Context) (*corev1.Node, error) {
	nodes, rivals, err := p.candidates(ctx)
	if err != nil {
		return nil, err
	}
	var fresh, stale []string
	var found *corev1.Node
	for i := range nodes {
		// An old Node that is not Ready may be left from the host's, or the address's, earlier life.
		if n := &nodes[i]; n.CreationTimestamp.Before(&p.machine.CreationTimestamp) && !node.IsReady(n) {
			stale = append(stale, n.Name)
		} else if n.DeletionTimestamp == nil {
			found, fresh = n, append(fresh, n.Name)
		}
	}

	const linked = v1alpha1.ConditionNodeLinked
	switch ref := p.machine.Status.NodeRef; {
	case len(fresh) > 1:
		p.facts.note(condition.Blocked(linked, v1alpha1.ReasonAmbiguousNode, "more than one Node matches: "+condition.Some(fresh)))
	case len(fresh) == 1 && len(rivals) > 0:
		p.facts.note(condition.Blocked(linked, v1alpha1.ReasonAmbiguousNode,
			fmt.Sprintf("Node %s has no provider ID, and its address is also that of Machine %s", found.Name, condition.Some(rivals))))
		p.comeBackIn(maxBackoff)
	case len(fresh) == 1:
		return found, nil
	case ref != nil:
		p.facts.note(condition.Blocked(linked, v1alpha1.ReasonNodeGone, fmt.Sprintf("Node %s no longer exists", ref.Name)))
	case len(stale) > 0:
		p.facts.note(condition.Pending(linked, v1alpha1.ReasonWaitingForNode,
			fmt.Sprintf("waiting for a Node to join; %s is older than the Machine and not Ready", condition.Some(stale))))
	default:
		p.facts.note(condition.Pending(linked, v1alpha1.ReasonWaitingForNode, "waiting for a Node to join"))
	}
	return nil, nil
}

// candidates returns the Nodes that have the Machine's provider ID or, failing
// that, its address. Rivals are other Machines that have such a Node's address.
func (p *pass) candidates(ctx context.Context) (nodes []corev1.Node, rivals []string, err error) {
	if nodes, err = p.nodesBy(ctx, byProviderID, actuator.ProviderID(p.machine)); err != nil || len(nodes) > 0 {
		return nodes, nil, err
	}
	for _, ip := range internalIPs(p.facts.addresses(p.machine)) {
		sharing, err := p.nodesBy(ctx, byAddress, ip)
		if err != nil {
			return nil, nil, err
		}
		if sharing = slices.DeleteFunc(sharing, p.takenByAnother); len(sharing) == 0 {
			continue
		}
		nodes = append(nodes, sharing...)

		var machines machinev1.MachineList
		if err := p.cache.List(ctx, &machines, client.MatchingFields{byAddress: ip}); err != nil {
			return nil, nil, err
		}
		for i := range machines.Items {
			if m := &machines.Items[i]; m.UID != p.machine.UID && phaseOf(m) == machinev1.PhaseProvisioned {
				rivals = append(rivals, m.Name)
			}
		}
	}
	return nodes, rivals, nil
}

func (p *pass) nodesBy(ctx context.Context, index, value string) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	err := p.cache.List(ctx, &nodes, client.MatchingFields{index: value})
	return nodes.Items, err
}

func (p *pass) takenByAnother(n corev1.Node) bool {
	owner, linked := node.MachineOf(&n)
	return linked && owner != p.key()
}

// syncNode only adds: what is removed from the Machine stays on the Node, unless it was inherited.
func (p *pass) syncNode(ctx context.Context, n *corev1.Node, spec machinev1.MachineSpec, inherited node.Inherited) error {
	want := n.DeepCopy()
	inherited.Retire(want, spec)
	want.Labels = labels.Merge(want.Labels, spec.Labels)
	want.Annotations = labels.Merge(want.Annotations, spec.Annotations)
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, v1alpha1.NodeMachineAnnotation, p.key().String())
	for _, taint := range spec.Taints {
		if !slices.ContainsFunc(want.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			want.Spec.Taints = append(want.Spec.Taints, taint)
		}
	}
	if n.Spec.ProviderID == "" {
		if a := actuator.Of(ctx, p.cache, p.machine); a != nil && a.Spec.SetNodeProviderID {
			want.Spec.ProviderID = actuator.ProviderID(p.machine)
		}
	}
	if n.DeletionTimestamp != nil || same(n, want) {
		return nil
	}
	return p.client.Patch(ctx, want, client.MergeFromWithOptions(n, client.MergeFromWithOptimisticLock{}))
}

func internalIPs(addresses []corev1.NodeAddress) []string {
	var ips []string
	for _, a := range addresses {
		if a.Type == corev1.NodeInternalIP && !slices.Contains(ips, a.Address) {
			ips = append(ips, a.Address)
		}
	}
	return ips
}
