package main

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/field"
)

// spec is OpenShift's LibvirtMachineProviderConfig.
type spec struct {
	URI, IgnKey              string
	Autostart                bool
	DomainMemory, DomainVcpu int32
	UserDataSecret           struct{ Name string }
	Ignition                 struct{ UserDataSecret string }
	CloudInit                struct {
		UserDataSecret string
		SSHAccess      bool
	}
	Volume struct {
		PoolName, BaseVolumeID, VolumeName string
		VolumeSize                         *json.RawMessage
	}
	NetworkInterfaceName, NetworkInterfaceAddress string
	NetworkInterfaceHostname, NetworkUUID         string // OpenShift reads neither these nor VolumeName.
	diskSize                                      uint64
	reserveIn                                     netip.Prefix
}

// A long exponent would keep the quantity parser busy for hours.
var quantity = regexp.MustCompile(`^[0-9.]{1,20}([kMGT]|[KMGT]i|[eE]\+?[0-9]{1,2})?$`)

func decodeSpec(ctx context.Context, raw []byte) (*spec, sdk.Error) {
	s, err := sdk.DecodeSpec[spec](ctx, raw)
	if err != nil {
		return nil, err
	}
	text := cmp.Or(strings.Trim(string(orZero(s.Volume.VolumeSize)), `"`), "17706254336") // OpenShift's default.
	size, _ := resource.ParseQuantity(quantity.FindString(text))                          // Zero if it is none.
	s.diskSize = uint64(size.Value())
	s.reserveIn, _ = netip.ParsePrefix(s.NetworkInterfaceAddress)
	switch {
	case size.Sign() <= 0 || size.CmpInt64(1<<50) > 0:
		return nil, field.Invalid("volume.volumeSize", "must be a size such as 20Gi, up to 1024Ti, not %.40q", text)
	case s.DomainMemory < 1:
		return nil, field.Invalid("domainMemory", "is required: the memory in MiB, at least 1")
	case s.DomainVcpu < 1:
		return nil, field.Invalid("domainVcpu", "is required, and at least 1")
	case s.Volume.BaseVolumeID == "":
		return nil, field.Invalid("volume.baseVolumeID", "is required")
	case s.CloudInit.SSHAccess:
		return nil, field.Invalid("cloudInit.sshAccess", "would install a key that is public; put your own in the user data")
	case s.NetworkInterfaceAddress != "" && !s.reserveIn.Addr().Is4():
		return nil, field.Invalid("networkInterfaceAddress", "must be an IPv4 range such as 192.168.122.0/24, not %.60q", s.NetworkInterfaceAddress)
	}
	return s, nil
}

var transports = map[string]string{"qemu": "tls", "qemu+tls": "tls", "qemu+tcp": "tcp", "qemu+ssh": "ssh", "qemu+libssh": "ssh", "qemu+libssh2": "ssh"}

// parseURI returns one spelling for each way to a host. It refuses libvirt's parameters, which name
// local files and sockets and turn verification off. It never quotes the text, which may hold a password.
func parseURI(text string) (*url.URL, sdk.Error) {
	if text = strings.TrimSpace(text); text == "qemu:///system" || text == "qemu+unix:///system" {
		return &url.URL{Scheme: "qemu", Path: "/system"}, nil
	}
	u, err := url.Parse(text)
	if err != nil || transports[u.Scheme] == "" || u.Hostname() == "" || u.Path != "/system" || len(text) > 512 {
		return nil, field.Invalid("uri", "must be qemu+tls://host[:port]/system, qemu+ssh://user@host[:port]/system or qemu:///system")
	} else if _, password := u.User.Password(); password || u.RawQuery != "" || u.Fragment != "" {
		return nil, field.Invalid("uri", "may have no parameters or password: keys and certificates belong in the credentialsSecret")
	} else if (transports[u.Scheme] == "ssh") != (u.User.Username() != "") {
		return nil, field.Invalid("uri", "needs user@ for SSH, and only for SSH")
	}
	return &url.URL{Scheme: "qemu+" + transports[u.Scheme], User: u.User, Host: strings.ToLower(u.Host), Path: u.Path}, nil
}
