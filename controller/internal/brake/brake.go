// Package brake keeps a health check and a MachineSet from making and deleting
// Machines that can never run, for ever. Its state is an annotation on the set,
// as the Machines that explain it are soon gone.
package brake

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/lenient"
)

const (
	firstDelay = 10 * time.Second
	maxDelay   = 10 * time.Minute
)

// Brake is the value of the brake annotation. Users' clusters store it, so
// fields may be added but never changed.
type Brake struct {
	// Template is the digest of the template that the brake holds for.
	Template string `json:"template"`
	// Since tells the members that can lift the brake from those made before.
	Since metav1.Time `json:"since"`
	// Next is when the next replacement may be made.
	Next metav1.Time `json:"next"`
	// Replaced counts the replacements so far, each of which doubles the delay.
	Replaced int `json:"replaced"`
	// Replicas is the size up to which a new Machine is a replacement, and not a scale-up.
	Replicas int `json:"replicas"`
	// Reason and Cause describe the last member that did not run.
	Reason string `json:"reason"`
	Cause  string `json:"cause"`
}

// Digest tells one template of a set from another.
func Digest(set *machinev1.MachineSet) string {
	text, _ := json.Marshal(set.Spec.Template) // It was decoded from JSON.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// Of returns the brake that a set has stored, or nil. A damaged one is none,
// which costs one more round of failures at most.
func Of(set *machinev1.MachineSet) *Brake {
	b := &Brake{}
	if json.Unmarshal([]byte(set.Annotations[v1alpha1.BrakeAnnotation]), b) != nil || b.Template == "" {
		return nil
	}
	return b
}

// Store writes a set's brake, nil for none, unless the set has changed since it was read.
func Store(ctx context.Context, c client.Writer, set *machinev1.MachineSet, b *Brake) error {
	before := set.DeepCopy()
	delete(set.Annotations, v1alpha1.BrakeAnnotation)
	if b != nil {
		text, _ := json.Marshal(b) // Strings, numbers and times always encode.
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.BrakeAnnotation, string(text))
	}
	if set.Annotations[v1alpha1.BrakeAnnotation] == before.Annotations[v1alpha1.BrakeAnnotation] {
		return nil
	}
	return c.Patch(ctx, set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Outdated reports whether a member was made from an earlier template. One that
// the set did not make has no digest, and goes by that of the brake it caused.
func Outdated(set *machinev1.MachineSet, digest string, m *machinev1.Machine) bool {
	if stamp := m.Annotations[v1alpha1.TemplateAnnotation]; stamp != "" {
		return stamp != digest
	}
	b := Of(set)
	return b != nil && b.Template != digest
}

// FailedAsInvalid reports whether a Machine's providerSpec could never work.
func FailedAsInvalid(m *machinev1.Machine) bool {
	return ptr.Deref(m.Status.ErrorReason, "") == machinev1.InvalidConfigurationMachineError
}

// Engage returns a set's brake after a member turned out not to run. It goes on
// from b, if that is for the same template.
func Engage(b *Brake, set *machinev1.MachineSet, m *machinev1.Machine, cause string, now time.Time) *Brake {
	if digest := Digest(set); b == nil || b.Template != digest {
		b = &Brake{Template: digest, Since: metav1.NewTime(now).Rfc3339Copy(), Replicas: int(ptr.Deref(set.Spec.Replicas, 1))}
	}
	b.Reason = v1alpha1.ReasonNeverRan
	if FailedAsInvalid(m) {
		b.Reason, cause = v1alpha1.ReasonInvalidConfiguration, ptr.Deref(m.Status.ErrorMessage, "")
	}
	b.Cause = condition.Clip(cause, 1024)
	b.wait(now)
	return b
}

func (b *Brake) wait(now time.Time) {
	delay := min(firstDelay<<min(max(b.Replaced, 0), 10), maxDelay)
	// Rounded up, as the annotation keeps whole seconds.
	b.Next = metav1.NewTime(now.Add(delay + time.Second - 1)).Rfc3339Copy()
}

// Admit says how many of the Machines that a set lacks may be made now, and
// counts them as made. The caller stores the brake before it makes them.
func (b *Brake) Admit(lacking, replicas int, now time.Time) int {
	if b == nil {
		return lacking
	}
	admitted := min(max(replicas-b.Replicas, 0), lacking)
	b.Replicas += admitted
	if admitted < lacking && !now.Before(b.Next.Time) {
		admitted++
		b.Replaced++
		b.wait(now)
	}
	return admitted
}

// Strike engages the brake of a Machine's set, if the Machine is about to be
// remediated without ever having run. The set may never see it fail.
func Strike(ctx context.Context, c client.Client, m *machinev1.Machine, cause string) error {
	// A vanished instance, a spot reclaim say, is no fault of the template.
	neverRan := m.Status.NodeRef == nil && ptr.Deref(m.Status.ErrorReason, "") != v1alpha1.ReasonInstanceMissing
	owner := metav1.GetControllerOf(m)
	if !neverRan || owner == nil || owner.Kind != "MachineSet" {
		return nil
	}
	set := &machinev1.MachineSet{}
	err := c.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: owner.Name}, set)
	if err == nil && set.UID == owner.UID && lenient.Err(set) == nil && !Outdated(set, Digest(set), m) {
		err = Store(ctx, c, set, Engage(Of(set), set, m, cause, time.Now()))
	}
	return client.IgnoreNotFound(err)
}

// Delete remediates a Machine by deleting the very version that was judged.
func Delete(ctx context.Context, c client.Client, m *machinev1.Machine, cause string) error {
	judged := client.Preconditions{UID: &m.UID, ResourceVersion: &m.ResourceVersion}
	if m.Status.NodeRef == nil {
		// The brake must be on before the Machine goes, but not for a deletion that is refused.
		if err := c.Delete(ctx, m.DeepCopy(), judged, client.DryRunAll, client.DisableReadYourWritesConsistency); err != nil {
			return err
		}
		if err := Strike(ctx, c, m, cause); err != nil {
			return err
		}
	}
	return c.Delete(ctx, m.DeepCopy(), judged)
}
