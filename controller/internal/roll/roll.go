// Package roll replaces a MachineSet's Machines when its providerSpec changes, for
// a set that asks for that, and carries lesser changes to them in place.
package roll

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

// Roll is a set that has opted in.
type Roll struct {
	set                          *machinev1.MachineSet
	replicas, surge, unavailable int
	// A revision is stored as "epoch/digest". The epoch is new each time that rolling
	// is turned on, which voids the revisions that Machines had before.
	epoch string
	// baseline is the digest from then, and stands for that of the Machines from before.
	baseline string
	digest   string
	// frozen is set while the annotations are faulty. No further Machine is then replaced.
	frozen bool
}

// Check finds the faults in a set's annotations.
func Check(set *machinev1.MachineSet) error {
	_, err := read(set)
	return err
}

// read returns nil for a set that does not roll, and a frozen Roll with any error.
func read(set *machinev1.MachineSet) (*Roll, error) {
	r := &Roll{set: set, replicas: int(ptr.Deref(set.Spec.Replicas, 1))}
	var switchErr, surgeErr, unavailableErr error
	text, given := set.Annotations[v1alpha1.RollingUpdateAnnotation]
	if word := strings.ToLower(strings.TrimSpace(text)); !given || word == "false" {
		return nil, nil
	} else if word != "true" {
		switchErr = fmt.Errorf(`annotation %s must be "true" or "false", not %.40q`, v1alpha1.RollingUpdateAnnotation, text)
	}
	r.surge, surgeErr = r.budget(v1alpha1.MaxSurgeAnnotation, 1, 99)
	r.unavailable, unavailableErr = r.budget(v1alpha1.MaxUnavailableAnnotation, 0, 0)
	if r.unavailable == 0 {
		r.surge = max(r.surge, 1) // Or nothing could ever move.
	}
	err := errors.Join(switchErr, surgeErr, unavailableErr)
	r.digest, r.frozen = digest(set.Spec.Template.Spec.ProviderSpec), err != nil
	return r, err
}

// budget reads a count or a percentage. A rounding of 99 rounds that up.
func (r *Roll) budget(key string, fallback, rounding int) (int, error) {
	text, given := r.set.Annotations[key]
	if !given {
		return fallback, nil
	}
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 16)
	if err != nil {
		return 0, fmt.Errorf("annotation %s must be a count or a percentage, not %.40q", key, text)
	}
	if percent {
		return (int(n)*r.replicas + rounding) / 100, nil
	}
	return int(n), nil
}

// Invalid is the error of a set whose annotations cannot be read. It may come with a Roll.
type Invalid struct{ error }

// Begin returns nil for a set that does not roll. It records on the set the
// providerSpec that rolling began with, so that turning it on replaces nothing.
func Begin(ctx context.Context, c client.Writer, set *machinev1.MachineSet) (*Roll, error) {
	r, err := read(set)
	stored, recorded := set.Annotations[v1alpha1.RevisionAnnotation]
	epoch, baseline, _ := strings.Cut(stored, "/")
	before := set.DeepCopy()
	switch {
	case r != nil && baseline != "":
		if r.epoch, r.baseline = epoch, baseline; err != nil {
			return r, Invalid{err}
		}
		return r, nil
	case err != nil:
		return nil, Invalid{err}
	case r != nil:
		r.epoch, r.baseline = rand.Text()[:8], r.digest
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.RevisionAnnotation, r.epoch+"/"+r.baseline)
	case recorded:
		delete(set.Annotations, v1alpha1.RevisionAnnotation)
	default:
		return nil, nil
	}
	return r, c.Patch(ctx, set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Stamp marks a Machine that is about to be made from the template.
func (r *Roll) Stamp(m *machinev1.Machine) {
	if r != nil {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1alpha1.RevisionAnnotation, r.epoch+"/"+r.digest)
		r.inherited().Store(m)
	}
}

func (r *Roll) isOld(m *machinev1.Machine) bool {
	if epoch, revision, _ := strings.Cut(m.Annotations[v1alpha1.RevisionAnnotation], "/"); epoch == r.epoch {
		return revision != r.digest
	}
	return r.baseline != r.digest && digest(m.Spec.ProviderSpec) != r.digest
}
