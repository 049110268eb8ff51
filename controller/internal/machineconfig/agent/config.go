package agent

import (
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
)

// config is a rendered MachineConfig, and what it asks for.
type config struct {
	*content.Config
	source *mcfgv1.MachineConfig
}

// configOf takes nil for a host that has no config.
func configOf(mc *mcfgv1.MachineConfig) (*config, error) {
	if mc == nil {
		mc = &mcfgv1.MachineConfig{}
	}
	if mc.Name == "" {
		return &config{&content.Config{}, mc}, nil
	}
	c, err := content.Of(mc)
	if err != nil {
		return nil, fmt.Errorf("MachineConfig %s: %w", mc.Name, err)
	}
	return &config{c, content.AsStored(mc)}, nil
}

func (c *config) name() string { return c.source.Name }

func (c *config) unit(name string) (content.Unit, bool) {
	if i := slices.IndexFunc(c.Units, func(u content.Unit) bool { return u.Name == name }); i >= 0 {
		return c.Units[i], true
	}
	return content.Unit{}, false
}
