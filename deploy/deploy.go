// Package deploy embeds Millwright's CRDs, for programs that need them at run time.
package deploy

import "embed"

// CRDs holds the files chart/crds/*.yaml, one CustomResourceDefinition in each.
//
//go:embed chart/crds/*.yaml
var CRDs embed.FS
