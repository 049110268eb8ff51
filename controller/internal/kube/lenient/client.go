package lenient

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Resource is where a kind is listed. Namespace is empty for all, and for a kind that has none.
type Resource struct {
	schema.GroupVersionResource

	Namespace string
}

// Connect returns Kinds that decode straight into the Go types, which costs less than half the
// time and memory. Only an object that does not fit its type takes the long way, and comes untyped.
func Connect(config *rest.Config, resources map[reflect.Type]Resource) (Kinds, error) {
	shared, err := rest.HTTPClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, err
	}
	kinds := Kinds{}
	for kind, resource := range resources {
		typed := dynamic.ConfigFor(config)
		untyped, _ := runtime.SerializerInfoForMediaType(typed.NegotiatedSerializer.SupportedMediaTypes(), runtime.ContentTypeJSON)
		typed.GroupVersion, typed.NegotiatedSerializer = nil, serializer{typed.NegotiatedSerializer, kind}
		c, err := rest.UnversionedRESTClientForConfigAndClient(typed, shared)
		if err != nil {
			return nil, err
		}
		kinds[kind] = typedSource{c, resource, typedDecoder{untyped.Serializer, kind}}
	}
	return kinds, nil
}

type typedSource struct {
	client   rest.Interface
	resource Resource
	decoder  runtime.Decoder
}

func (s typedSource) request(opts metav1.ListOptions) *rest.Request {
	r := s.resource
	return s.client.Get().AbsPath("apis", r.Group, r.Version).NamespaceIfScoped(r.Namespace, r.Namespace != "").Resource(r.Resource).
		SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (s typedSource) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opts.Watch = true
	return s.request(opts).Watch(ctx)
}

func (s typedSource) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	result := s.request(opts).Do(ctx)
	if err := result.Error(); err != nil { // Unlike that of Raw, this has the server's own reason.
		return nil, err
	}
	body, _ := result.Raw()
	var sent metav1.List
	if err := json.Unmarshal(body, &sent); err != nil {
		return nil, err
	}
	list := &internalversion.List{ListMeta: sent.ListMeta}
	for i := range sent.Items {
		obj, err := runtime.Decode(s.decoder, sent.Items[i].Raw)
		if err != nil {
			return nil, err
		}
		list.Items, sent.Items[i].Raw = append(list.Items, obj), nil
	}
	return list, nil
}

// serializer is the dynamic client's, with a typedDecoder for JSON.
type serializer struct {
	runtime.NegotiatedSerializer

	kind reflect.Type
}

func (s serializer) SupportedMediaTypes() (all []runtime.SerializerInfo) {
	for _, info := range s.NegotiatedSerializer.SupportedMediaTypes() {
		if info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer = typedDecoder{stream.Serializer, s.kind}
			info.Serializer, info.StreamSerializer = typedDecoder{info.Serializer, s.kind}, &stream
		}
		all = append(all, info)
	}
	return all
}

// typedDecoder does not read each text an extra time to learn its kind, as the ordinary one does.
type typedDecoder struct {
	runtime.Serializer

	kind reflect.Type
}

func (d typedDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	switch into.(type) {
	case *metav1.WatchEvent:
		return into, nil, json.Unmarshal(data, into)
	case nil: // An item of a list, or the object of an event, which is a Status if the watch has failed.
		obj := reflect.New(d.kind).Interface().(runtime.Object)
		err := json.Unmarshal(data, obj)
		if gvk := obj.GetObjectKind().GroupVersionKind(); err == nil && gvk.Kind == d.kind.Name() {
			return obj, &gvk, nil
		}
	}
	return d.Serializer.Decode(data, defaults, into)
}
