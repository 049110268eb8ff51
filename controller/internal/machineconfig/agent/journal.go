package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/host"
)

const (
	journalPath    = content.StateDir + "/journal.json"
	journalVersion = 1
)

// phase is how far an update has come. Each can be repeated from its start.
type phase string

const (
	idle    phase = ""
	writing phase = "Writing"
	written phase = "Written" // A reboot or restarts come next, and then the check.
	undoing phase = "Undoing"
	undone  phase = "Undone"
	failed  phase = "Failed" // The host is as it was before.
)

// journal is a stored format: see docs/agent.md.
type journal struct {
	Version int `json:"version"`
	// Verified is false until the host has once matched its config. Until then,
	// a missing kernel argument is work that the first boot left, and not drift.
	Verified bool  `json:"verified"`
	Phase    phase `json:"phase,omitempty"`

	From *mcfgv1.MachineConfig `json:"from,omitempty"`
	To   *mcfgv1.MachineConfig `json:"to,omitempty"`
	// Force writes even what is the same in both configs, and reboots.
	Force bool `json:"force,omitempty"`
	// Arguments are those that the next boot would have had without the update.
	Arguments []string `json:"arguments,omitempty"`
	// FirstBoot is the boot in which the update began, and LastBoot that of its last write.
	FirstBoot string `json:"firstBoot,omitempty"`
	LastBoot  string `json:"lastBoot,omitempty"`
	// Restarted is set on a failure that came after units were restarted.
	Restarted bool   `json:"restarted,omitempty"`
	Failure   string `json:"failure,omitempty"`
}

func loadJournal(h *host.Host) (*journal, error) {
	j, err := load[journal](h, journalPath)
	switch {
	case err != nil:
		return nil, err
	case j == nil:
		return &journal{}, nil
	case j.Version != journalVersion:
		return nil, fmt.Errorf("%s has version %d, and this agent reads only version %d", journalPath, j.Version, journalVersion)
	}
	return j, nil
}

// record replaces the journal, on the disk first.
func (a *Agent) record(j journal) error {
	j.Version = journalVersion
	if err := store(a.Host, journalPath, j); err != nil {
		return err
	}
	a.journal = &j
	return nil
}

// load returns nil if there is no such file.
func load[T any](h *host.Host, name string) (*T, error) {
	data, err := h.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return value, nil
}

func store[T any](h *host.Host, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return h.Put(name, host.Entry{Kind: host.Regular, Data: data, Mode: 0o600, UID: os.Geteuid(), GID: os.Getegid()})
}
