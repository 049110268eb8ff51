// Package lenient keeps one unreadable object from blinding a controller.
//
// A CRD can admit values that its Go type cannot hold, such as a time with a
// lower-case "t". An ordinary informer then fails to decode the whole list, and
// retries for ever. These informers decode each object by itself.
package lenient

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unreadable marks an object in the cache. It is no valid annotation key, so no
// stored object can have it, and no marked object can be written back.
const unreadable = "cannot be decoded"

// Err says why an object from the cache has no spec, and perhaps no status. It is
// nil for a whole one.
func Err(obj client.Object) error {
	if cause, ok := obj.GetAnnotations()[unreadable]; ok {
		return errors.New("the object cannot be read, and is left alone until that is mended: " + cause)
	}
	return nil
}

// Kinds maps the Go type of each kind to the place where it is listed.
type Kinds map[reflect.Type]dynamic.ResourceInterface

// NewInformer is for cache.Options. Other kinds get the ordinary informer.
func (k Kinds) NewInformer(lw cache.ListerWatcher, example runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	kind := reflect.TypeOf(example).Elem()
	if resource, ok := k[kind]; ok {
		s := source{resource, kind}
		lw = &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
	}
	return cache.NewSharedIndexInformer(lw, example, resync, indexers)
}

type source struct {
	resource dynamic.ResourceInterface
	kind     reflect.Type
}

func (s source) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	raw, err := s.resource.List(ctx, opts)
	if err != nil {
		return nil, err
	}
	items := make([]runtime.Object, len(raw.Items))
	for i := range raw.Items {
		items[i] = s.decode(&raw.Items[i])
	}
	list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: raw.GetResourceVersion(), Continue: raw.GetContinue()}}
	return list, meta.SetList(list, items)
}

func (s source) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	raw, err := s.resource.Watch(ctx, opts)
	if err != nil {
		return nil, err
	}
	// watch.Filter would do, but it leaks its goroutine when stopped mid-send.
	events := make(chan watch.Event)
	typed := watch.NewProxyWatcher(events)
	go func() {
		<-typed.StopChan()
		raw.Stop()
	}()
	go func() {
		defer close(events)
		for event := range raw.ResultChan() {
			if u, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
				event.Object = s.decode(u)
			}
			select {
			case events <- event:
			case <-typed.StopChan():
				return
			}
		}
	}()
	return typed, nil
}

func (s source) decode(u *unstructured.Unstructured) client.Object {
	u.SetManagedFields(nil)
	obj, err := s.convert(u.Object)
	if err == nil {
		return obj
	}
	cause := s.culprit(u.Object, func(part any) map[string]any { return part.(map[string]any) }) + ": " + err.Error()
	kept := maps.Clone(u.Object)
	delete(kept, "spec")
	if obj, err = s.convert(kept); err != nil {
		// The API server has decoded the metadata itself, so this cannot fail.
		delete(kept, "status")
		obj, _ = s.convert(kept)
	}
	annotations := map[string]string{unreadable: strings.TrimPrefix(cause, ".")}
	maps.Copy(annotations, obj.GetAnnotations())
	obj.SetAnnotations(annotations)
	return obj
}

// culprit returns the path, below value, of the first field that does not decode
// by itself. wrap makes a whole object that holds nothing but a part of value.
func (s source) culprit(value any, wrap func(any) map[string]any) string {
	fields, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		only := func(part any) map[string]any { return wrap(map[string]any{name: part}) }
		if _, err := s.convert(only(fields[name])); err != nil {
			return "." + name + s.culprit(fields[name], only)
		}
	}
	return ""
}

func (s source) convert(content map[string]any) (client.Object, error) {
	obj := reflect.New(s.kind).Interface().(client.Object)
	return obj, runtime.DefaultUnstructuredConverter.FromUnstructured(content, obj)
}
