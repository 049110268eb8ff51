package sandbox

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Tap is a proxy in front of the API server that sees the controller's writes,
// and can refuse them or hold its caches back.
type Tap struct {
	mu      sync.Mutex
	writes  []Write
	refuse  func(Write) bool
	watches sync.Map // resource to *sync.RWMutex, write-locked while held
}

// Write is one request that changes something.
type Write struct{ Method, Path string }

func (s *Sandbox) startTap(kubeconfig string) error {
	target, err := url.Parse(s.Config.Host)
	if err != nil {
		return err
	}
	s.Tap = &Tap{}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval, proxy.ErrorLog, proxy.ModifyResponse = -1, log.New(io.Discard, "", 0), s.Tap.delay
	if proxy.Transport, err = rest.TransportFor(s.Config); err != nil {
		return err
	}
	token := rand.Text()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			http.Error(w, "wrong token", http.StatusUnauthorized)
		case r.Method != http.MethodGet && !s.Tap.admit(Write{r.Method, r.URL.Path}):
			http.Error(w, "refused by the tap", http.StatusInternalServerError)
		default:
			r.Header.Del("Authorization")
			proxy.ServeHTTP(w, r)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, proxy.ErrorLog
	server.StartTLS()
	s.onClose(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return writeKubeconfig(kubeconfig, &clientcmdapi.Cluster{Server: server.URL, CertificateAuthorityData: ca}, &clientcmdapi.AuthInfo{Token: token})
}

func (t *Tap) admit(w Write) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writes = append(t.writes, w)
	return t.refuse == nil || !t.refuse(w)
}

// Writes returns the writes so far whose path holds some text.
func (t *Tap) Writes(text string) []Write {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.writes), func(w Write) bool { return !strings.Contains(w.Path, text) })
}

// Refuse answers 500 to the writes that a function picks; nil picks none.
func (t *Tap) Refuse(pick func(Write) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refuse = pick
}

// HoldWatch keeps events about a resource, such as "machines", from the
// controller's cache until they are released.
func (t *Tap) HoldWatch(resource string) (release func()) {
	valve := t.valve(resource)
	valve.Lock()
	return sync.OnceFunc(valve.Unlock)
}

func (t *Tap) valve(resource string) *sync.RWMutex {
	valve, _ := t.watches.LoadOrStore(resource, &sync.RWMutex{})
	return valve.(*sync.RWMutex)
}

func (t *Tap) delay(resp *http.Response) error {
	if u := resp.Request.URL; u.Query().Get("watch") == "true" {
		resp.Body = heldBody{resp.Body, t.valve(u.Path[strings.LastIndex(u.Path, "/")+1:])}
	}
	return nil
}

type heldBody struct {
	io.ReadCloser
	valve *sync.RWMutex
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.valve.RLock()
	defer b.valve.RUnlock()
	return n, err
}
