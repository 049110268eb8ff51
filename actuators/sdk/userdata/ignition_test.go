package userdata

import (
	"strings"
	"testing"
)

func TestWithHostname(t *testing.T) {
	const (
		v2, v3 = `{"filesystem":"root",`, `{"overwrite":true,`
		entry  = `"path":"/etc/hostname","mode":420,"contents":{"source":"data:,web-1%0A"}}`
		own    = `{"ignition":{"version":"3.2.0"}, "storage":{"files":[{"path":"/etc/hostname"}]}}`
		link   = `{"ignition":{"version":"3.2.0"}, "storage":{"links":[{"path":"/etc/hostname"}]}}`
	)
	for given, want := range map[string]string{
		own: own, link: link,
		`{"ignition":{"version":"3.3.0"},"storage":null}`: `{"ignition":{"version":"3.3.0"},"storage":{"files":[` + v3 + entry + `]}}`,
		`{"ignition":{"version":"2.2.0"}}`:                `{"ignition":{"version":"2.2.0"},"storage":{"files":[` + v2 + entry + `]}}`,

		`{"ignition":{"version":"3.2.0"},"new":9007199254740993,"storage":{"disks":[],"files":[{"path":"/a"}]}}`: `{"ignition":{"version":"3.2.0"},"new":9007199254740993,"storage":{"disks":[],"files":[{"path":"/a"},` + v3 + entry + `]}}`,

		`{"ignition":{"version":"3.2.0","config":{"replace":{"source":"s"}},"proxy":{}},"passwd":{}}`: `{"ignition":{"config":{"merge":[{"source":"s"}]},"proxy":{},"version":"3.2.0"},"storage":{"files":[` + v3 + entry + `]}}`,
		`{"ignition":{"version":"2.2.0","config":{"replace":{"source":"s"}}}}`:                        `{"ignition":{"config":{"append":[{"source":"s"}]},"version":"2.2.0"},"storage":{"files":[` + v2 + entry + `]}}`,
	} {
		if got, err := Data(given).WithHostname("web-1"); err != nil || string(got) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", given, got, err, want)
		}
	}
	for _, given := range []string{"", "#cloud-config", "{}", `{"token": hunter2}`, `{"ignition":{"version":"3.2.0"},"storage":{"files":"hunter2"}}`} {
		if _, err := Data(given).WithHostname("web-1"); err == nil || err.Reason() != "InvalidUserData" || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", given, err)
		}
	}
}

func TestIsCloudInit(t *testing.T) {
	for text, want := range map[string]bool{
		"#cloud-config\r\n": true, "\n#!/bin/sh": true, "## template: jinja\n": true, "#include\n": true, "Content-Type: multipart/mixed": true,
		"# Join the cluster\nkubeadm join": false, "kubeadm join": false, "": false,
	} {
		if got := Data(text).IsCloudInit(); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
