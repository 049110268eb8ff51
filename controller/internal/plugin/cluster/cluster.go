// Package cluster reads what the kubectl plugin shows, and keeps it current with watches.
package cluster

import (
	"context"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/lenient"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
)

// batchDelay is how long changes pile up before one snapshot takes them all.
const batchDelay = 100 * time.Millisecond

// Cluster is a live copy of some kinds.
type Cluster struct {
	namespace string
	sources   map[*Kind]*source
	unread    map[*Kind]error
	changed   chan struct{}
}

// source is one kind. It notes a watch that cannot be opened, which an informer would retry in silence.
type source struct {
	resource dynamic.ResourceInterface
	informer cache.SharedIndexInformer
	lost     atomic.Bool
}

func (s *source) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	return s.resource.List(ctx, opts)
}

func (s *source) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	w, err := s.resource.Watch(ctx, opts)
	// A server that cannot stream lists says "invalid", and is then asked the older way.
	s.lost.Store(err != nil && !apierrors.IsInvalid(err) && ctx.Err() == nil)
	return w, err
}

// Open reads some kinds, and watches them until the context ends. One that is
// forbidden or not installed is left out. An empty namespace is all of them.
func Open(ctx context.Context, client dynamic.Interface, namespace string, kinds ...*Kind) (*Cluster, error) {
	c := &Cluster{namespace: namespace, sources: map[*Kind]*source{}, unread: map[*Kind]error{}, changed: make(chan struct{}, 1)}
	for _, k := range kinds {
		resource := k.In(client, namespace)
		switch _, err := resource.List(ctx, metav1.ListOptions{Limit: 1}); {
		case apierrors.IsNotFound(err):
			c.unread[k] = fmt.Errorf("%ss are not shown: their CRD is not installed", k.Name)
		case apierrors.IsForbidden(err):
			c.unread[k] = fmt.Errorf("%ss are not shown: listing them is forbidden", k.Name)
		case err != nil:
			return nil, fmt.Errorf("listing %ss: %w", k.Name, err)
		default:
			c.start(ctx, k, resource)
		}
	}
	for _, s := range c.sources {
		if !cache.WaitForCacheSync(ctx.Done(), s.informer.HasSynced) {
			return nil, fmt.Errorf("reading the cluster: %w", context.Cause(ctx))
		}
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, k *Kind, resource dynamic.ResourceInterface) {
	s := &source{resource: resource}
	s.informer = lenient.Kinds{k.goType: s}.NewInformer(nil, reflect.New(k.goType).Interface().(runtime.Object), 0, nil)
	wake := func(any) {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
	// These two fail only on an informer that has been started.
	_ = s.informer.SetTransform(node.Slim)
	_, _ = s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, obj any) { wake(obj) }})
	c.sources[k] = s
	go s.informer.RunWithContext(ctx)
}

// Snapshot returns what is known now.
func (c *Cluster) Snapshot() *Snapshot {
	s := &Snapshot{
		Actuators: sorted[v1alpha1.Actuator](c.sources[Actuator]),
		Sets:      sorted[machinev1.MachineSet](c.sources[Set]),
		Machines:  sorted[machinev1.Machine](c.sources[Machine]),
		Checks:    sorted[machinev1.MachineHealthCheck](c.sources[Check]),
		Pools:     sorted[mcfgv1.MachineConfigPool](c.sources[Pool]),
		Nodes:     sorted[corev1.Node](c.sources[Node]),
		Configs:   sorted[mcfgv1.MachineConfig](c.sources[Config]),
		Kubelets:  sorted[mcfgv1.KubeletConfig](c.sources[Kubelet]),
		Runtimes:  sorted[mcfgv1.ContainerRuntimeConfig](c.sources[Runtime]),
		Unread:    c.unread,
		namespace: c.namespace,
	}
	for _, k := range known {
		if err := c.unread[k]; err != nil {
			s.Notes = append(s.Notes, err.Error())
		} else if from := c.sources[k]; from != nil && from.lost.Load() {
			s.Notes = append(s.Notes, k.Name+"s may be out of date: they cannot be watched")
		}
	}
	return s
}

// Follow passes on a snapshot after each change, and each second so that ages
// move, until see is done or the context ends.
func (c *Cluster) Follow(ctx context.Context, see func(*Snapshot) (done bool, _ error)) error {
	for {
		if done, err := see(c.Snapshot()); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		case <-c.changed:
			<-time.After(batchDelay)
		}
	}
}
