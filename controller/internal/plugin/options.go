package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"

	"github.com/millwright-dev/millwright/controller/internal/plugin/cluster"
	"github.com/millwright-dev/millwright/controller/internal/plugin/explain"
)

// options are the flags of every command that reads a cluster.
type options struct {
	cmd           *cobra.Command
	config        *genericclioptions.ConfigFlags
	allNamespaces bool
	output        string
}

func (o *options) bind(cmd *cobra.Command) {
	o.cmd, o.config = cmd, genericclioptions.NewConfigFlags(true)
	o.config.AddFlags(cmd.Flags())
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "Output format: json, or else text for people")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if o.output != "" && !o.json() {
			return fmt.Errorf("--output must be json, not %q", o.output)
		}
		return nil
	}
	o.completeFlags()
}

func (o *options) json() bool { return o.output == "json" }

// connect returns an empty namespace for all of them.
func (o *options) connect() (_ dynamic.Interface, namespace string, _ error) {
	config, err := o.config.ToRESTConfig()
	if err == nil && !o.allNamespaces {
		namespace, _, err = o.config.ToRawKubeConfigLoader().Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("finding the cluster: %w", err)
	}
	config.QPS = -1 // There are only a few requests, all at the start.
	client, err := dynamic.NewForConfig(config)
	return client, namespace, err
}

func (o *options) open(ctx context.Context, kinds ...*cluster.Kind) (*cluster.Cluster, error) {
	client, namespace, err := o.connect()
	if err != nil {
		return nil, err
	}
	return cluster.Open(ctx, client, namespace, kinds...)
}

// explainer suggests commands for the same cluster and user. No secret flag is repeated.
func (o *options) explainer(s *cluster.Snapshot) explain.Explainer {
	e := explain.Explainer{Snapshot: s}
	for _, name := range []string{"kubeconfig", "context", "cluster", "user", "server", "as"} {
		if flag := o.cmd.Flags().Lookup(name); flag.Changed {
			e.Flags = append(e.Flags, "--"+name+"="+flag.Value.String())
		}
	}
	return e
}

// located adds where an object was looked for.
func (o *options) located(err error) error {
	missing, ok := errors.AsType[*cluster.NotFoundError](err)
	if !ok || !missing.Kind.Namespaced || o.allNamespaces {
		return err
	}
	namespace, _, _ := o.config.ToRawKubeConfigLoader().Namespace() // It was read to connect.
	return fmt.Errorf("%w in namespace %s", err, namespace)
}

// parseObject takes KIND/NAME or KIND NAME.
func parseObject(args []string, among []*cluster.Kind) (*cluster.Kind, string, error) {
	parts := strings.Split(strings.Join(args, "/"), "/")
	if len(parts) != 2 || parts[1] == "" {
		return nil, "", fmt.Errorf("name one object, as %[1]s/NAME or %[1]s NAME", among[0].Short)
	}
	kind, err := cluster.ParseKind(parts[0], among)
	return kind, parts[1], err
}
