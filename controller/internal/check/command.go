// Package check is `kubectl millwright check`. It finds in manifests what the API
// server or the controllers would refuse, with no kubeconfig and no connection.
package check

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/millwright-dev/millwright/controller/internal/plugin/screen"
)

type options struct {
	paths     []string
	recursive bool
	strict    bool
	output    string
}

// Command returns the command. It ends in screen.ErrFindings if the manifests do not pass.
func Command(streams genericiooptions.IOStreams) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "check -f FILE",
		Short: "Check manifests without a cluster",
		Long: `Check manifests as the API server and Millwright's controllers would, without a cluster.

The exit status is 0 if they pass, 1 if they do not, and 2 if the check could not run.`,
		Example: `  kubectl millwright check -R -f manifests/
  kustomize build | kubectl millwright check --strict -f -`,
		SilenceUsage:      true,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: put -f before each file, or name their folder", args[0])
			}
			return o.run(streams)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.paths, "filename", "f", nil, "A file, a folder, or - for standard input. May be repeated")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "Also read the folders inside a folder")
	flags.BoolVar(&o.strict, "strict", false, "Also fail on warnings, and when there is nothing to check")
	flags.StringVarP(&o.output, "output", "o", "", "Output format: json")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (o options) run(streams genericiooptions.IOStreams) error {
	if o.output != "" && o.output != "json" {
		return fmt.Errorf("the only output format is json, not %q", o.output)
	}
	r, err := o.check(streams)
	if err != nil {
		return err
	}
	if o.output == "json" {
		err = screen.PrintJSON(streams.Out, r)
	} else {
		err = r.writeText(streams.Out)
	}
	if err == nil && !r.Passed {
		return screen.ErrFindings
	}
	return err
}

func (o options) check(streams genericiooptions.IOStreams) (*report, error) {
	if len(o.paths) == 0 {
		return nil, errors.New("name a file or a folder with -f, or use -f - for standard input")
	}
	files, err := list(o.paths, o.recursive)
	if err != nil {
		return nil, err
	}
	c, err := newChecker()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		text, err := read(file, streams.In)
		if err != nil {
			return nil, err
		}
		for _, d := range documents(text) {
			c.document(file, d)
		}
	}
	c.pools()
	c.Passed = c.count(severityError) == 0 && (!o.strict || len(c.Findings) == 0 && c.Checked > 0)
	return &c.report, nil
}
