// Package demo tells Millwright's story on a live sandbox, and fails unless it comes true.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/e2e/internal/armsim"
	"github.com/millwright-dev/millwright/e2e/internal/ec2sim"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

const sceneTimeout = 2 * time.Minute

type scene struct {
	title string
	// play returns the moral, once it has seen it come true.
	play func(*stage, context.Context) (string, error)
}

var scenes = []scene{
	{"A MachineSet of three becomes three Running Machines", (*stage).threeMachines},
	{"A Machine names a template that does not exist", (*stage).missingTemplate},
	{"Scale to zero", (*stage).scaleToZero},
	{"A bare-metal install takes five times a health check's nodeStartupTimeout", (*stage).slowHost},
	{"A health check is created over one Machine that is already unhealthy", (*stage).checkWithNoHealthyMachine},
	{"An AWS spot Machine bids under the price", (*stage).lowBid},
	{"An Azure Machine names an image that does not exist", (*stage).missingImage},
	{"All five providers, under one controller", (*stage).everyProvider},
	{"A MachineConfig has a file with no filesystem, and is then corrected", (*stage).badConfig},
}

// stage is where scenes are played.
type stage struct {
	*sandbox.Sandbox

	aws   *ec2sim.Account
	azure *armsim.Account
	view  *view
}

// Run plays every scene.
func Run(ctx context.Context, s *sandbox.Sandbox, out io.Writer) error {
	st := &stage{Sandbox: s, aws: s.EC2.NewAccount(), azure: s.ARM.NewAccount(), view: &view{kubeconfig: s.Kubeconfig, out: out}}
	if err := errors.Join(s.UseAccount(ctx, sandbox.Namespace, st.aws), s.UseAccount(ctx, sandbox.Namespace, st.azure)); err != nil {
		return err
	}
	stop, err := st.view.watch(ctx)
	if err != nil {
		return err
	}
	defer stop()
	for i, sc := range scenes {
		st.view.begin(fmt.Sprintf("%d. %s", i+1, sc.title))
		ctx, cancel := context.WithTimeout(ctx, sceneTimeout)
		moral, err := sc.play(st, ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("scene %d did not come true: %w", i+1, err)
		}
		st.view.print("   ✓ " + moral)
	}
	return nil
}

// follow waits until a condition on all the Machines holds.
func (st *stage) follow(ctx context.Context, holds func([]machinev1.Machine) error) error {
	return sandbox.Until(ctx, func() error {
		var list machinev1.MachineList
		if err := st.Client.List(ctx, &list, client.InNamespace(sandbox.Namespace)); err != nil {
			return err
		}
		return holds(list.Items)
	})
}

func phase(m machinev1.Machine) string { return ptr.Deref(m.Status.Phase, "") }

// inPhase holds when exactly n Machines whose names begin alike are in a phase.
func inPhase(prefix, want string, n int) func([]machinev1.Machine) error {
	return func(machines []machinev1.Machine) error {
		found := 0
		for _, m := range machines {
			if strings.HasPrefix(m.Name, prefix) && phase(m) == want {
				found++
			}
		}
		if found != n {
			return fmt.Errorf("%d Machines named %s* are %s, not %d", found, prefix, want, n)
		}
		return nil
	}
}

// failsSaying shows a Machine failing as invalid, with some words in its message, and deletes it.
func (st *stage) failsSaying(ctx context.Context, name string, providerSpec any, words string) (string, error) {
	m := sandbox.Machine(sandbox.Namespace, name, providerSpec)
	if err := st.Client.Create(ctx, m); err != nil {
		return "", err
	}
	if err := errors.Join(st.follow(ctx, inPhase(name, machinev1.PhaseFailed, 1)), st.Client.Get(ctx, client.ObjectKeyFromObject(m), m)); err != nil {
		return "", err
	}
	reason, message := ptr.Deref(m.Status.ErrorReason, ""), ptr.Deref(m.Status.ErrorMessage, "")
	if reason != machinev1.InvalidConfigurationMachineError || !strings.Contains(message, words) {
		return "", fmt.Errorf("it failed with reason %q and message %q", reason, message)
	}
	if err := errors.Join(st.view.shows(ctx, "machine/"+name, words), st.view.ask(ctx, "why", "machine/"+name), st.Client.Delete(ctx, m)); err != nil {
		return "", err
	}
	return fmt.Sprintf("Failed at once, with errorReason %s and %q in its message", reason, words), st.view.shows(ctx, "machine/"+name, " gone")
}
