// Command millwright-actuator-vsphere makes Machines' VMs in VMware vCenter.
package main

import (
	"context"
	"flag"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/actuator"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/spec"
)

func main() {
	var o actuator.Options
	flag.StringVar(&o.CAFile, "vcenter-ca-file", "", "PEM certificates to trust for vCenter, besides the system's")
	flag.IntVar(&o.Port, "vcenter-port", 443, "vCenter's port, where workspace.server has none")
	flag.IntVar(&o.MaxClones, "max-clones", 128, "the most clones in flight in one vCenter; other Machines queue")
	flag.StringVar(&o.RegionCategory, "region-tag-category", "", "the tag category that gives a Machine its region label")
	flag.StringVar(&o.ZoneCategory, "zone-tag-category", "", "the tag category that gives a Machine its zone label")
	spec.Schema.DefineFlag()
	sdk.Main(func(context.Context) (sdk.Actuator, error) { return actuator.New(o) })
}
