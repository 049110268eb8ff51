// Package nocloud makes the disk that cloud-init reads where there is no metadata service.
package nocloud

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/kdomanski/iso9660"
)

// Image returns an ISO 9660 image labelled "cidata". It is put together in the temporary folder.
func Image(instanceID, hostname string, userData []byte) (_ []byte, err error) {
	writer, err := iso9660.NewWriter()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, writer.Cleanup()) }()
	// The quotes keep a name such as 123 or "no" a string.
	metadata := fmt.Sprintf("instance-id: %q\nlocal-hostname: %q\n", instanceID, hostname)
	if err := errors.Join(writer.AddFile(bytes.NewReader(userData), "user-data"), writer.AddFile(strings.NewReader(metadata), "meta-data")); err != nil {
		return nil, err
	}
	var image bytes.Buffer
	err = writer.WriteTo(&image, "cidata")
	return image.Bytes(), err
}
