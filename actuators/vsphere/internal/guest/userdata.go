// Package guest turns user data and static addresses into the extraConfig that
// Ignition or cloud-init reads on first boot.
package guest

import (
	"context"
	"encoding/base64"
	"encoding/json"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/userdata"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/spec"
)

const (
	// MetadataKey holds cloud-init's metadata.
	MetadataKey = "guestinfo.metadata"
	ignitionKey = "guestinfo.ignition.config.data"
	userDataKey = "guestinfo.userdata"
	kargsKey    = "guestinfo.afterburn.initrd.network-kargs"
)

// ExtraConfig returns the settings for a new VM. It blanks user data that the
// VM would inherit from its template.
func ExtraConfig(ctx context.Context, u userdata.Data, name, uid string, nics []spec.NIC, inherited map[string]string) map[string]string {
	config := map[string]string{"guestinfo.hostname": name, "stealclock.enable": "TRUE"}
	for _, key := range []string{ignitionKey, userDataKey, MetadataKey} {
		if inherited[key] != "" {
			config[key] = ""
		}
	}
	set := func(key, encoded string) { config[key], config[key+".encoding"] = encoded, "base64" }
	if u.IsIgnition() {
		if !json.Valid(u) {
			sdk.Warn(ctx, "the user data looks like Ignition, but is not valid JSON")
		}
		set(ignitionKey, base64.StdEncoding.EncodeToString(u))
		if args := kernelArguments(nics); args != "" {
			config[kargsKey] = args
		}
		return config
	}
	set(MetadataKey, Metadata(name, uid, nil, nil))
	if len(u) > 0 {
		set(userDataKey, base64.StdEncoding.EncodeToString(u))
	} else {
		sdk.Warn(ctx, "the user data is empty")
	}
	return config
}
