package explain

import (
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/authority"
	"github.com/millwright-dev/millwright/controller/internal/brake"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/plugin/cluster"
)

// Wanted is how many Machines a set should have.
func Wanted(set *machinev1.MachineSet) int32 { return ptr.Deref(set.Spec.Replicas, 1) }

func observed(set *machinev1.MachineSet) bool { return set.Status.ObservedGeneration >= set.Generation }

// Settled reports whether a set has just the Machines that its current spec asks for, all available.
func Settled(set *machinev1.MachineSet) bool {
	s := set.Status
	upToDate := condition.Get(s.Conditions, v1alpha1.ConditionUpToDate)
	return observed(set) && set.DeletionTimestamp == nil && s.Replicas == Wanted(set) && s.AvailableReplicas == s.Replicas &&
		condition.Get(s.Conditions, v1alpha1.ConditionReconciled).Status != corev1.ConditionFalse &&
		(upToDate.Status != corev1.ConditionFalse || upToDate.Reason == v1alpha1.ReasonOldMachinesKept)
}

// HasFailed reports whether a Machine of a set's current spec has failed.
func (e Explainer) HasFailed(set *machinev1.MachineSet) bool {
	if !observed(set) {
		return false // A scale-down takes Failed members first.
	}
	digest, b, trying := brake.Digest(set), brake.Of(set), false
	for _, m := range e.Members(set) {
		corrected := brake.FailedAsInvalid(m) && brake.Outdated(set, digest, m)
		if m.DeletionTimestamp != nil || corrected {
			continue
		}
		if phase(m) == machinev1.PhaseFailed {
			return true
		}
		// One that has run since the brake went on is about to lift it.
		trying = trying || m.Status.NodeRef == nil || b != nil && !m.CreationTimestamp.Before(&b.Since)
	}
	// A health check deletes a Failed member at once, and only the brake remembers it.
	return b != nil && b.Template == digest && b.Reason == v1alpha1.ReasonInvalidConfiguration && !trying
}

// Set explains a set, and those of its Machines that are not ready.
func (e Explainer) Set(set *machinev1.MachineSet) Answer {
	own := e.SetAlone(set)
	causes := slices.Concat(own.Causes, e.sharedCauses(e.Members(set)))
	if len(causes) > 1 { // Any other cause says more.
		causes = slices.DeleteFunc(causes, func(c Cause) bool { return c.Reason == ReasonScaling })
	}
	return e.answer(cluster.Set, set, own.Summary, causes)
}

func (e Explainer) sharedCauses(machines []*machinev1.Machine) []Cause {
	var causes []Cause
	for _, m := range machines {
		for _, c := range e.Machine(m).Causes {
			c.Members = []string{m.Name}
			causes = append(causes, c)
		}
	}
	return gather(causes)
}

// SetAlone leaves the Machines out.
func (e Explainer) SetAlone(set *machinev1.MachineSet) Answer {
	var causes []Cause
	switch {
	case authority.HandedOver(set.Status.AuthoritativeAPI):
		causes = []Cause{handedOver}
	case set.DeletionTimestamp != nil:
		causes = []Cause{{State: Progressing, Reason: ReasonDeleting, Meaning: "it is being deleted", Since: set.DeletionTimestamp.Time}}
	default:
		causes = slices.Concat(e.scaling(set), e.preflight(set), e.brake(set), e.roll(set))
	}
	if len(causes) == 0 && !Settled(set) {
		c := Cause{State: Progressing, Reason: ReasonScaling, Meaning: fmt.Sprintf("Machines: %d wanted, %d present, %d available", Wanted(set), set.Status.Replicas, set.Status.AvailableReplicas)}
		c.then(fmt.Sprintf("A Machine is available once its Node has been Ready for %ds", set.Spec.MinReadySeconds))
		causes = append(causes, c)
	}
	return e.answer(cluster.Set, set, fmt.Sprintf("%d/%d ready", set.Status.ReadyReplicas, Wanted(set)), causes)
}

