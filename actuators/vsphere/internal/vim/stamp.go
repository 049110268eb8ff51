package vim

import (
	"encoding/json"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// StampKey is the extraConfig key of a VM's [Stamp]. It is outside "guestinfo.",
// which the guest could rewrite.
const StampKey = "millwright.owner"

// Stamp says whose a VM is. Later releases must still read this format.
type Stamp struct {
	sdk.Stamp
	// Disks are the slots of the disks that were made with the VM. An adopted VM has none.
	Disks []string `json:"disks,omitempty"`
}

// NewStamp returns the stamp of a Machine.
func NewStamp(owner *actuatorv1.Owner, disks []string) Stamp {
	return Stamp{sdk.NewStamp(owner), disks}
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
func (s Stamp) String() string { return string(sdk.JSON(s)) }

// Owner is nil if there is no stamp, or none that can be read.
func (s *Stamp) Owner() *actuatorv1.Owner {
	if s == nil {
		return nil
	}
	return s.Stamp.Owner()
}
