// Package metal3 has the real BareMetalHost CRD, and a stand-in for the host
// operator that walks its state machine with no hardware behind it.
package metal3

import _ "embed"

// CRD defines BareMetalHost. It is generated from metal3's Go types.
//
//go:embed metal3.io_baremetalhosts.yaml
var CRD []byte
