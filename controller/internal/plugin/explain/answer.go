// Package explain says what an object waits on, what happens next, and what a
// person can do. It decides from reasons and fields; messages are only quoted.
package explain

import (
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/internal/lenient"
	"github.com/millwright-dev/millwright/controller/internal/plugin/cluster"
	"github.com/millwright-dev/millwright/controller/internal/plugin/screen"
)

// State sums an object up.
type State string

// The states.
const (
	Ready       State = "Ready"
	Progressing State = "Progressing"
	Warning     State = "Warning"
	Blocked     State = "Blocked"
	Failed      State = "Failed"
)

// rank is higher for a worse state.
func (s State) rank() int {
	return slices.Index([]State{Ready, Progressing, Warning, Blocked, Failed}, s)
}

// IsFinding reports whether a person should look.
func (s State) IsFinding() bool { return s.rank() >= Warning.rank() }

// Worse returns the worse of two states.
func Worse(a, b State) State {
	if b.rank() > a.rank() {
		return b
	}
	return a
}

// Reasons for what no condition gives one.
const (
	ReasonUnreadable   = "Unreadable"
	ReasonNotObserved  = "NotObserved"
	ReasonHandedOver   = "HandedOver"
	ReasonDeleting     = "Deleting"
	ReasonNodeNotReady = "NodeNotReady"
	ReasonUnhealthy    = "Unhealthy"
	ReasonScaling      = "Scaling"
	ReasonBrakeOn      = "BrakeOn"
	ReasonLeaked       = "InstancesLeaked"
	ReasonUnlisted     = "ScopeNotListed"
)

// Answer is the JSON of "why". Scripts read it, so fields may be added but never changed.
type Answer struct {
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name"`
	State     State    `json:"state"`
	Summary   string   `json:"summary"`
	Causes    []Cause  `json:"causes"`
	Notes     []string `json:"notes,omitempty"`
}

// Cause is one thing that an object waits on.
type Cause struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// Meaning is in the plugin's words, and Message in those of the cloud, agent or controller.
	Meaning string    `json:"meaning"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Members are the Machines or Nodes that share the cause. The other fields are about the first.
	Members []string `json:"members,omitempty"`
	Next    []Event  `json:"next,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
}

// Event is something that will happen by itself.
type Event struct {
	What string    `json:"what"`
	At   time.Time `json:"at,omitzero"`
}

// Step is something that a person can do.
type Step struct {
	What    string `json:"what"`
	Command string `json:"command,omitempty"`
}

func (c *Cause) then(what string) { c.thenAt(what, time.Time{}) }

func (c *Cause) thenAt(what string, at time.Time) {
	c.Next = append(c.Next, Event{screen.Clean(what), at.UTC()})
}

func (c *Cause) step(what, command string) {
	c.Steps = append(c.Steps, Step{screen.Clean(what), screen.Clean(command)})
}

// Explainer explains the objects of a snapshot.
type Explainer struct {
	*cluster.Snapshot

	// Flags lead kubectl to the same cluster, and end each command.
	Flags []string
}

func (e Explainer) answer(kind *cluster.Kind, obj client.Object, summary string, causes []Cause) Answer {
	if err := lenient.Err(obj); err != nil {
		c := Cause{State: Blocked, Reason: ReasonUnreadable, Meaning: "a field holds a value that Millwright cannot decode", Message: err.Error()}
		c.step("Correct that field", e.on(kind, obj, "edit"))
		summary, causes = ReasonUnreadable, []Cause{c}
	}
	a := Answer{Kind: kind.Name, Namespace: obj.GetNamespace(), Name: obj.GetName(), State: Ready, Summary: screen.Clean(summary), Causes: []Cause{}, Notes: e.Notes}
	for _, c := range causes {
		c.Reason, c.Meaning, c.Message, c.Since = screen.Clean(c.Reason), screen.Clean(c.Meaning), screen.Clean(c.Message), c.Since.UTC()
		a.State, a.Causes = Worse(a.State, c.State), append(a.Causes, c)
	}
	return a
}

// gather merges members' causes by reason, the worst first. The one that has waited longest speaks for the rest.
func gather(causes []Cause) (merged []Cause) {
	slices.SortStableFunc(causes, func(a, b Cause) int { return a.Since.Compare(b.Since) })
	for _, c := range causes {
		if i := slices.IndexFunc(merged, func(m Cause) bool { return m.State == c.State && m.Reason == c.Reason && m.Meaning == c.Meaning }); i >= 0 {
			merged[i].Members = append(merged[i].Members, c.Members...)
		} else {
			merged = append(merged, c)
		}
	}
	slices.SortStableFunc(merged, func(a, b Cause) int { return b.State.rank() - a.State.rank() })
	return merged
}
