package host

import (
	"context"
	"fmt"
	"strings"
)

// UnitStatus is how a unit is doing, in the words of systemctl show.
type UnitStatus struct {
	Name string

	LoadState, ActiveState, SubState string
	Type, Result                     string
	// InvocationID is different after each start.
	InvocationID string
	// Queued is set while a job waits or runs.
	Queued bool
	// Tried is set once a start has come as far as the unit's conditions, met or not.
	Tried bool
	// WantedBy are the units that pull it in.
	WantedBy []string
}

const statusProperties = "LoadState,ActiveState,SubState,Type,Result,InvocationID,Job,ConditionTimestampMonotonic,WantedBy,RequiredBy"

// UnitStatuses asks systemd about some units, of which none may be a template.
func (h *Host) UnitStatuses(ctx context.Context, units []string) ([]UnitStatus, error) {
	if len(units) == 0 {
		return nil, nil
	}
	out, err := h.run(ctx, "", "systemctl", append([]string{"show", "--property=" + statusProperties, "--"}, units...)...)
	if err != nil {
		return nil, err
	}
	paragraphs := strings.Split(out, "\n\n")
	if len(paragraphs) != len(units) {
		return nil, fmt.Errorf("systemctl show described %d units, not %d", len(paragraphs), len(units))
	}
	statuses := make([]UnitStatus, len(units))
	for i, paragraph := range paragraphs {
		p := map[string]string{}
		for line := range strings.SplitSeq(paragraph, "\n") {
			key, value, _ := strings.Cut(line, "=")
			p[key] = value
		}
		set := func(key string) bool { return p[key] != "" && p[key] != "0" }
		statuses[i] = UnitStatus{
			Name: units[i], LoadState: p["LoadState"], ActiveState: p["ActiveState"], SubState: p["SubState"],
			Type: p["Type"], Result: p["Result"], InvocationID: p["InvocationID"],
			Queued: set("Job"), Tried: set("ConditionTimestampMonotonic"), WantedBy: strings.Fields(p["WantedBy"] + " " + p["RequiredBy"]),
		}
	}
	return statuses, nil
}

// Running reports whether the unit is up.
func (s UnitStatus) Running() bool { return s.ActiveState == "active" || s.ActiveState == "reloading" }

// Failed reports whether systemd has given up on the unit.
func (s UnitStatus) Failed() bool {
	return !s.Queued && (s.ActiveState == "failed" || s.LoadState == "bad-setting" || s.LoadState == "error")
}

// BetweenRuns reports whether the unit has ended, and systemd is about to start it again.
func (s UnitStatus) BetweenRuns() bool { return strings.HasPrefix(s.SubState, "auto-restart") }

// Crashing reports whether it is between runs because the last one failed.
func (s UnitStatus) Crashing() bool { return s.BetweenRuns() && s.Result != "success" }
