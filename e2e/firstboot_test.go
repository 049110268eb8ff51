package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/vincent-petithory/dataurl"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

// pointer is what a machine learns from its user data.
type pointer struct {
	*world

	secret      *corev1.Secret
	url, bearer string
	header      http.Header
	client      *http.Client
}

func (f *fleet) pointer() pointer {
	f.Helper()
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: f.pool.Name + "-user-data-managed"}}
	await(f.world, s)
	p := f.pointerIn(s.Data["userData"])
	p.secret = s
	return p
}

// pointerIn reads user data as Ignition would.
func (w *world) pointerIn(userData []byte) pointer {
	w.Helper()
	config := w.parseIgnition(userData).Ignition
	header, err := config.Config.Merge[0].HTTPHeaders.Parse()
	w.must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(w.decode(config.Security.TLS.CertificateAuthorities[0]))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return pointer{w, nil, *config.Config.Merge[0].Source, header.Get("Authorization"), header, &http.Client{Transport: transport}}
}

func (w *world) parseIgnition(raw []byte) types.Config {
	w.Helper()
	config, findings, err := v3_5.ParseCompatibleVersion(raw)
	w.must(expect(err == nil, "Ignition refuses %.200s: %v: %s", raw, err, findings))
	return config
}

func (w *world) decode(r types.Resource) []byte {
	w.Helper()
	url, err := dataurl.DecodeString(*r.Source)
	w.must(err)
	return url.Data
}

func (p pointer) fetch(bearer, version string) (status int, body string) {
	p.Helper()
	req, err := http.NewRequestWithContext(p.Context(), http.MethodGet, p.url, nil)
	p.must(err)
	req.Header = p.header.Clone()
	req.Header.Set("Authorization", bearer)
	req.Header.Set("Accept", "application/vnd.coreos.ignition+json;version="+version+", */*;q=0.1")
	resp, err := p.client.Do(req)
	p.must(err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	p.must(err)
	return resp.StatusCode, string(data)
}

func (p pointer) answers(bearer, version string, status int, text string) error {
	got, body := p.fetch(bearer, version)
	return errors.Join(equal("the status", got, status), contains(body, text))
}

func TestNodeBornFromAPoolJoinsUpToDate(t *testing.T) {
	t.Parallel()
	for name, system := range map[string]sandbox.System{"debian": sandbox.Debian, "coreos": sandbox.CoreOS, "fedora": sandbox.Fedora} {
		t.Run(name, func(t *testing.T) { bornFromAPool(t, system) })
	}
}

func bornFromAPool(t *testing.T, system sandbox.System) {
	const sshd, keys = "/etc/ssh/sshd_config", "/home/core/.ssh/authorized_keys"
	f := shared(t).fleet("p", 0)
	mc := f.config("new", ignitionOf(agentFiles("new", "/etc/new", sshd)+`,"passwd":{"users":[{"name":"core","sshAuthorizedKeys":["ssh-ed25519 AAAA"]}]}`),
		func(mc *mcfgv1.MachineConfig) { mc.Spec.KernelArguments = []string{"nosmt n=1", "n=1", "a=$b;`c`"} })
	f.arrives("base", "new")
	p := f.pointer()
	f.eventually(func() error { return p.answers(p.bearer, "3.2.0", http.StatusOK, "/etc/new") })

	_, body := p.fetch(p.bearer, "3.3.0")
	// It has no label for its pool, as a kubelet could not set one.
	options := sandbox.NodeOptions{Name: f.name("born"), System: system, KernelArguments: []string{"n=0"}, Ignition: new(f.parseIgnition([]byte(body)))}
	options.Prepare = func(root string) error {
		return errors.Join(os.MkdirAll(filepath.Dir(root+keys), 0o700), os.WriteFile(root+keys, []byte("ssh-ed25519 OWN"), 0o600))
	}
	f.must(expect(strings.Contains(body, `"`+keys+`"`), "a login would have to wait for the agent"))
	host := f.boot(options)
	f.hosts = append(f.hosts, host)
	f.arrives("base", "new")
	await(f.world, f.object(0), func(n *corev1.Node) error {
		_, labelled := n.Labels["node-role.kubernetes.io/"+f.pool.Name]
		return errors.Join(expect(labelled, "it has no role"), equal("desiredDrain", n.Annotations[v1alpha1.DesiredDrainAnnotation], ""))
	})
	authorized, err := os.ReadFile(host.Root + keys)
	f.must(errors.Join(err, holdsFile(host, "/etc/new", "new", 0o644), equal("reboots before it joined", host.Reboots(), 1),
		holdsFile(host, "/proc/cmdline", "ro n=0 nosmt n=1 n=1 a=$b;`c`\n", 0o644),
		contains(string(authorized), "ssh-ed25519 OWN\n"), equal("lines with the key", strings.Count(string(authorized), "\nssh-ed25519 AAAA\n"), 1)))

	f.delete(mc)
	f.arrives("base")
	original, warning := sandbox.ShippedSSHDConfig, f.object(0).Annotations[v1alpha1.ConfigWarningAnnotation]
	if system == sandbox.Fedora { // It keeps no copy.
		original = "new"
		f.must(contains(warning, sshd))
	}
	f.must(errors.Join(holdsFile(host, sshd, original, 0o644), lacksFile(host, "/etc/new"),
		holdsFile(host, "/proc/cmdline", "ro n=0\n", 0o644), holdsFile(host, keys, "ssh-ed25519 OWN", 0o600)))
}

func TestFirstBootNeedsThePoolsOwnToken(t *testing.T) {
	w := shared(t)
	f := w.fleet("a", 0)
	p, other := f.pointer(), w.fleet("b", 0).pointer()
	w.eventually(func() error { return p.answers(p.bearer, "3.1.0", http.StatusOK, `"version":"3.1.0"`) })
	w.must(errors.Join(p.answers(p.bearer, "3.9.0", http.StatusOK, `"version":"3.5.0"`), p.answers(p.bearer, "2.2.0", http.StatusBadRequest, "only Ignition 3")))
	unknown := p
	unknown.url += "-unknown"
	for _, bearer := range []string{"", "Bearer ", other.bearer, p.bearer + "x"} {
		w.must(errors.Join(p.answers(bearer, "3.5.0", http.StatusUnauthorized, "token"), unknown.answers(bearer, "3.5.0", http.StatusUnauthorized, "token")))
	}

	w.delete(p.secret)
	rotated := f.pointer()
	w.eventually(func() error {
		return errors.Join(p.answers(p.bearer, "3.5.0", http.StatusUnauthorized, ""), p.answers(rotated.bearer, "3.5.0", http.StatusOK, "/etc/base"))
	})
	w.must(equal("log lines with the token", len(w.logLines(strings.TrimPrefix(p.bearer, "Bearer "))), 0))
}

func TestFirstBootServesOnlyAProvenConfig(t *testing.T) {
	f := shared(t).fleet("p", 2)
	p, first := f.pointer(), f.hosts[0].HoldReboot()
	f.hosts[1].HoldReboot()
	f.config("new", sandbox.OneFile("/etc/new", "new", 0o644))
	f.rebooting(0)
	f.must(p.answers(p.bearer, "3.5.0", http.StatusOK, "/etc/base"))
	f.must(refused(p.answers(p.bearer, "3.5.0", http.StatusOK, `"/etc/new"`), "does not contain"))
	first()
	f.eventually(func() error { return p.answers(p.bearer, "3.5.0", http.StatusOK, `"/etc/new"`) })
}
