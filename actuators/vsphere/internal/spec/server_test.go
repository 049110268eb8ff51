package spec

import (
	"net"
	"testing"
)

func TestSplitServer(t *testing.T) {
	for server, want := range map[string]string{
		"vcenter.invalid": "vcenter.invalid:443", "VC_1.invalid.:8443": "VC_1.invalid.:8443",
		"192.0.2.1": "192.0.2.1:443", "2001:db8::1": "[2001:db8::1]:443", "[2001:db8::1]:8443": "[2001:db8::1]:8443",
		"": "", "https://vcenter.invalid": "", "vcenter.invalid/sdk": "", "user@vcenter.invalid": "", "vcenter.invalid?x": "",
		"vcenter.invalid:": "", "vcenter.invalid:0": "", "vcenter.invalid:65536": "", ":443": "", "vcenter.invalid\n": "",
	} {
		got := ""
		if host, port, err := SplitServer(server, 443); err == nil {
			got = net.JoinHostPort(host, port)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", server, got, want)
		}
	}
}

func TestServerSurvivesABrokenSpec(t *testing.T) {
	if got := Server([]byte(`{"numCPUs":"four","workspace":{"folder":7,"server":"vcenter.invalid"}}`)); got != "vcenter.invalid" {
		t.Errorf("got %q", got)
	}
}
