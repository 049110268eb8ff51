package vim

import (
	"encoding/json"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// StampKey is the extraConfig key of a VM's [Stamp]. It is outside "guestinfo.",
// which the guest could rewrite.
const StampKey = "millwright.owner"

// Stamp says whose a VM is. Later releases must still read this format.
type Stamp struct {
	Installation string `json:"installation"`
	Namespace    string `json:"namespace"`
	Name         string `json:"name"`
	UID          string `json:"uid"`
	// Disks are the slots of the disks that were made with the VM. An adopted VM has none.
	Disks []string `json:"disks,omitempty"`
}

// NewStamp returns the stamp of a Machine.
func NewStamp(owner *actuatorv1.Owner, disks []string) Stamp {
	return Stamp{owner.GetInstallation(), owner.GetNamespace(), owner.GetName(), owner.GetUid(), disks}
}

// parseStamp gives a stamp that cannot be read no owner. It still bars adoption.
func parseStamp(text string) *Stamp {
	if text == "" {
		return nil
	}
	stamp := new(Stamp)
	if json.Unmarshal([]byte(text), stamp) != nil {
		return new(Stamp)
	}
	return stamp
}

// String is the value for extraConfig.
func (s Stamp) String() string {
	text, _ := json.Marshal(s) // Strings always encode.
	return string(text)
}

// Owner is nil if there is no stamp, or none that can be read.
func (s *Stamp) Owner() *actuatorv1.Owner {
	if s == nil || s.UID == "" {
		return nil
	}
	return &actuatorv1.Owner{Installation: s.Installation, Namespace: s.Namespace, Name: s.Name, Uid: s.UID}
}
