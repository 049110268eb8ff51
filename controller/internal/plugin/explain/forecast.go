package explain

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	"github.com/millwright-dev/millwright/controller/internal/healthcheck"
	"github.com/millwright-dev/millwright/controller/internal/plugin/cluster"
)

func (e Explainer) outlook(check *machinev1.MachineHealthCheck, m *machinev1.Machine) (_ healthcheck.Outlook, selected bool) {
	// A Node that may not be read would pass for one that is gone.
	if check.Namespace != m.Namespace || m.Status.NodeRef != nil && e.Unread[cluster.Node] != nil {
		return healthcheck.Outlook{}, false
	}
	var placedBy *v1alpha1.Actuator
	if placement, _ := actuator.PlacementOf(m); placement != nil {
		placedBy, _ = cluster.Find(e.Snapshot, cluster.Actuator, e.Actuators, placement.Actuator)
	}
	return healthcheck.Forecast(check, m, e.NodeOf(m), placedBy)
}

var remedies = map[healthcheck.Remedy]string{
	healthcheck.Delete:     "deletes it",
	healthcheck.PowerCycle: "power-cycles it",
	healthcheck.Request:    "hands it to another controller",
}

// forecast adds what the health checks will do to a Machine. They may find fault with one that has no other.
func (e Explainer) forecast(c *Cause, m *machinev1.Machine) {
	var checks []*machinev1.MachineHealthCheck
	var outlooks []healthcheck.Outlook
	overLimit := ""
	for i := range e.Checks {
		check := &e.Checks[i]
		if outlook, selected := e.outlook(check, m); selected {
			checks, outlooks = append(checks, check), append(outlooks, outlook)
			if condition.Get(check.Status.Conditions, machinev1.RemediationAllowedCondition).Reason == machinev1.TooManyUnhealthyReason {
				overLimit = check.Name
			}
		}
	}
	if len(checks) == 0 && c.Reason == v1alpha1.ReasonWaitingForNode && m.Status.NodeRef == nil && e.Unread[cluster.Check] == nil {
		c.then("No health check selects it, so there is no timeout")
	}
	for i, o := range outlooks {
		if o.Rule == "" || o.Remedy == healthcheck.AwaitCycle {
			continue
		}
		if c.State == "" {
			*c = Cause{State: Warning, Reason: ReasonUnhealthy, Meaning: "a health check finds fault with its Node", Message: o.Rule, Since: o.Since}
			if linked := m.Status.NodeRef; linked != nil {
				c.step("Look at the Node", e.kubectl("", "describe", ref(cluster.Node, linked.Name)))
			}
		}
		switch name := "Health check " + checks[i].Name; {
		case paused(checks[i]):
			c.then(name + " is paused, and leaves it alone")
		case o.Remedy == healthcheck.LeaveAlone:
			c.then(name + " leaves it alone, as nothing would replace it")
		case overLimit != "":
			c.then(name + " leaves it alone while " + overLimit + " is over its limit")
		default:
			c.thenAt(name+" "+remedies[o.Remedy]+", if nothing changes", o.Due)
		}
	}
}
