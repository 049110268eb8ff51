// Package roll replaces a MachineSet's Machines when its providerSpec changes, for
// a set that asks for that, and carries lesser changes to them in place.
package roll

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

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
	// switchedOn is false if the annotation says neither "true" nor "false".
	switchedOn bool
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
	r.switchedOn = switchErr == nil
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
