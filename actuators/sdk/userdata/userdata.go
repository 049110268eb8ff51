// Package userdata reads the user data that a Machine boots with, for actuators
// that must tell Ignition's from cloud-init's.
package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"regexp"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// MaxSize is the most that [Unwrap] accepts, in bytes once unpacked. It is the
// size of a whole Secret, so only compressed data can exceed it.
const MaxSize = 1 << 20

const maxLayers = 8

// Data is user data without the layers that it was stored in.
type Data []byte

// Unwrap removes byte-order marks, base64 and gzip. Plain words can be valid
// base64 too, so unless a known format comes out, the data is kept as it was.
func Unwrap(stored []byte) (Data, sdk.Error) {
	data := stored
	for range maxLayers {
		data = sdk.WithoutBOM(data)
		if len(data) > MaxSize {
			// Not INVALID_CONFIG: mending the Secret is enough.
			return nil, sdk.Transient("UserDataTooLarge", "the user data is over 1 MiB once unpacked")
		}
		if Data(data).IsIgnition() || Data(data).IsCloudInit() || bytes.HasPrefix(bytes.TrimSpace(data), []byte("#")) {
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
		inner, err := io.ReadAll(io.LimitReader(zipped, 4*MaxSize)) // Enough to be refused, in any encoding.
		return inner, err == nil
	}
	inner, err := base64.StdEncoding.DecodeString(string(bytes.Join(bytes.Fields(data), nil)))
	return inner, err == nil
}

// IsIgnition reports whether it is JSON, which no format of cloud-init's is.
func (d Data) IsIgnition() bool { return bytes.HasPrefix(bytes.TrimSpace(d), []byte("{")) }

// cloudInitHeader matches the first line of each of cloud-init's formats.
var cloudInitHeader = regexp.MustCompile(`(?i)^\s*(#!|#cloud-|#include|#part-handler|## *template: *jinja|Content-Type:|MIME-Version:)`)

// IsCloudInit reports whether it begins as one of cloud-init's formats does.
func (d Data) IsCloudInit() bool { return cloudInitHeader.Match(d) }
