// Package manager builds a controller-runtime manager from the flags that
// Millwright's controllers share.
package manager

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/lenient"
	"github.com/millwright-dev/millwright/controller/internal/kube/node"
	"github.com/millwright-dev/millwright/controller/internal/kube/secret"
)

// Options are the shared flags.
type Options struct {
	kubeconfig, namespace string
	home                  string
	metrics, probes       string
	pprof                 string
	leaderElect           bool
	logLevel              slog.Level
	// leadership is nil if there is no election.
	leadership *leadership
}

// Bind defines all the flags.
func (o *Options) Bind(flags *flag.FlagSet) {
	o.BindProcess(flags)
	flags.StringVar(&o.namespace, "namespace", "", "the only namespace to work in (default: all)")
	flags.StringVar(&o.pprof, "pprof-bind-address", "0", "host:port for Go's profiles, under /debug/pprof/; 0 turns them off")
	flags.BoolVar(&o.leaderElect, "leader-elect", true, "work only while holding a Lease: in --namespace, or else the Pod's own, or else kube-system")
}

// BindProcess defines the flags that also suit a program which runs on every node.
func (o *Options) BindProcess(flags *flag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "path to a kubeconfig (default: $KUBECONFIG, ~/.kube/config, or the Pod's service account)")
	flags.StringVar(&o.metrics, "metrics-bind-address", "0", "host:port for Prometheus metrics; 0 turns them off")
	flags.StringVar(&o.probes, "health-probe-bind-address", "0", "host:port for /healthz and /readyz; 0 turns them off")
	flags.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "debug, info, warn or error")
}

// Namespace is --namespace.
func (o *Options) Namespace() string { return o.namespace }

// Home is --namespace, or else the process's own. It is known once New has returned.
func (o *Options) Home() string { return o.home }

// Leading reports whether the process may act at this moment. It asks nobody. The manager's
// own clients refuse to write when it is false; any other must ask just before it sends.
func (o *Options) Leading() bool {
	if o.leadership == nil {
		return true
	}
	_, leading := o.leadership.state()
	return leading
}

// New sets up logging, and returns a manager. name is that of its Lease.
func (o *Options) New(name string, narrow ...func(*cache.Options)) (ctrl.Manager, error) {
	// Below debug, client-go logs response bodies, and those hold Secrets.
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: max(o.logLevel, slog.LevelDebug)})))
	logger := logr.FromSlogHandler(slog.Default().Handler())
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)

	config, ownNamespace, err := o.connect()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	o.home = cmp.Or(o.namespace, ownNamespace)
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), machinev1.Install(scheme), mcfgv1.Install(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	caching, err := o.caching(config)
	if err != nil {
		return nil, err
	}
	for _, apply := range narrow {
		apply(&caching)
	}
	options := ctrl.Options{
		Scheme:                 scheme,
		Cache:                  caching,
		Client:                 client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
		Metrics:                metrics.Options{BindAddress: o.metrics},
		HealthProbeBindAddress: o.probes,
		PprofBindAddress:       o.pprof,
	}
	if o.leaderElect {
		if o.leadership, err = newLeadership(config, o.leaseNamespace(config, ownNamespace), name); err != nil {
			return nil, err
		}
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence{next, o.leadership} })
		options.LeaderElection, options.LeaderElectionReleaseOnCancel = true, true
		options.LeaderElectionID, options.LeaderElectionResourceLockInterface = name, o.leadership
		options.LeaseDuration, options.RenewDeadline = new(2*electorPatience), new(electorPatience)
	}
	mgr, err := ctrl.NewManager(config, options)
	if err == nil && o.leaderElect {
		err = mgr.Add(o.leadership)
	}
	if err != nil {
		return nil, err
	}
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("cache", synced(mgr.GetCache())))
}

// podToken is in a config only if that is a Pod's own.
const podToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// leaseNamespace does not go by a kubeconfig's namespace, which differs from one person to the next.
func (o *Options) leaseNamespace(config *rest.Config, own string) string {
	if config.BearerTokenFile != podToken {
		own = metav1.NamespaceSystem
	}
	return cmp.Or(o.namespace, own)
}

func (o *Options) connect() (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, "", err
	}
	config.QPS = -1                  // The API server's priority and fairness does this better.
	config.DisableCompression = true // It would cost the API server more than the network saves.
	config.WarningHandlerWithContext = log.NewKubeAPIWarningLogger(log.KubeAPIWarningLoggerOptions{Deduplicate: true})
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}

func (o *Options) caching(config *rest.Config) (cache.Options, error) {
	inNamespace := func(resource string) lenient.Resource {
		return lenient.Resource{GroupVersionResource: machinev1.GroupVersion.WithResource(resource), Namespace: o.namespace}
	}
	kinds, err := lenient.Connect(config, map[reflect.Type]lenient.Resource{
		reflect.TypeFor[machinev1.Machine]():            inNamespace("machines"),
		reflect.TypeFor[machinev1.MachineSet]():         inNamespace("machinesets"),
		reflect.TypeFor[machinev1.MachineHealthCheck](): inNamespace("machinehealthchecks"),
		reflect.TypeFor[v1alpha1.Actuator]():            {GroupVersionResource: v1alpha1.GroupVersion.WithResource("actuators")},
		reflect.TypeFor[mcfgv1.MachineConfigPool]():     {GroupVersionResource: mcfgv1.GroupVersion.WithResource("machineconfigpools")},
	})
	if err != nil {
		return cache.Options{}, err
	}
	options := cache.Options{
		NewInformer: kinds.NewInformer,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}:    {Transform: node.Slim},
			secret.Metadata(): {Transform: secret.Slim},
		},
	}
	if o.namespace != metav1.NamespaceAll {
		options.DefaultNamespaces = map[string]cache.Config{o.namespace: {}}
	}
	return options, nil
}

func synced(c cache.Cache) healthz.Checker {
	return func(req *http.Request) error {
		ctx, cancel := context.WithTimeout(req.Context(), 100*time.Millisecond)
		defer cancel()
		if !c.WaitForCacheSync(ctx) {
			return errors.New("the cache is still filling")
		}
		return nil
	}
}
