package firstboot

import (
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/host"
)

const argumentsScriptPath = content.StateDir + "/first-boot-arguments.sh"

// argumentsUnit runs before any ordinary service. Until it has ended, the next boot still counts as the first.
const argumentsUnit = `[Unit]
Description=Set the kernel arguments of the first MachineConfig, and reboot
ConditionPathExists=!` + argumentsScriptPath + `.done
DefaultDependencies=no
RequiresMountsFor=/boot
After=sysinit.target
Wants=first-boot-complete.target
Before=basic.target first-boot-complete.target

[Service]
Type=oneshot
ExecStart=/bin/sh ` + argumentsScriptPath + `
StandardError=journal+console

[Install]
WantedBy=basic.target
`

// addArguments has the machine set its kernel arguments itself. Ignition's own kernelArguments
// would end the boot on a system such as Debian, and the request does not say which system asks.
func addArguments(config *types.Config, arguments []string) {
	if len(arguments) == 0 {
		return
	}
	// There is one try, so no loop and no argument twice. The agent does what it leaves undone.
	script := `set -e
root=${0%` + argumentsScriptPath + `}
: >"$0.done"
` + host.ArgumentsScript(arguments) + `sync
systemctl start --no-block --job-mode=replace-irreversibly reboot.target
`
	config.Storage.Files = append(config.Storage.Files, privateFile(argumentsScriptPath, []byte(script)))
	config.Systemd.Units = append(config.Systemd.Units, types.Unit{Name: "millwright-kernel-arguments.service", Enabled: new(true), Contents: new(argumentsUnit)})
}
