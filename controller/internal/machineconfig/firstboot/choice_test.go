package firstboot

import (
	"context"
	"errors"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// configs holds a config called "token", which needs one, and "plain". Each has a label of its name.
type configs struct{}

func (configs) named(name string) mcfgv1.MachineConfig {
	mc := configOf(name, unitOf(map[string]string{"plain": "# none\n", "token": "# " + placeholder + "\n"}[name]))
	mc.Labels = map[string]string{"name": name}
	return *mc
}

func (c configs) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	*obj.(*mcfgv1.MachineConfig) = c.named(key.Name)
	return nil
}

func (c configs) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*mcfgv1.MachineConfigList).Items = []mcfgv1.MachineConfig{c.named("plain"), c.named("token")}
	return nil
}

func TestWhileAPoolGainsOrLosesThePlaceholder(t *testing.T) {
	for _, c := range []struct {
		name                   string
		before, target, source string
		ready                  int32
		paused                 bool

		header             bool
		withToken, without string
	}{
		{"never", "plain", "plain", "plain", 2, false, false, "plain", "plain"},
		{"not yet rendered", "plain", "plain", "token", 2, false, true, "plain", "plain"},
		{"gaining", "plain", "token", "token", 0, false, true, "plain", "plain"},
		{"gaining, but paused", "plain", "token", "token", 0, true, false, "plain", "plain"},
		{"gained on one node", "plain", "token", "token", 1, false, true, "token", "plain"},
		{"gained", "token", "token", "token", 2, false, true, "token", "refused"},
		{"from the start", "", "token", "token", 0, false, true, "token", "refused"},
		{"losing", "token", "plain", "plain", 0, false, true, "token", "waits"},
		{"losing, but paused", "token", "plain", "plain", 0, true, true, "token", "waits"},
		{"lost on one node", "token", "plain", "plain", 1, false, false, "plain", "plain"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
			p.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": c.source}}
			p.Spec.Configuration.Name, p.Spec.Paused = c.target, c.paused
			p.Status.Configuration.Name, p.Status.MachineCount, p.Status.ReadyMachineCount = c.before, 2, c.ready
			if header, err := mayNeedJoinToken(t.Context(), configs{}, p); err != nil || header != c.header {
				t.Errorf("whether user data asks for a token: got %v, %v", header, err)
			}
			for hasToken, want := range map[bool]string{true: c.withToken, false: c.without} {
				got := "waits"
				if mc, err := choose(t.Context(), configs{}, p, hasToken); err == nil {
					got = mc.Name
				} else if errors.Is(err, errNoJoinToken) {
					got = "refused"
				}
				if got != want {
					t.Errorf("with a token %v: got %s, want %s", hasToken, got, want)
				}
			}
		})
	}
}
