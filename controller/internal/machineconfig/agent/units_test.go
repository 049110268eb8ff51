package agent

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
)

// links returns the folders that have a link to a unit.
func (r *rig) links(unit string) string {
	found, err := filepath.Glob(r.root + content.UnitDir + "/*/" + unit)
	r.must(err)
	for i, name := range found {
		found[i] = filepath.Base(filepath.Dir(name))
	}
	return strings.Join(found, " ")
}

func TestLinksFollowTheInstallSection(t *testing.T) {
	const online = "[Service]\n[Install]\nWantedBy=network-online.target\n"
	r := started(newRig(t))
	r.tool("systemctl", "enable", "--", "shipped.service")
	shipped := r.disk()
	r.config("old", units(enabledUnit("app.service", "[Service]"+install+"Also=helper.service"), `{"name":"helper.service","contents":"[Install]\nWantedBy=a.target"}`,
		enabledUnit("each@.service", "[Service]"), `{"name":"each@one.service","enabled":true}`))
	r.reach("old")
	same(r, "the helper's links", r.links("helper.service"), "a.target.wants")
	old := r.disk()

	r.config("bad", units(enabledUnit("app.service", online+fails)))
	r.failsWith("bad", degraded, "unit app.service has failed")
	same(r, "the disk after a roll-back", r.disk(), old)

	r.config("new", units(enabledUnit("app.service", online), `{"name":"helper.service","contents":"[Install]\nWantedBy=a.target"}`,
		`{"name":"each@.service","contents":"[Install]\nWantedBy=b.target"}`, `{"name":"each@one.service","enabled":true}`,
		`{"name":"shipped.service","dropins":[{"name":"a.conf","contents":"[Install]\nRequiredBy=c.target"}]}`))
	r.reach("new")
	for unit, want := range map[string]string{
		"app.service": "network-online.target.wants", "helper.service": "", "each@one.service": "b.target.wants",
		"shipped.service": "c.target.requires multi-user.target.wants",
	} {
		same(r, "the links of "+unit, r.links(unit), want)
	}
	r.reach("none")
	same(r, "the disk", r.disk(), shipped)
}

func TestAUnitThatTheHostLacksIsOnlyAWarning(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := started(newRig(t))
		if mc := r.config("new", files("/etc/new=new")+","+units(`{"name":"absent.service","enabled":true}`)); restart {
			r.restarting(mc, "absent.service")
		}
		r.reach("new")
		r.restart()
		r.reach("new")
		same(r, "the file", r.read("/etc/new"), "new")
		same(r, "the warning", r.report.Warning, "unit absent.service is to be enabled, but the host has no such unit")
		r.reach("none")
		same(r, "the warning", r.report.Warning, "")
	}
}

func TestARestartStartsNoDisabledUnit(t *testing.T) {
	r := started(newRig(t))
	for _, step := range []struct {
		name, enabled string
		runs          bool
	}{{"a", "false", false}, {"b", "false", false}, {"c", "true", true}, {"d", "false", false}, {"none", "", false}} {
		if step.enabled != "" {
			r.restarting(r.config(step.name, files("/etc/conf="+step.name)+","+units(`{"name":"shipped.service","enabled":`+step.enabled+`}`)), "shipped.service")
		}
		r.reach(step.name)
		same(r, "it runs with "+step.name, r.runs("shipped.service"), step.runs)
	}
}

func TestTheSystemsUnitStaysEnabledWhenAFirstBootsCopyGoes(t *testing.T) {
	r := newRig(t)
	r.born(units(enabledUnit(kubeletUnit, service)))
	r.config("none", files())
	r.reach("none")
	same(r, "its links", r.links(kubeletUnit), "multi-user.target.wants")
}