func (e Explainer) scaling(set *machinev1.MachineSet) []Cause {
	if !observed(set) {
		return []Cause{e.notObserved(time.Time{})}
	}
	reconciled := condition.Get(set.Status.Conditions, v1alpha1.ConditionReconciled)
	if reconciled.Status != corev1.ConditionFalse {
		return nil
	}
	c := from(reconciled)
	c.Meaning = "its spec is not valid, so it does not scale"
	if c.Reason == v1alpha1.ReasonScalingFailed {
		c.Meaning = "it cannot create or delete Machines"
		c.then("It is tried again every few seconds")
	}
	c.step("Mend what the message names", e.on(cluster.Set, set, "edit"))
	return []Cause{c}
}

func (e Explainer) preflight(set *machinev1.MachineSet) []Cause {
	valid := condition.Get(set.Status.Conditions, v1alpha1.ConditionTemplateValid)
	c, edit := from(valid), e.on(cluster.Set, set, "edit")
	c.State = Warning // Preflight holds nothing back.
	switch {
	case valid.Reason == v1alpha1.ReasonValidWithWarnings:
		c.Meaning = "its template works, with warnings"
		c.step("Correct or remove what they name", edit)
	case valid.Type == "", valid.Status == corev1.ConditionTrue, valid.Reason == v1alpha1.ReasonUnsupported:
		return nil
	default:
		e.blocker(&c, &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace}, Spec: set.Spec.Template.Spec}, edit)
		if valid.Status == corev1.ConditionFalse {
			c.Meaning = "its template fails preflight: " + c.Meaning
		} else {
			c.Meaning = "its template could not be checked: " + c.Meaning
		}
		c.then("The template is checked again when it changes, and now and then; no create is held back")
	}
	return []Cause{c}
}

func (e Explainer) brake(set *machinev1.MachineSet) []Cause {
	b := brake.Of(set)
	if b == nil || b.Template != brake.Digest(set) {
		return nil
	}
	c := Cause{State: Blocked, Reason: ReasonBrakeOn, Meaning: "the brake is on, as its Machines never come to run", Message: b.Cause, Since: b.Since.Time}
	if b.Reason == v1alpha1.ReasonInvalidConfiguration {
		c.Meaning = "the brake is on, as its Machines fail as invalid"
	}
	if set.Status.Replicas < Wanted(set) {
		c.thenAt("One replacement is made", b.Next.Time)
	} else {
		c.then("No replacement is due until a member is deleted")
	}
	c.then("The brake lifts when the template changes, or a new member runs")
	c.step("Correct the template", e.on(cluster.Set, set, "edit"))
	c.step("Or mend the cause elsewhere, delete any Failed members, and lift the brake", e.on(cluster.Set, set, "annotate", v1alpha1.BrakeAnnotation+"-"))
	return []Cause{c}
}

func (e Explainer) roll(set *machinev1.MachineSet) []Cause {
	upToDate := condition.Get(set.Status.Conditions, v1alpha1.ConditionUpToDate)
	if upToDate.Status != corev1.ConditionFalse {
		return nil
	}
	c, edit := from(upToDate), e.on(cluster.Set, set, "edit")
	switch c.Reason {
	case v1alpha1.ReasonInProgress:
		c.State, c.Meaning = Progressing, "it is replacing its old Machines"
		c.then("Old Machines go as new ones become available")
		c.step("Nothing is needed but to wait", e.kubectl(set.Namespace, "millwright", "wait", "machineset/"+set.Name))
	case v1alpha1.ReasonRollStalled:
		c.State, c.Meaning = Blocked, "its roll has stalled on a Machine that cannot start, or cannot go"
		c.then("The roll goes on when that Machine does")
		c.step("If it is a new Machine, correct the template, or put the old one back", edit)
	case v1alpha1.ReasonOldMachinesKept:
		c.State, c.Meaning = Warning, "some Machines differ from its template, and no roll will replace them"
		c.then("They are replaced when the template's providerSpec next changes")
		c.step("To replace one sooner, find it here and delete it", e.kubectl(set.Namespace, "millwright", "status"))
	default:
		c.State, c.Meaning = Blocked, "it cannot roll"
		c.step("Correct the annotation that the message names", edit)
	}
	return []Cause{c}
}
