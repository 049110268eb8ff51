// Command millwright-controller keeps a cluster's Machines, MachineSets and
// MachineHealthChecks, through the actuators that its Actuator objects name.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/drain"
	"github.com/millwright-dev/millwright/controller/internal/healthcheck"
	"github.com/millwright-dev/millwright/controller/internal/jointoken"
	"github.com/millwright-dev/millwright/controller/internal/leak"
	"github.com/millwright-dev/millwright/controller/internal/machine"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/csr"
	"github.com/millwright-dev/millwright/controller/internal/machineset"
	"github.com/millwright-dev/millwright/controller/internal/manager"
	"github.com/millwright-dev/millwright/controller/internal/metrics"
	"github.com/millwright-dev/millwright/controller/internal/powercycle"
	"github.com/millwright-dev/millwright/controller/internal/preflight"
	"github.com/millwright-dev/millwright/controller/internal/secret"
)

const (
	name  = "millwright-controller"
	about = "Keeps a cluster's Machines, MachineSets and MachineHealthChecks, through the actuators that its Actuator objects name."
)

type settings struct {
	manager      manager.Options
	identity     actuator.Identity
	tokens       jointoken.Options
	approve      bool
	installation string
	preflight    time.Duration
}

func main() {
	// The heap is small and quick to scan, so collecting sooner costs little and lowers the peak.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(60)
	}
	var s settings
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	s.manager.Bind(flags)
	s.identity.Bind(flags)
	s.tokens.Bind(flags)
	flags.BoolVar(&s.approve, "approve-kubelet-certificates", false, "approve a kubelet's client and serving certificate requests if they match a Machine")
	flags.StringVar(&s.installation, "installation-id", "", "stamped on instances, to tell them from other clusters' (default: the UID of namespace kube-system)")
	flags.DurationVar(&s.preflight, "preflight-interval", 5*time.Minute, "how often the cloud is asked about a MachineSet's unchanged template")
	manager.Main(flags, about, s.run)
}

func (s *settings) run(ctx context.Context) error {
	if s.preflight < time.Second {
		return errors.New("--preflight-interval must be at least 1s")
	}
	mgr, err := s.manager.New(name)
	if err != nil {
		return err
	}
	if s.installation == "" {
		var system corev1.Namespace
		if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
			return fmt.Errorf("reading the default --installation-id: %w", err)
		}
		s.installation = string(system.UID)
	}
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	secrets, err := secret.NewReader(ctx, mgr)
	if err != nil {
		return err
	}
	pool, err := actuator.Setup(mgr, s.identity)
	if err != nil {
		return err
	}
	tokens, err := s.tokens.Setup(ctx, mgr, s.manager.Namespace())
	if err != nil {
		return err
	}
	resolver := &actuator.Resolver{Cache: mgr.GetCache(), Pool: pool, Secrets: secrets, Installation: s.installation, Tokens: tokens, Writer: mgr.GetClient()}
	leaks, err := leak.Setup(mgr, resolver, s.manager.Namespace())
	if err != nil {
		return err
	}
	vetted, err := machine.Setup(ctx, mgr, resolver, drain.New(core), leaks)
	if err != nil {
		return err
	}
	if s.approve {
		if err := csr.Setup(ctx, mgr, tokens.Has); err != nil {
			return err
		}
	}
	err = errors.Join(
		machineset.Setup(mgr), preflight.Setup(mgr, resolver, leaks, s.preflight),
		healthcheck.Setup(mgr, vetted), powercycle.Setup(mgr, resolver, vetted),
		metrics.Publish(mgr, metrics.Machines, metrics.MachineSets, metrics.HealthChecks, metrics.Actuators),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
