// Package fleet tells Prometheus how each MachineSet is doing. No series is for a single Machine.
// It only reads the cache: most of it when it is scraped, and the rest as that changes.
package fleet

import (
	"context"
	"errors"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/millwright-dev/millwright/controller/internal/kube/metrics"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// Setup has the leader keep each set's counters. The gauges are Machines and Sets, for metrics.Publish.
func Setup(mgr manager.Manager, clock clock.PassiveClock) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		sets, noSets := mgr.GetCache().GetInformer(ctx, &machinev1.MachineSet{})
		machines, noMachines := mgr.GetCache().GetInformer(ctx, &machinev1.Machine{})
		if err := errors.Join(noSets, noMachines); err != nil {
			return err
		}
		_, noSets = sets.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: trackSet, DeleteFunc: forgetSet})
		_, noMachines = machines.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, now any) {
			if m := now.(*machinev1.Machine); cameUp(ctx, mgr.GetCache(), before.(*machinev1.Machine), m) {
				metrics.ObserveRunning(setOf(m), clock.Since(m.CreationTimestamp.Time))
			}
		}})
		return errors.Join(noSets, noMachines)
	}))
}

func trackSet(set any) { metrics.TrackSet(client.ObjectKeyFromObject(set.(client.Object))) }

func forgetSet(set any) {
	name, _ := toolscache.DeletionHandlingObjectToName(set) // It fails only for what has no metadata.
	metrics.ForgetSet(name.AsNamespacedName())
}

// cameUp leaves out a Machine that has recovered, or whose Node was there before it, as after a restore.
func cameUp(ctx context.Context, cache client.Reader, before, m *machinev1.Machine) bool {
	starting := slices.Contains([]string{"", machinev1.PhaseProvisioning, machinev1.PhaseProvisioned}, model.Phase(before))
	if !starting || model.Phase(m) != machinev1.PhaseRunning || m.Status.NodeRef == nil {
		return false
	}
	var n corev1.Node
	return cache.Get(ctx, client.ObjectKey{Name: m.Status.NodeRef.Name}, &n) == nil && !n.CreationTimestamp.Before(&m.CreationTimestamp)
}
