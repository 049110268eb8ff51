package userdata

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

const hostnamePath = "/etc/hostname"

// object keeps the members that are not looked at as they were written.
type object map[string]json.RawMessage

// ignitionConfig is the little that WithHostname reads, in specs 2 and 3.
type ignitionConfig struct {
	Ignition struct {
		Version string
		Config  struct{ Replace struct{ Source string } }
	}
	Storage struct{ Files, Links []node }
}

type node struct{ Path string }

type file struct {
	// Filesystem is for spec 2, and Overwrite for spec 3.
	Filesystem string `json:"filesystem,omitempty"`
	Overwrite  bool   `json:"overwrite,omitempty"`
	Path       string `json:"path"`
	Mode       int    `json:"mode"`
	Contents   struct {
		Source string `json:"source"`
	} `json:"contents"`
}

// WithHostname adds /etc/hostname to an Ignition config, unless it writes its own.
func (d Data) WithHostname(hostname string) (Data, sdk.Error) {
	var config ignitionConfig
	if json.Unmarshal(d, &config) != nil || config.Ignition.Version == "" {
		// Not INVALID_CONFIG: mending the Secret is enough. The decoder's message may quote it.
		return nil, sdk.Transient("InvalidUserData", "the user data is not an Ignition config: it must be valid JSON, with an ignition.version")
	}
	entry, include := file{Path: hostnamePath, Mode: 0o644, Overwrite: true}, "merge"
	entry.Contents.Source = "data:," + url.PathEscape(hostname+"\n")
	if strings.HasPrefix(config.Ignition.Version, "2.") {
		entry.Filesystem, entry.Overwrite, include = "root", false, "append"
	}
	root := members(json.RawMessage(d))
	if config.Ignition.Config.Replace.Source != "" {
		// A replacement would drop the file. Included in an otherwise empty config, it does the same and keeps it.
		head := members(root["ignition"])
		head["config"] = sdk.JSON(map[string][]json.RawMessage{include: {members(head["config"])["replace"]}})
		root = object{"ignition": sdk.JSON(head)}
	} else if slices.Contains(slices.Concat(config.Storage.Files, config.Storage.Links), node{hostnamePath}) {
		return d, nil
	}
	storage := members(root["storage"])
	var files []json.RawMessage
	_ = json.Unmarshal(storage["files"], &files) // It is a list, or missing.
	storage["files"] = sdk.JSON(append(files, sdk.JSON(entry)))
	root["storage"] = sdk.JSON(storage)
	return sdk.JSON(root), nil
}

// members takes an object, null or nothing.
func members(raw json.RawMessage) object {
	var o object
	if _ = json.Unmarshal(raw, &o); o == nil {
		return object{}
	}
	return o
}
