package main

import (
	"strings"
	"testing"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

const invalidConfig = actuatorv1.ErrorCode_ERROR_CODE_INVALID_CONFIG

// specWith adds members to a valid spec, or overrides its own.
func specWith(members string) []byte {
	return []byte(`{"uri":"qemu:///system","domainMemory":2048,"domainVcpu":2,"volume":{"baseVolumeID":"base"},` + members + `}`)
}

func TestVolumeSize(t *testing.T) {
	for size, want := range map[string]uint64{`null`: 17706254336, `""`: 17706254336, `"20Gi"`: 20 << 30, `"1.5G"`: 15e8, `4096`: 4096, `2e10`: 2e10} {
		if s, err := decodeSpec(t.Context(), specWith(`"volume":{"volumeSize":`+size+`}`)); err != nil || s.diskSize != want {
			t.Errorf("%s: got %+v, %v", size, s, err)
		}
	}
}

func TestInvalidFieldIsNamed(t *testing.T) {
	for members, field := range map[string]string{
		`"domainMemory":0`: "domainMemory", `"domainMemory":"2Gi"`: "domainMemory", `"domainVcpu":-1`: "domainVcpu",
		`"volume":{"baseVolumeID":""}`:              "volume.baseVolumeID",
		`"volume":{"volumeSize":"20GB"}`:            "volume.volumeSize",
		`"volume":{"volumeSize":-1}`:                "volume.volumeSize",
		`"volume":{"volumeSize":"9e99"}`:            "volume.volumeSize",
		`"volume":{"volumeSize":"1e-2000000000"}`:   "volume.volumeSize",
		`"cloudInit":{"sshAccess":true}`:            "cloudInit.sshAccess",
		`"ignition":{"userDataSecret":{}}`:          "ignition.userDataSecret",
		`"networkInterfaceAddress":"192.168.122.5"`: "networkInterfaceAddress",
		`"networkInterfaceAddress":"fd00::/64"`:     "networkInterfaceAddress",
	} {
		if _, err := decodeSpec(t.Context(), specWith(members)); err == nil || err.Code() != invalidConfig || !strings.HasPrefix(err.Error(), field+" ") {
			t.Errorf("%s: got %v", members, err)
		}
	}
}

func TestParseURI(t *testing.T) {
	for text, want := range map[string]string{
		"qemu:///system": "qemu:///system", "qemu+unix:///system\n": "qemu:///system",
		"qemu://Host/system": "qemu+tls://host/system", "qemu+tls://[::1]:7/system": "qemu+tls://[::1]:7/system",
		"qemu+libssh://Me@host/system": "qemu+ssh://Me@host/system", "qemu+tcp://host/system": "qemu+tcp://host/system",
	} {
		if got, err := parseURI(text); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "host", "qemu:///session", "test:///default", "qemu+ext:///system?command=sh", "qemu+tls:///system", "qemu+unix://host/system",
		"qemu:///system?socket=/run/a.sock", "qemu+tls://host/system?no_verify=1", "qemu+tls://host/system#x", "qemu+tls://me@host/system",
		"qemu+ssh://host/system", "qemu+ssh://me:hunter2@host/system", "qemu+ssh://me:hunter2@host:port/system",
	} {
		if _, err := parseURI(text); err == nil || err.Code() != invalidConfig || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzSpec(f *testing.F) {
	for _, members := range []string{`"uri":"qemu+ssh://me@host:22/system"`, `"uri":"qemu://[::1]/system?a"`, `"volume":{"volumeSize":"1e9"}`, `"networkInterfaceAddress":"10.0.0.0/8"`} {
		f.Add(specWith(members))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if s, err := decodeSpec(t.Context(), raw); err != nil && err.Code() != invalidConfig || err == nil && s.diskSize == 0 {
			t.Errorf("got %+v, %v", s, err)
		}
		// The placement stores this spelling, and every later call parses it again.
		if u, err := parseURI(sdk.SalvageSpec[spec](raw).URI); err == nil {
			if again, err := parseURI(u.String()); err != nil || again.String() != u.String() || u.RawQuery != "" {
				t.Errorf("%s reads as %v, %v", u, again, err)
			}
		}
	})
}
