package jointoken

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

// Options are the flags.
type Options struct {
	enabled bool
	groups  string
}

// Bind defines the flags.
func (o *Options) Bind(flags *flag.FlagSet) {
	flags.BoolVar(&o.enabled, "join-tokens", false, "replace "+v1alpha1.JoinTokenPlaceholder+" in user data with a bootstrap token for that Machine alone")
	flags.StringVar(&o.groups, "join-token-groups", "system:bootstrappers:kubeadm:default-node-token", "the groups of those tokens, separated by commas")
}

// validGroup is the API server's rule. It ignores a token that breaks it.
var validGroup = regexp.MustCompile(`^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$`)

// Setup returns an Issuer, or nil if the flags allow none, and adds the controller
// that renews and revokes the tokens of Machines in namespace.
func (o *Options) Setup(ctx context.Context, mgr ctrl.Manager, namespace string) (*Issuer, error) {
	if !o.enabled {
		return nil, nil
	}
	groups := strings.ReplaceAll(o.groups, " ", "")
	for group := range strings.SplitSeq(groups, ",") {
		if !validGroup.MatchString(group) {
			return nil, fmt.Errorf("--join-token-groups: %q must match %s", group, validGroup)
		}
	}
	selector := namespaceLabel
	if namespace != metav1.NamespaceAll {
		selector += "=" + namespace
	}
	ours, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	tokens, cacheErr := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{metav1.NamespaceSystem: {LabelSelector: ours}},
	})
	api, apiErr := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err := errors.Join(cacheErr, apiErr); err != nil {
		return nil, err
	}
	k := &keeper{&Issuer{api, tokens, groups}, mgr.GetCache()}
	return k.Issuer, errors.Join(
		tokens.IndexField(ctx, &corev1.Secret{}, uidLabel, func(s client.Object) []string { return []string{s.GetLabels()[uidLabel]} }),
		mgr.Add(early{tokens}),
		ctrl.NewControllerManagedBy(mgr).Named("jointoken").
			WatchesRawSource(source.Kind(tokens, &corev1.Secret{}, &handler.TypedEnqueueRequestForObject[*corev1.Secret]{})).
			Watches(&machinev1.Machine{}, handler.EnqueueRequestsFromMapFunc(k.tokensOf)).
			Complete(k),
	)
}

// early has a manager fill a cache before it starts any controller.
type early struct{ cache.Cache }

func (e early) GetCache() cache.Cache { return e.Cache }
