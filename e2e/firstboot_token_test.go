package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func asksForAJoinToken(want bool) func(*corev1.Secret) error {
	return func(s *corev1.Secret) error {
		return equal("whether it holds the placeholder", strings.Contains(string(s.Data["userData"]), v1alpha1.JoinTokenPlaceholder), want)
	}
}

func TestMachineBornFromAPoolGetsItsOwnJoinToken(t *testing.T) {
	w := private(t)
	w.ns = sandbox.Namespace // A pool's user data is there.
	f := w.fleet("p", 0)
	userData := f.pointer().secret
	c := w.cloud(func(info *actuatorv1.GetInfoResponse) { info.DefaultUserDataSecret = userData.Name })
	boot := func(name string) pointer {
		await(w, w.machine(name, c.spec), inPhase(provisioned))
		calls := c.Calls("Create")
		return w.pointerIn(calls[slices.IndexFunc(calls, func(c scripted.Call) bool { return c.Machine.GetOwner().GetName() == w.name(name) })].UserData)
	}

	// With no placeholder, there is no need for --join-tokens.
	early := boot("early")
	w.must(early.answers(early.bearer, "3.4.0", http.StatusOK, "/etc/base"))

	join := f.config("join", sandbox.OneFile("/etc/join", "token: "+v1alpha1.JoinTokenPlaceholder, 0o600))
	f.config("unit", `{"ignition":{"version":"3.2.0"},"systemd":{"units":[{"name":"join.service","contents":"[Service]\nExecStart=kubeadm join --token `+
		v1alpha1.JoinTokenPlaceholder+`\n"}]}}`)
	f.arrives("base", "join", "unit")
	await(w, userData, asksForAJoinToken(true))
	waiting := w.machine("waiting", c.spec)
	await(w, waiting, blockedBy(v1alpha1.ReasonJoinTokenUnavailable, "--join-tokens"))
	w.relaunch("--join-tokens")
	await(w, waiting, inPhase(provisioned))

	var tokens []string
	for _, p := range []pointer{boot("a"), boot("b")} {
		status, body := p.fetch(p.bearer, "3.4.0")
		w.must(equal("the status", status, http.StatusOK))
		config := w.parseIgnition([]byte(body))
		token := regexp.MustCompile(v1alpha1.JoinTokenPattern).FindString(*config.Systemd.Units[0].Contents)
		w.eventually(w.joins(token, true))
		var holders []string
		for _, file := range config.Storage.Files {
			if strings.Contains(string(w.decode(file.Contents)), token) {
				holders = append(holders, file.Path)
			}
		}
		// Ignition asks again after the reboot for kernel arguments.
		_, again := p.fetch(p.bearer, "3.4.0")
		w.must(errors.Join(equal("the files with the token", fmt.Sprint(holders), "[/etc/join]"), expect(again == body, "a second boot gets another config")))
		tokens = append(tokens, token)
	}
	w.must(expect(tokens[0] != tokens[1], "two Machines share a token"))

	byHand, mangled := f.pointer(), f.pointer()
	mangled.header.Set("Millwright-Join-Token", tokens[0]+"; reboot")
	w.must(errors.Join(
		early.answers(early.bearer, "3.4.0", http.StatusBadRequest, "this machine has no join token"),
		byHand.answers(byHand.bearer, "3.4.0", http.StatusBadRequest, "this machine has no join token"),
		mangled.answers(mangled.bearer, "3.4.0", http.StatusBadRequest, "must be one bootstrap token"),
	))
	w.eventually(func() error {
		var events corev1.EventList
		w.must(w.Client.List(w.Context(), &events, client.MatchingFields{"involvedObject.name": f.pool.Name, "reason": "FirstBootRefused"}))
		return expect(len(events.Items) > 0, "the pool has no event")
	})
	stored, err := w.kubectl("", "get", "machineconfigs,machineconfigpools,machines,events", "--all-namespaces", "-o", "yaml")
	w.must(errors.Join(err, contains(stored, "kubeadm join --token "+v1alpha1.JoinTokenPlaceholder)))
	for _, token := range tokens {
		w.must(errors.Join(expect(!strings.Contains(stored, token[7:]), "an object holds a token"), equal("log lines with a token", len(w.logLines(token[7:])), 0)))
	}

	w.delete(join)
	w.delete(&mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: f.pool.Name + "-unit"}})
	f.arrives("base")
	await(w, userData, asksForAJoinToken(false))
	w.eventually(func() error { return early.answers(early.bearer, "3.4.0", http.StatusOK, "/etc/base") })
}

func TestPoolsFirstUserDataAlreadyAsksForAJoinToken(t *testing.T) {
	w := shared(t)
	f := &fleet{world: w, pool: create(w, sandbox.Pool(w.name("p")))}
	await(w, f.pool, poolSays(mcfgv1.MachineConfigPoolRenderDegraded, v1alpha1.ReasonNothingSelected, ""))
	userData := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: f.pool.Name + "-user-data-managed"}}
	w.must(expect(!w.exists(userData), "a Machine could be made before its config is known"))
	f.config("join", sandbox.OneFile("/etc/join", v1alpha1.JoinTokenPlaceholder, 0o600))
	w.must(asksForAJoinToken(true)(f.pointer().secret))
}
