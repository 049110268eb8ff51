package agent

import (
	"fmt"
	"strings"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

// Report is the Node's annotations, through which the agent and its pool talk.
type Report struct {
	Desired, Current, First string
	State, Reason, Action   string
	Drain, AppliedDrain     string
	Warning                 string
}

func (r *Report) fields() map[string]*string {
	return map[string]*string{
		v1alpha1.DesiredConfigAnnotation:    &r.Desired,
		v1alpha1.CurrentConfigAnnotation:    &r.Current,
		v1alpha1.FirstConfigAnnotation:      &r.First,
		v1alpha1.ConfigStateAnnotation:      &r.State,
		v1alpha1.ConfigReasonAnnotation:     &r.Reason,
		v1alpha1.PostConfigActionAnnotation: &r.Action,
		v1alpha1.DesiredDrainAnnotation:     &r.Drain,
		v1alpha1.LastAppliedDrainAnnotation: &r.AppliedDrain,
		v1alpha1.ConfigWarningAnnotation:    &r.Warning,
	}
}

func reportOf(annotations map[string]string) (r Report) {
	for key, field := range r.fields() {
		*field = annotations[key]
	}
	return r
}

func (r *Report) working() { r.State, r.Reason = v1alpha1.StateWorking, "" }

func (r *Report) fail(state, reason string) {
	r.State, r.Reason = state, fmt.Sprintf("%.2000s", reason)
}

// ask makes a request of the drain controller, and reports whether it has been carried out.
func (r *Report) ask(request string) bool {
	if r.Drain != request && r.AppliedDrain == request {
		r.AppliedDrain = "" // It is from before another request, which may have undone it.
	}
	r.Drain = request
	return r.AppliedDrain == request
}

func (r *Report) drained(config string) bool { return r.ask(v1alpha1.DrainPrefix + config) }

func (r *Report) cordoned() bool { return strings.HasPrefix(r.Drain, v1alpha1.DrainPrefix) }

func (r *Report) uncordoned(config string) bool {
	if r.cordoned() {
		return r.ask(v1alpha1.UncordonPrefix + config)
	}
	return r.Drain == "" || r.Drain == r.AppliedDrain
}
