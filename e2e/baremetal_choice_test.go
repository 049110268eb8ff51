package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metal3v1 "github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1"
	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/e2e/internal/metal3"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestBareMetalHostSelector(t *testing.T) {
	w := metalWorld{shared(t)}
	w.host("a", metal3.Host{Labels: map[string]string{"rack": "1", "gpu": "yes"}})
	w.host("b", metal3.Host{Labels: map[string]string{"rack": "2"}})
	w.host("c", metal3.Host{})
	rpc := w.dial(w.Socket("baremetal"))
	term := func(key, operator string, values ...string) string {
		text, err := json.Marshal(map[string]any{"key": key, "operator": operator, "values": values})
		w.must(err)
		return `"matchExpressions":[` + string(text) + `]`
	}
	for selector, want := range map[string]string{
		``:                           "abc",
		`"matchLabels":{"rack":"2"}`: "b",
		term("rack", "=", "1"):       "a",
		term("rack", "==", "2"):      "b",
		term("rack", "!=", "1"):      "bc",
		term("rack", "In", "1", "2"): "ab",
		term("rack", "NotIn", "2"):   "ac",
		term("gpu", "Exists"):        "a",
		term("rack", "!"):            "c",
		term("rack", "gt", "1"):      "b",
		term("rack", "LT", "2"):      "a",
		`"matchLabels":{"gpu":"yes"},` + term("rack", "exists"): "a",
	} {
		// Machines spread out, so enough of them show every host that matches.
		chosen := map[string]bool{}
		for i := range 30 {
			m := w.caller(fmt.Sprint(i))
			m.ProviderSpec = []byte(`{"customDeploy":{"method":"install_coreos"},"hostSelector":{` + selector + `}}`)
			var placement struct{ Name string }
			w.must(json.Unmarshal([]byte(w.place(rpc, m).GetPlacement()), &placement))
			chosen[placement.Name] = true
		}
		var got string
		for _, suffix := range []string{"a", "b", "c"} {
			if chosen[w.name(suffix)] {
				got += suffix
			}
		}
		w.must(equal("the choice of {"+selector+"}", got, want))
	}
	w.must(equal("hosts claimed by Place", len(w.claimed()), 0))
}

func TestBareMetalCountsTheHostsPassedOver(t *testing.T) {
	w := metalWorld{shared(t)}
	m := w.machine("m", metalSpecWith(map[string]any{"hostSelector": map[string]any{"matchLabels": map[string]string{"ready": "yes"}}}))
	await(w.world, m, blockedBy("InsufficientCapacity", "namespace "+w.ns+" has no BareMetalHosts"))

	hosts := []*metal3v1.BareMetalHost{w.inherited("used1", "x"), w.inherited("used2", "y"), w.host("external", metal3.Host{External: true})}
	for _, annotation := range []string{metal3v1.PausedAnnotation, metal3v1.DetachedAnnotation} {
		hosts = append(hosts, w.host(fmt.Sprint("idle", len(hosts)), metal3.Host{}))
		w.mark(hosts[len(hosts)-1], annotation)
	}
	faulty := w.host("faulty", metal3.Host{})
	w.report(faulty, func(s *metal3v1.BareMetalHostStatus) { s.ErrorMessage = "BMC unreachable" })
	hosts = append(hosts, faulty, create(w.world, &metal3v1.BareMetalHost{ObjectMeta: metal3.Host{Name: w.name("no-bmc")}.Object(w.ns).ObjectMeta}))
	for _, h := range hosts {
		change(w.world, h, func() { h.Labels = map[string]string{"ready": "yes"} })
	}
	w.host("unlabelled", metal3.Host{})

	await(w.world, m, inPhase(provisioning), blockedBy("InsufficientCapacity",
		"no host is free: 1 detached, 1 externally provisioned, 1 in error, 2 in use, 1 not matching hostSelector, 1 paused, 1 unmanaged"))
	w.delete(m)
	w.gone(m)
}

func TestBareMetalTwoMachinesOneHost(t *testing.T) {
	w := metalWorld{shared(t)}
	w.host("first", metal3.Host{})
	create(w.world, sandbox.MachineSet(w.ns, w.name("set"), 2, metal3.ProviderSpec()))
	w.eventually(func() error {
		machines := w.machines()
		some := func(check func(*machinev1.Machine) error) bool {
			return slices.ContainsFunc(machines, func(m machinev1.Machine) bool { return check(&m) == nil })
		}
		return expect(some(inPhase(running)) && some(blockedBy("InsufficientCapacity", "no host is free: 1 in use")), "not one running and one waiting")
	})
	w.host("next", metal3.Host{})
	machines := w.all(2, inPhase(running))
	w.must(expect(*machines[0].Spec.ProviderID != *machines[1].Spec.ProviderID, "the Machines share a host"))
}

