// Package cloud makes the calls to AWS, and gives their failures codes.
package cloud

import (
	"context"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"golang.org/x/time/rate"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/scope"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const (
	callTimeout = 10 * time.Second
	// AWS sends no Retry-After. In this time its buckets regain 4 launches and 40 reads.
	throttlePause = 2 * time.Second
	// EC2's published bucket for RunInstances.
	launchBurst, launchesPerSecond = 5, 2
)

// Connector opens sessions, and keeps what they share.
type Connector struct {
	// Endpoint, if set, takes the calls to every service.
	Endpoint     string
	AllowAmbient bool
	// TokenDir keeps a Secret from having just any file read and sent away.
	TokenDir string

	clients scope.Pool[clientKey, *clients]
	scopes  scope.Pool[string, *shared]
}

type clientKey struct {
	login  login
	region string
}

// clients are those of one login in one region.
type clients struct {
	ec2   *ec2.Client
	elb   *elb.Client
	elbv2 *elbv2.Client
	sts   *sts.Client

	account fact[string]
	// identifying stands in for the scope's pause until the scope is known.
	identifying scope.Pause
}

// shared is what one account has in one region, whatever the login.
type shared struct {
	pause    scope.Pause
	listing  scope.Listing[*Inventory]
	launches *rate.Limiter
	domains  scope.Pool[string, *fact[[]string]]
}

// Session is one login's way into one account and region.
type Session struct {
	Account, Region string
	*clients
	*shared
}

// Scope names the account and region.
func (s *Session) Scope() string { return s.Account + "/" + s.Region }

// Open finds out where a Secret leads. Only a login's first use makes a call.
func (c *Connector) Open(ctx context.Context, secret *actuatorv1.Credentials, region string) (*Session, sdk.Error) {
	var l login
	var err sdk.Error
	if secret != nil {
		l, err = readLogin(secret, c.TokenDir)
	} else if !c.AllowAmbient {
		err = sdk.Unauthorized("NoCredentials", "there is no credentials Secret, and the actuator runs without --allow-ambient-credentials")
	}
	if err != nil {
		return nil, err
	}
	s := &Session{Region: region, clients: c.clients.Get(clientKey{l, region}, func() *clients { return c.newClients(l, region) })}
	s.Account, err = s.account.get(ctx, func(ctx context.Context) (string, sdk.Error) {
		out, err := call(ctx, &s.identifying, s.sts.GetCallerIdentity, &sts.GetCallerIdentityInput{})
		if err != nil {
			return "", err
		}
		return aws.ToString(out.Account), nil
	})
	if err != nil {
		return nil, err
	}
	s.shared = c.scopes.Get(s.Scope(), func() *shared { return &shared{launches: rate.NewLimiter(launchesPerSecond, launchBurst)} })
	return s, nil
}

func (c *Connector) newClients(l login, region string) *clients {
	cfg := aws.Config{
		Region:     region,
		HTTPClient: awshttp.NewBuildableClient().WithTimeout(callTimeout),
		// The controller retries, and shows why meanwhile.
		Retryer: func() aws.Retryer { return aws.NopRetryer{} },
	}
	if c.Endpoint != "" {
		cfg.BaseEndpoint = &c.Endpoint
	}
	if l == (login{}) {
		cfg.Credentials = ambient(region)
	} else {
		cfg.Credentials = l.provider(cfg)
	}
	return &clients{ec2: ec2.NewFromConfig(cfg), elb: elb.NewFromConfig(cfg), elbv2: elbv2.NewFromConfig(cfg), sts: sts.NewFromConfig(cfg)}
}

// ambient is the SDK's default chain: environment, files, container, instance metadata.
func ambient(region string) aws.CredentialsProvider {
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (found aws.Credentials, _ error) {
		cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
		if err == nil {
			found, err = cfg.Credentials.Retrieve(ctx)
		}
		if err != nil {
			return found, sdk.Unauthorized("NoCredentials", "the actuator has no identity of its own: %v", classify(err))
		}
		return found, nil
	}))
}

// call makes one call, unless a throttle has paused its scope.
func call[In, Out, Option any](ctx context.Context, pause *scope.Pause, method func(context.Context, In, ...Option) (*Out, error), in In) (*Out, sdk.Error) {
	if err := pause.Check(); err != nil {
		return nil, err
	}
	sdk.CountCloudCall(strings.TrimSuffix(reflect.TypeFor[Out]().Name(), "Output"))
	out, err := method(ctx, in)
	if err == nil {
		return out, nil
	}
	failure := classify(err)
	if failure.Reason() == ReasonThrottled {
		return nil, pause.Begin(throttlePause, failure)
	}
	return nil, failure
}

// fact is read by one caller for all, until a read succeeds.
type fact[T any] struct {
	known   atomic.Pointer[T]
	reading scope.Listing[T]
}

func (f *fact[T]) get(ctx context.Context, read func(context.Context) (T, sdk.Error)) (T, sdk.Error) {
	if known := f.known.Load(); known != nil {
		return *known, nil
	}
	value, err := f.reading.Get(ctx, time.Second, read)
	if err == nil {
		f.known.Store(&value)
	}
	return value, err
}
