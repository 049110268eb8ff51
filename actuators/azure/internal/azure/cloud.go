// Package azure is the actuator's way into Azure Resource Manager: logins, rate
// limits, reads, and the meaning of its errors.
package azure

import (
	"fmt"
	"net/url"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/millwright-dev/millwright/actuators/sdk/scope"
)

// Options is what only the actuator's administrator may choose.
type Options struct {
	Cloud, ResourceManager, Authority string
	TokenDir                          string
	AllowAmbient                      bool
	PollInterval                      time.Duration
}

// Cloud hands out the clients of one Azure cloud.
type Cloud struct {
	opts          Options
	endpoints     cloud.Configuration
	subscriptions scope.Pool[string, *limits]
	clients       scope.Pool[login, connection]
}

var clouds = map[string]cloud.Configuration{
	"AzurePublicCloud":       cloud.AzurePublic,
	"AzureUSGovernmentCloud": cloud.AzureGovernment,
	"AzureChinaCloud":        cloud.AzureChina,
}

// NewCloud checks the options, and makes no call.
func NewCloud(o Options) (*Cloud, error) {
	endpoints, known := clouds[o.Cloud]
	if !known {
		return nil, fmt.Errorf("--cloud %q is not supported: use AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud", o.Cloud)
	}
	if o.PollInterval <= 0 {
		return nil, fmt.Errorf("--poll-interval must be above zero, not %s", o.PollInterval)
	}
	for flag, endpoint := range map[string]string{"--resource-manager-endpoint": o.ResourceManager, "--authority-host": o.Authority} {
		if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Scheme != "https" || u.Host == "") {
			return nil, fmt.Errorf("%s must be an https URL, not %q", flag, endpoint)
		}
	}
	if o.Authority != "" {
		endpoints.ActiveDirectoryAuthorityHost = o.Authority
	}
	if o.ResourceManager != "" {
		endpoints.Services = map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: o.ResourceManager, Audience: o.ResourceManager},
		}
	}
	return &Cloud{opts: o, endpoints: endpoints}, nil
}
