package host

import (
	"context"
	"errors"
	"strings"
)

// UnitState is an answer of systemctl is-enabled.
type UnitState string

// The states that the agent tells apart.
const (
	Enabled  UnitState = "enabled"
	Disabled UnitState = "disabled"
	Masked   UnitState = "masked"
	NotFound UnitState = "not-found"
)

// Satisfies reports whether enabling or disabling has taken. Static units and
// their like have no say in it, and so pass both ways, as does one that the host lacks.
func (s UnitState) Satisfies(enabled bool) bool {
	if enabled {
		return s != Disabled && s != Masked
	}
	return s != Enabled
}

// UnitState asks systemd about a unit's enablement.
func (h *Host) UnitState(ctx context.Context, unit string) (UnitState, error) {
	// It exits with an error for most states.
	out, err := h.run(ctx, "", "systemctl", "is-enabled", "--", unit)
	if out != "" {
		return UnitState(out), nil
	}
	// Older versions have no word for a missing unit.
	if e, ok := errors.AsType[*toolError](err); ok && strings.HasSuffix(e.stderr, unit+": No such file or directory") {
		return NotFound, nil
	}
	return "", err
}

// SetEnabled enables or disables a unit, unless it is so already or the host lacks it.
func (h *Host) SetEnabled(ctx context.Context, unit string, enabled bool) error {
	state, err := h.UnitState(ctx, unit)
	switch {
	case err != nil || state == NotFound || enabled == (state == Enabled):
		return err
	case enabled:
		return h.Systemctl(ctx, "enable", unit)
	}
	return h.Systemctl(ctx, "disable", unit)
}

// Refresh reloads or restarts a unit, if it is running.
func (h *Host) Refresh(ctx context.Context, unit string) error {
	state, err := h.run(ctx, "", "systemctl", "is-active", "--", unit)
	switch state {
	case "":
		return err
	case "active", "activating", "reloading":
		return h.Systemctl(ctx, "reload-or-restart", unit)
	}
	return nil
}

// Systemctl runs one of systemctl's commands.
func (h *Host) Systemctl(ctx context.Context, verb string, units ...string) error {
	args := []string{verb}
	if len(units) > 0 {
		args = append(append(args, "--"), units...)
	}
	_, err := h.run(ctx, "", "systemctl", args...)
	return err
}
