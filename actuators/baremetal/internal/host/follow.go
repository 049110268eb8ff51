package host

import (
	"context"
	"time"

	metal3v1 "github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// Follow shows all of a namespace's hosts, and again after each burst of changes,
// until they cannot be read or the context ends. They must not be edited.
func (c *Client) Follow(ctx context.Context, namespace string, show func([]*metal3v1.BareMetalHost) sdk.Error) sdk.Error {
	if err := c.reaches(namespace); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	changed := make(chan struct{}, 1)
	note := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: c.source(namespace, stop),
		ObjectType:    &metal3v1.BareMetalHost{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: note, DeleteFunc: note, UpdateFunc: func(_, h any) { note(h) }},
	})
	go informer.RunWithContext(ctx)

	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	for ctx.Err() == nil {
		began := time.Now()
		var hosts []*metal3v1.BareMetalHost
		for _, h := range store.List() {
			hosts = append(hosts, h.(*metal3v1.BareMetalHost))
		}
		if err := show(hosts); err != nil {
			return err
		}
		// Showing costs in step with the hosts, so among very many, changes share one.
		<-time.After(min(20*time.Since(began), time.Second))
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return classify("watching BareMetalHosts", context.Cause(ctx))
}

// source reports the failures that an informer would retry in silence, while
// the controller went on trusting the stream.
func (c *Client) source(namespace string, fail func(error)) cache.ListerWatcher {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			list := &metal3v1.BareMetalHostList{}
			err := c.api.List(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &o})
			if err != nil {
				fail(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			events, err := c.api.Watch(ctx, &metal3v1.BareMetalHostList{}, &client.ListOptions{Namespace: namespace, Raw: &o})
			// Not every API server streams the first listing; the informer then lists.
			if err != nil && o.SendInitialEvents == nil {
				fail(err)
			}
			return events, err
		},
	}
}
