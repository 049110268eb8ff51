// Package guest turns user data and static addresses into the extraConfig that
// Ignition or cloud-init reads on first boot.
package guest

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/vsphere/internal/spec"
)

const (
	// MetadataKey holds cloud-init's metadata.
	MetadataKey = "guestinfo.metadata"
	ignitionKey = "guestinfo.ignition.config.data"
	userDataKey = "guestinfo.userdata"
	kargsKey    = "guestinfo.afterburn.initrd.network-kargs"

	// maxUserData is the size of a whole Secret, so only compressed data can pass it.
	maxUserData = 1 << 20
	maxLayers   = 8
)

// UserData is user data without the layers that it was stored in.
type UserData []byte

// Unwrap removes byte-order marks, base64 and gzip. Plain words can be valid
// base64 too, so unless a known format comes out, the data is kept as it was.
func Unwrap(stored []byte) (UserData, error) {
	data := stored
	for range maxLayers {
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // It replaces bad input, and never fails.
		if len(data) > maxUserData {
			// Not INVALID_CONFIG: mending the Secret is enough.
			return nil, sdk.Transient("UserDataTooLarge", "the user data is over 1 MiB once unpacked")
		}
		if text := bytes.TrimSpace(data); UserData(text).IsIgnition() || bytes.HasPrefix(text, []byte("#")) ||
			bytes.HasPrefix(text, []byte("Content-Type:")) || bytes.HasPrefix(text, []byte("MIME-Version:")) {
			return data, nil
		}
		var peeled bool
		if data, peeled = peel(data); !peeled {
			break
		}
	}
	return stored, nil
}

// peel removes one layer of gzip or base64.
func peel(data []byte) ([]byte, bool) {
	if zipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		inner, err := io.ReadAll(io.LimitReader(zipped, 4*maxUserData)) // Enough to be refused, in any encoding.
		return inner, err == nil
	}
	inner, err := base64.StdEncoding.DecodeString(string(bytes.Join(bytes.Fields(data), nil)))
	return inner, err == nil
}

// IsIgnition reports whether it is JSON, which no format of cloud-init's is.
func (u UserData) IsIgnition() bool { return bytes.HasPrefix(bytes.TrimSpace(u), []byte("{")) }

// ExtraConfig returns the settings for a new VM. It blanks user data that the
// VM would inherit from its template.
func (u UserData) ExtraConfig(ctx context.Context, name, uid string, nics []spec.NIC, inherited map[string]string) map[string]string {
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
