package machine

import (
	"maps"
	"slices"
	"testing"

	"github.com/millwright-dev/millwright/controller/internal/node"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func TestActuatorFillsOnlyMissingNodeLabels(t *testing.T) {
	type labels = map[string]string
	for name, c := range map[string]struct {
		has, want                labels
		inherited, wantInherited []string
	}{
		"no labels":               {nil, labels{"spot": ""}, nil, nil},
		"other labels":            {labels{"a": "1"}, labels{"a": "1", "spot": ""}, []string{"a"}, []string{"a"}},
		"a person's value":        {labels{"spot": "true"}, labels{"spot": "true"}, nil, nil},
		"the template's value":    {labels{"spot": "true"}, labels{"spot": "true"}, []string{"spot"}, []string{"spot"}},
		"dropped by the template": {labels{"a": "1"}, labels{"a": "1", "spot": ""}, []string{"a", "spot"}, []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLife()
			l.machine.Spec.Labels = c.has
			node.Inherited{Labels: c.inherited}.Store(l.machine)
			l.pass(answer{call: getCall, instance: &actuatorv1.Instance{State: provisioned, ProviderId: "id", NodeLabels: labels{"spot": ""}}}, nil)
			if got := node.InheritedBy(l.machine).Labels; !maps.Equal(l.machine.Spec.Labels, c.want) || !slices.Equal(got, c.wantInherited) {
				t.Errorf("it has %v, of which %v are the template's", l.machine.Spec.Labels, got)
			}
		})
	}
}