func TestBareMetalWaitingMachinesShareAListing(t *testing.T) {
	w := metalWorld{shared(t)}
	w.host("only", metal3.Host{})
	endpoint := w.Socket(w.name("metered"))
	p := w.launch("millwright-actuator-baremetal", "--listen", endpoint, "--kubeconfig", w.Kubeconfig)
	w.Cleanup(p.Kill)
	rpc := w.dial(endpoint)
	reads := func() (n int) {
		_, rest, _ := strings.Cut(p.scrape(), `millwright_cloud_calls_total{operation="GET baremetalhosts"}`)
		_, err := fmt.Sscan(rest, &n)
		w.must(err)
		return n
	}
	place := func(i int) error {
		_, err := rpc.Place(w.Context(), &actuatorv1.PlaceRequest{Machine: w.caller(fmt.Sprint(i))})
		return err
	}

	// The shared listing still shows the host as free after this.
	_, err := rpc.Create(w.Context(), &actuatorv1.CreateRequest{Machine: w.place(rpc, w.caller("first"))})
	w.must(err)
	before, began := reads(), time.Now()
	for i := range 200 {
		w.must(refused(place(i), "no host is free: 1 in use"))
	}
	made, allowed := reads()-before, 2+int(time.Since(began).Seconds())
	w.must(expect(made <= allowed, "200 waiting Machines made %d reads, not at most %d", made, allowed))

	w.host("next", metal3.Host{})
	w.eventually(func() error { return place(0) })
}

func TestBareMetalOneClaimAcrossReplicas(t *testing.T) {
	w := metalWorld{shared(t)}
	hosts := []*metal3v1.BareMetalHost{w.host("a", metal3.Host{}), w.host("b", metal3.Host{}), w.host("c", metal3.Host{})}
	replicas := []actuatorv1.ActuatorServiceClient{w.dial(w.Socket("baremetal")), w.replica()}
	// createAtOnce gives each replica a Machine, and returns how many calls succeeded.
	createAtOnce := func(machines ...*actuatorv1.Machine) (wins int) {
		outcomes := make(chan error, len(machines))
		for i, m := range machines {
			go func() {
				_, err := replicas[i].Create(w.Context(), &actuatorv1.CreateRequest{Machine: m})
				outcomes <- err
			}()
		}
		for range machines {
			if err := <-outcomes; err == nil {
				wins++
			} else {
				w.must(expect(metalFault(err).GetCode() == transient && metalFault(err).GetPlacementUsedUp(), "the loser was told %v", err))
			}
		}
		return wins
	}

	m := w.place(replicas[0], w.caller("m"))
	w.must(equal("successes for one Machine", createAtOnce(m, w.place(replicas[1], w.caller("m"))), 2))
	w.must(equal("claimed hosts", len(w.claimed()), 1))

	// A controller with a stale cache sends a placement that has been replaced.
	for _, h := range hosts {
		stale := w.caller("m")
		stale.Placement = fmt.Sprintf(`{"version":1,"namespace":%q,"name":%q,"uid":%q}`, h.Namespace, h.Name, h.UID)
		w.must(equal("success on "+h.Name, createAtOnce(stale) == 1, stale.GetPlacement() == m.GetPlacement()))
		w.must(equal("the next placement", w.place(replicas[1], stale).GetPlacement(), m.GetPlacement()))
	}
	w.must(equal("claimed hosts", len(w.claimed()), 1))

	for _, round := range []string{"1", "2"} {
		one, rival := w.place(replicas[0], w.caller("one"+round)), w.caller("rival"+round)
		rival.Placement = one.GetPlacement()
		w.must(equal("winners of one host", createAtOnce(one, rival), 1))
	}
}

func TestBareMetalBadProviderSpecs(t *testing.T) {
	w := metalWorld{shared(t)}
	h := w.host("h", metal3.Host{})
	for i, c := range []struct{ fields, message string }{
		{`{"image":{"url":"","checksum":""},"customDeploy":{"method":""}}`, "image.url is required"},
		{`{"image":{"url":"https://example.com/a"}}`, "image.checksum is required"},
		{`{"image":{"url":"rhcos.qcow2","checksum":"abc"}}`, "image.url must be a whole URL"},
		{`{"image":"rhcos"}`, "image must be an object"},
		{`{"image":null,"imgae":{}}`, `unknown field "imgae"`},
		{`{"userData":{"name":"x","namespace":"elsewhere"}}`, `userData.namespace is "elsewhere"`},
		{`{"userData":{"name":"a/b"}}`, "userData.name"},
		{`{"hostSelector":{"matchLabels":{"a b":"c"}}}`, "hostSelector.matchLabels"},
		{`{"hostSelector":{"matchExpressions":[{"key":"a","operator":"DoesNotExist"}]}}`, "hostSelector.matchExpressions[0]"},
		{`{"hostSelector":{"matchExpressions":[{"key":"a","operator":"gt","values":["x"]}]}}`, "must be an integer"},
	} {
		var fields map[string]any
		w.must(json.Unmarshal([]byte(c.fields), &fields))
		await(w.world, w.machine(fmt.Sprint(i), metalSpecWith(fields)), failedWith(machinev1.InvalidConfigurationMachineError, c.message))
	}
	w.untouched(h)

	// As OpenShift's installer writes it, with no kind; and a field that nobody knows.
	m := w.machine("good", json.RawMessage(`{"metadata":{"creationTimestamp":null},"image":{"url":"","checksum":""},
		"customDeploy":{"method":"install_coreos\n"},"hostSelector":{},"colour":"red"}`))
	await(w.world, m, inPhase(running))
	w.event(m, "ProviderSpecWarning", `unknown field "colour"`)
	w.must(refresh(w.world, h))
	w.must(expect(h.Spec.Image == nil && h.Spec.CustomDeploy.Method == "install_coreos", "the host has the spec %+v", h.Spec))
}
