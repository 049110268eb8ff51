package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestBadRepliesHarmOnlyTheirOwnMachines(t *testing.T) {
	w := shared(t)
	sound, n := w.running(w.cloud(), "sound")
	type instance = actuatorv1.Instance
	for i, tc := range []struct {
		reason, text string
		spoil        func(*instance)
	}{
		{v1alpha1.ReasonTransientError, "larger than max", func(in *instance) { in.CloudState = strings.Repeat("x", 5<<20) }},
		// This is field 3, cloud_state, with a byte that is no UTF-8.
		{v1alpha1.ReasonTransientError, "invalid UTF-8", func(in *instance) { in.ProtoReflect().SetUnknown([]byte("\x1a\x01\xff")) }},
		{v1alpha1.ReasonTransientError, "failed to unmarshal", func(in *instance) { in.ProtoReflect().SetUnknown([]byte("\xff\xff")) }},
		{v1alpha1.ReasonInvalidReply, "not a JSON object", func(in *instance) { in.ProviderStatus = []byte(strings.Repeat("[", 30000)) }},
		{v1alpha1.ReasonInvalidReply, `labels["a b"]`, func(in *instance) { in.Labels = map[string]string{"a b": ""} }},
		{v1alpha1.ReasonInvalidReply, "already that of Machine", func(in *instance) { in.ProviderId = *sound.Spec.ProviderID }},
	} {
		c := w.cloud()
		c.Play(func(_ context.Context, call scripted.Call) (in *instance, _ error) {
			if call.Method == "Create" {
				in = scripted.Provisioned(call.Machine)
				tc.spoil(in)
			}
			return in, nil
		})
		m := w.machine(string(rune('a'+i)), c.spec)
		await(w, m, inPhase(provisioning), blockedBy(tc.reason, tc.text))
		w.remove(m)
	}
	await(w, sound, inPhase(running), unblocked)
	w.must(holding(w, n, schedulable(true), func(n *corev1.Node) error {
		return contains(n.Annotations[v1alpha1.NodeMachineAnnotation], sound.Name)
	})())
}

func TestGetCannotSwapInAnotherActuatorsProviderID(t *testing.T) {
	w := shared(t)
	sound, _ := w.running(w.cloud(), "sound")
	c := w.cloud()
	m, _ := w.running(c, "a")
	own := *m.Spec.ProviderID
	c.Play(always("Get", &actuatorv1.Instance{State: actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONED, ProviderId: *sound.Spec.ProviderID}, nil))
	await(w, m, inPhase(running), blockedBy(v1alpha1.ReasonInvalidReply, "already that of Machine"))
	w.must(equal("the provider ID", *m.Spec.ProviderID, own))
}

func TestActuatorsLabelsLeaveAMachineInItsSet(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	set := sandbox.MachineSet(w.ns, w.name("set"), 1, c.spec)
	c.Play(func(_ context.Context, call scripted.Call) (in *actuatorv1.Instance, _ error) {
		if call.Method == "Create" || call.Method == "Get" {
			in = scripted.Provisioned(call.Machine)
			in.Labels = map[string]string{"rack": "7"}
			for key := range set.Spec.Selector.MatchLabels {
				in.Labels[key] = "other"
			}
		}
		return in, nil
	})
	create(w, set)
	w.all(1, inPhase(provisioned), func(m *machinev1.Machine) error {
		return errors.Join(equal("the rack", m.Labels["rack"], "7"),
			expect(labels.SelectorFromSet(set.Spec.Selector.MatchLabels).Matches(labels.Set(m.Labels)), "its labels are %v", m.Labels))
	})
}

func TestControlCharactersStayOutOfAStatus(t *testing.T) {
	w := shared(t)
	c := w.cloud()
	c.Play(always("Create", nil, coded(transient, "a\u009b\x1bb")))
	await(w, w.machine("a", c.spec), blockedBy(v1alpha1.ReasonTransientError, "a  b"))
}

func TestFloodOfEventsIsPaced(t *testing.T) {
	w := private(t)
	noisy := w.cloud()
	m, _ := w.running(noisy, "noisy")
	w.called(noisy, "Get", 1)
	ctx, stop := context.WithCancel(w.Context())
	defer stop()
	go func() {
		tick := time.NewTicker(time.Millisecond)
		defer tick.Stop()
		for ; ctx.Err() == nil; <-tick.C {
			for range 100 {
				noisy.Nudge(w.ns, m.Name)
			}
		}
	}()
	began, before, writes := time.Now(), len(noisy.Calls("Get")), len(w.Tap.Writes(m.Name))
	w.running(w.cloud(), "sound")
	w.eventually(func() error {
		return expect(len(noisy.Calls("Get")) > before+25, "the events have stopped waking the Machine")
	})
	calls, allowed := len(noisy.Calls("Get"))-before, 21+int(4*time.Since(began).Seconds())
	w.must(errors.Join(expect(calls <= allowed, "there were %d calls, and at most %d are due", calls, allowed), equal("writes", len(w.Tap.Writes(m.Name)), writes)))
}
