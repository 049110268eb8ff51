// Command millwright-controller keeps a cluster's Machines, MachineSets and
// MachineHealthChecks, through the actuators that its Actuator objects name.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/drain"
	"github.com/millwright-dev/millwright/controller/internal/healthcheck"
	"github.com/millwright-dev/millwright/controller/internal/machine"
	"github.com/millwright-dev/millwright/controller/internal/machineset"
	"github.com/millwright-dev/millwright/controller/internal/manager"
	"github.com/millwright-dev/millwright/controller/internal/powercycle"
	"github.com/millwright-dev/millwright/controller/internal/secret"
)

const name = "millwright-controller"

func main() {
	var options manager.Options
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	options.Bind(flags)
	installation := flags.String("installation-id", "", "stamped on instances, to tell them from other clusters' (default: the UID of namespace kube-system)")
	version := flags.Bool("version", false, "print the version and exit")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if info, ok := debug.ReadBuildInfo(); ok && *version {
		fmt.Println(info.Main.Version)
		return
	}

	err := fmt.Errorf("unexpected argument %q", flags.Arg(0))
	if flags.NArg() == 0 {
		err = run(ctrl.SetupSignalHandler(), options, *installation)
	}
	if meta.IsNoMatchError(err) {
		err = fmt.Errorf("a CRD is not installed; apply those in deploy/chart/crds: %w", err)
	}
	if err != nil {
		slog.Error("controller stopped", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, options manager.Options, installation string) error {
	mgr, err := options.New(name)
	if err != nil {
		return err
	}
	if installation == "" {
		var system corev1.Namespace
		if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
			return fmt.Errorf("reading the default --installation-id: %w", err)
		}
		installation = string(system.UID)
	}
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	secrets, err := secret.NewReader(ctx, mgr)
	if err != nil {
		return err
	}
	pool, err := actuator.Setup(mgr)
	if err != nil {
		return err
	}
	resolver := &actuator.Resolver{Cache: mgr.GetCache(), Pool: pool, Secrets: secrets, Installation: installation}
	vetted, err := machine.Setup(ctx, mgr, resolver, drain.New(core))
	if err != nil {
		return err
	}
	if err := errors.Join(machineset.Setup(mgr), healthcheck.Setup(mgr, vetted), powercycle.Setup(mgr, resolver, vetted)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
