package actuator

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/kdomanski/iso9660"

	"github.com/millwright-dev/millwright/actuators/sdk/userdata"
)

// seed returns what the guest learns its hostname and user data from: an Ignition config, or a NoCloud image.
func (m *machine) seed(p *plan, stored []byte) (_ []byte, ignition bool, _ error) {
	fromKey := p.IgnKey != "" && p.Ignition.UserDataSecret == "" && p.UserDataSecret.Name == ""
	if fromKey {
		// The domain gets a copy, which can hold its hostname.
		vol, _, err := m.source(p, "ignKey", p.IgnKey)
		var content bytes.Buffer
		if err == nil {
			err = m.StorageVolDownload(vol, &content, 0, userdata.MaxSize+1, 0)
		}
		if stored = bytes.TrimRight(content.Bytes(), "\x00"); err != nil {
			return nil, false, err
		}
	}
	data, invalid := userdata.Unwrap(stored)
	if invalid != nil {
		return nil, false, invalid
	} else if data.IsIgnition() || fromKey || p.Ignition.UserDataSecret != "" {
		config, err := data.WithHostname(m.name)
		return config, true, err
	}
	if p.CloudInit.UserDataSecret != "" && len(data) > 0 && !data.IsCloudInit() {
		data = append([]byte("#!/bin/bash\n"), data...) // OpenShift runs this Secret as a script.
	}
	writer, err := iso9660.NewWriter()
	if err != nil {
		return nil, false, err
	}
	defer writer.Cleanup() //nolint:errcheck // It removes a folder that was just made.
	var image bytes.Buffer
	metadata := fmt.Sprintf("instance-id: %q\nlocal-hostname: %q\n", m.id, m.name)
	err = cmp.Or(writer.AddFile(bytes.NewReader(data), "user-data"), writer.AddFile(strings.NewReader(metadata), "meta-data"), writer.WriteTo(&image, "cidata"))
	return image.Bytes(), false, err
}
