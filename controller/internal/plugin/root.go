// Package plugin is the command line of kubectl millwright.
package plugin

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/millwright-dev/millwright/controller/internal/check"
	"github.com/millwright-dev/millwright/controller/internal/manager"
	"github.com/millwright-dev/millwright/controller/internal/plugin/screen"
)

func findings(found bool) error {
	if found {
		return screen.ErrFindings
	}
	return nil
}

// Command returns the root command.
func Command(streams genericiooptions.IOStreams) *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-millwright",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl millwright"},
		Long: `Shows what Millwright's Machines, sets, health checks and pools are doing, and why.

The exit code is 0 if all is well or under way, 1 if something needs attention,
and 2 if the command could not run.`,
		Example: `  kubectl millwright status --watch
  kubectl millwright why machine/worker-x7k2p
  kubectl millwright wait machineset/worker --timeout 20m
  kubectl millwright check -f machines.yaml`,
		Version:       manager.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.AddCommand(statusCommand(), whyCommand(), waitCommand(), check.Command(streams))
	return root
}
