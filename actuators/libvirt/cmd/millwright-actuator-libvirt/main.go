// Command millwright-actuator-libvirt makes Machines' domains on libvirt hosts.
package main

import (
	"context"
	"flag"

	"github.com/millwright-dev/millwright/actuators/libvirt/internal/actuator"
	"github.com/millwright-dev/millwright/actuators/sdk"
)

func main() {
	var a actuator.Actuator
	flag.StringVar(&a.LocalSocket, "local-socket", "", "the socket that qemu:///system stands for, which every Machine may then use with no credentials")
	flag.BoolVar(&a.AllowTCP, "allow-tcp", false, "allow qemu+tcp://, which checks neither side and sends user data in the clear")
	sdk.Main(func(context.Context) (sdk.Actuator, error) { return &a, nil })
}
