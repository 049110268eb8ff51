package check

import (
	"errors"
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/healthcheck"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/ignition"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/pool"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/render"
	"github.com/millwright-dev/millwright/controller/internal/machineset"
	"github.com/millwright-dev/millwright/controller/internal/roll"
)

// asController finds what a controller would refuse in an object that the API server admits.
func (c *checker) asController(at place, u *unstructured.Unstructured) {
	switch at.Kind {
	case "Machine":
		typed(c, at, u, c.machine)
	case "MachineSet":
		typed(c, at, u, c.machineSet)
	case "MachineHealthCheck":
		typed(c, at, u, c.healthCheck)
	case "MachineConfig":
		typed(c, at, u, c.machineConfig)
	case "MachineConfigPool":
		typed(c, at, u, c.pool)
	}
}

func typed[T any](c *checker, at place, u *unstructured.Unstructured, check func(place, *T)) {
	var object T
	raw, err := json.Marshal(u.Object)
	if err == nil {
		err = json.Unmarshal(raw, &object)
	}
	if err != nil {
		c.add(severityError, at, problem{"spec", "the controller could not read it: " + err.Error()})
		return
	}
	check(at, &object)
}

func (c *checker) machine(at place, m *machinev1.Machine) {
	c.refuse(at, "", actuator.CheckSpec(m))
}

func (c *checker) machineSet(at place, set *machinev1.MachineSet) {
	_, err := machineset.Validate(set)
	c.refuse(at, "", err)
	c.refuse(at, "", roll.Check(set))
	member := &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace}, Spec: set.Spec.Template.Spec}
	c.refuse(at, "spec.template.", actuator.CheckSpec(member))
}

func (c *checker) healthCheck(at place, check *machinev1.MachineHealthCheck) {
	c.refuse(at, "", healthcheck.Check(check))
}

func (c *checker) machineConfig(at place, mc *mcfgv1.MachineConfig) {
	ignored, err := render.Check(mc)
	c.ignored(at, ignored)
	c.refuse(at, "", err)
	if _, rendered := render.PoolOf(mc.Name); err == nil && !rendered {
		c.configs[mc.Name] = mc
	}
}

func (c *checker) pool(at place, p *mcfgv1.MachineConfigPool) {
	c.refuse(at, "", pool.Check(p))
	if _, err := metav1.LabelSelectorAsSelector(p.Spec.MachineConfigSelector); err != nil {
		c.add(severityError, at, problem{"spec.machineConfigSelector", "is not valid: " + err.Error()})
		return
	}
	c.configPools[at.Name] = p
}

// pools renders each pool from the MachineConfigs in the input. The cluster may
// hold others, so selecting none is no fault unless the selector is empty.
func (c *checker) pools() {
	for _, name := range slices.Sorted(maps.Keys(c.configPools)) {
		at := c.seen[identity{kind: "MachineConfigPool", name: name}]
		selecting := c.configPools[name].Spec.MachineConfigSelector
		selector, err := metav1.LabelSelectorAsSelector(selecting)
		if err != nil || selecting == nil || selector.Empty() {
			c.add(severityError, at, problem{"spec.machineConfigSelector", "is empty, and so selects no MachineConfig"})
			continue
		}
		sources := slices.DeleteFunc(slices.Collect(maps.Values(c.configs)), func(mc *mcfgv1.MachineConfig) bool {
			return !selector.Matches(labels.Set(mc.Labels))
		})
		if _, err := render.Render(name, sources); err != nil {
			c.add(severityError, at, problem{"spec.machineConfigSelector", err.Error()})
		}
	}
}

// refuse reports a controller's error, if there is one. Those with no type of
// their own begin with the field or the annotation at fault.
func (c *checker) refuse(at place, parent string, err error) {
	if err == nil {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			c.refuse(at, parent, err)
		}
		return
	}
	p := problem{message: err.Error()}
	subject, rest, _ := strings.Cut(strings.TrimPrefix(p.message, "annotation "), " ")
	subject = strings.TrimSuffix(subject, ":")
	switch fault, ok := errors.AsType[*ignition.Fault](err); {
	case ok && fault.Entry != "":
		p = problem{fault.Field, fault.Entry + ": " + fault.Text}
	case ok:
		p = problem{fault.Field, fault.Text}
	case strings.HasPrefix(subject, "spec."):
		p = problem{parent + subject, rest}
	case strings.HasPrefix(p.message, "annotation "):
		p = problem{"metadata.annotations[" + subject + "]", rest}
	}
	c.add(severityError, at, p)
}
