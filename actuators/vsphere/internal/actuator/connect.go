package actuator

import (
	"context"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/spec"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/vim"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// connect returns a session with the placement's vCenter, and with no other.
// secretID tells one Secret from another, and may be empty.
func (a *Actuator) connect(ctx context.Context, at placement, credentials *actuatorv1.Credentials, secretID string) (*vim.Session, func(), error) {
	host, port, err := spec.SplitServer(at.Server, a.options.Port)
	if err != nil {
		return nil, nil, err
	}
	account := vim.Account{Address: net.JoinHostPort(host, port)}
	if account.Username, err = secretValue(credentials, at.Server, host, "username"); err != nil {
		return nil, nil, err
	}
	if account.Password, err = secretValue(credentials, at.Server, host, "password"); err != nil {
		return nil, nil, err
	}
	session, release, err := a.pool.Open(ctx, account, secretID)
	if at.VCenter != "" && vim.IsInvalid(err) { // The spec was good, and the VM may exist.
		return nil, nil, sdk.Unauthorized("DifferentVCenter", "the Machine belongs to vCenter %s, but %v", at.VCenter, err)
	}
	if err != nil {
		return nil, nil, err
	}
	if at.VCenter != "" && at.VCenter != session.ID() {
		release()
		return nil, nil, sdk.Unauthorized("DifferentVCenter", "%s now leads to vCenter %s, but the Machine belongs to vCenter %s", at.Server, session.ID(), at.VCenter)
	}
	return session, release, nil
}

// secretValue also tries the host alone, as a Secret's key cannot hold a colon.
func secretValue(credentials *actuatorv1.Credentials, server, host, field string) (string, error) {
	data := credentials.GetData()
	for _, key := range []string{server + "." + field, host + "." + field} {
		// Spaces may be part of a password. A final line break comes from echo or an editor.
		if value := strings.TrimRight(string(sdk.WithoutBOM(data[key])), "\r\n"); value != "" {
			return value, nil
		}
	}
	if credentials == nil {
		return "", sdk.Unauthorized("MissingCredentials", "the Machine has no credentials Secret").WithField("credentialsSecret")
	}
	keys := slices.Sorted(maps.Keys(data))
	return "", sdk.Unauthorized("MissingCredentials", "Secret %q has no value for the key %q; its keys are %q",
		credentials.GetSecretName(), host+"."+field, keys[:min(len(keys), 10)]).WithField("credentialsSecret")
}
