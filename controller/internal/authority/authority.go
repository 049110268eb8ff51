// Package authority tells which objects are Millwright's to work on.
package authority

import machinev1 "github.com/openshift/api/machine/v1beta1"

// HandedOver reports whether OpenShift has given an object with this
// status.authoritativeAPI to Cluster API, or is doing so.
func HandedOver(owner machinev1.MachineAuthority) bool {
	return owner != "" && owner != machinev1.MachineAuthorityMachineAPI
}
