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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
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

// Source gives the objects of one kind, each as its Go type or untyped.
type Source interface {
	List(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Kinds has the Source of each Go type.
type Kinds map[reflect.Type]Source

// NewInformer is for cache.Options. Other kinds get the ordinary informer.
func (k Kinds) NewInformer(lw cache.ListerWatcher, example runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	kind := reflect.TypeOf(example).Elem()
	source, ok := k[kind]
	if !ok {
		return cache.NewSharedIndexInformer(lw, example, resync, indexers)
	}
	lw = &cache.ListWatch{ListWithContextFunc: source.List, WatchFuncWithContext: source.Watch}
	// With no example, it takes both typed and untyped objects.
	i := informer{cache.NewSharedIndexInformerWithOptions(lw, nil, cache.SharedIndexInformerOptions{ResyncPeriod: resync, Indexers: indexers, ObjectDescription: kind.Name()}), kind}
	_ = i.SetTransform(nil) // It fails only once the informer has started.
	return i
}

// informer stores objects as its kind, also those that it receives untyped.
type informer struct {
	cache.SharedIndexInformer

	kind reflect.Type
}

// SetTransform keeps the decoding, ahead of next.
func (i informer) SetTransform(next cache.TransformFunc) error {
	return i.SharedIndexInformer.SetTransform(func(obj any) (any, error) {
		switch o := obj.(type) {
		case *unstructured.Unstructured:
			obj = i.decode(o)
		case metav1.Object:
			if o.GetManagedFields() != nil { // An object may be transformed twice, and have readers by the second time.
				o.SetManagedFields(nil)
			}
		}
		if next == nil {
			return obj, nil
		}
		return next(obj)
	})
}

func (i informer) decode(u *unstructured.Unstructured) client.Object {
	u.SetManagedFields(nil)
	obj, err := i.convert(u.Object)
	if err == nil {
		return obj
	}
	cause := i.culprit(u.Object, func(part any) map[string]any { return part.(map[string]any) }) + ": " + err.Error()
	kept := maps.Clone(u.Object)
	delete(kept, "spec")
	if obj, err = i.convert(kept); err != nil {
		// The API server has decoded the metadata itself, so this cannot fail.
		delete(kept, "status")
		obj, _ = i.convert(kept)
	}
	annotations := map[string]string{unreadable: strings.TrimPrefix(cause, ".")}
	maps.Copy(annotations, obj.GetAnnotations())
	obj.SetAnnotations(annotations)
	return obj
}

// culprit returns the path, below value, of the first field that does not decode
// by itself. wrap makes a whole object that holds nothing but a part of value.
func (i informer) culprit(value any, wrap func(any) map[string]any) string {
	fields, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		only := func(part any) map[string]any { return wrap(map[string]any{name: part}) }
		if _, err := i.convert(only(fields[name])); err != nil {
			return "." + name + i.culprit(fields[name], only)
		}
	}
	return ""
}

func (i informer) convert(content map[string]any) (client.Object, error) {
	obj := reflect.New(i.kind).Interface().(client.Object)
	return obj, runtime.DefaultUnstructuredConverter.FromUnstructured(content, obj)
}
