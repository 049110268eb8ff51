package agent

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
)

// change is the difference between two configs.
type change struct {
	from, to            *config
	files, droppedFiles []content.File
	units, droppedUnits []content.Unit
	password, arguments bool
	effect              content.Effect
}

// compare is pure. With force, all that the new config sets counts as changed.
func compare(from, to *config, force bool) *change {
	c := &change{
		from: from, to: to,
		password:  from.PasswordHash != to.PasswordHash || force && to.PasswordHash != "",
		arguments: !slices.Equal(from.KernelArguments, to.KernelArguments) || force && len(to.KernelArguments) > 0,
	}
	c.takes(content.Effect{Reboot: force || c.arguments})
	for _, f := range to.Files {
		if old, ok := from.File(f.Path); force || !ok || !sameFile(old, f) {
			c.files = append(c.files, f)
			c.takes(f.Effect)
		}
	}
	for _, f := range from.Files {
		if _, ok := to.File(f.Path); !ok {
			c.droppedFiles = append(c.droppedFiles, f)
			c.takes(f.Effect)
		}
	}
	for _, u := range to.Units {
		if old, ok := from.unit(u.Name); force || !ok || old.Enabled != u.Enabled {
			c.units = append(c.units, u)
			c.takes(u.Effect)
		}
	}
	for _, u := range from.Units {
		if _, ok := to.unit(u.Name); !ok {
			c.droppedUnits = append(c.droppedUnits, u)
			c.takes(u.Effect)
		}
	}
	return c
}

func (c *change) takes(e content.Effect) {
	c.effect = content.Effect{
		Reboot:  c.effect.Reboot || e.Reboot,
		Drain:   c.effect.Drain || e.Drain || e.Reboot,
		Restart: union(c.effect.Restart, e.Restart),
		Refresh: union(c.effect.Refresh, e.Refresh),
	}
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// restarts are the units that are restarted or refreshed in place of a reboot.
func (c *change) restarts() []string {
	if c.effect.Reboot {
		return nil
	}
	return union(c.effect.Restart, c.effect.Refresh)
}

// activates is true if the change reboots the host or restarts something.
func (c *change) activates() bool { return c.effect.Reboot || len(c.restarts()) > 0 }

// guarded is true if the change, or half of it, could leave the host with no kubelet.
func (c *change) guarded() bool { return c.activates() || len(c.reinstalledUnits()) > 0 }

// names reports whether either config has a file.
func (c *change) names(path string) bool {
	_, before := c.from.File(path)
	_, after := c.to.File(path)
	return before || after
}

// touchedUnits are those whose files or enablement change.
func (c *change) touchedUnits() []string {
	return union(unitsOf(slices.Concat(c.files, c.droppedFiles), slices.Concat(c.units, c.droppedUnits)))
}

// reinstalledUnits are those whose links would be others if they were enabled anew.
func (c *change) reinstalledUnits() []string {
	touched := c.touchedUnits()
	return slices.DeleteFunc(union(touched, c.from.namedUnits()), func(name string) bool {
		return !slices.Contains(touched, name) && !slices.Contains(touched, content.TemplateOf(name)) ||
			c.from.Masks(name) || c.to.Masks(name) || slices.Equal(c.from.Install(name), c.to.Install(name))
	})
}

func (c *change) touchesSystemd() bool {
	return slices.ContainsFunc(slices.Concat(c.files, c.droppedFiles), func(f content.File) bool { return strings.Contains(f.Path, "/systemd/system/") })
}

// nextArguments takes one of each old argument out, so that the host keeps any that it had as well.
func (c *change) nextArguments(before []string) []string {
	kept := slices.Clone(before)
	slices.Reverse(kept) // Ours came last.
	for _, old := range c.from.KernelArguments {
		if i := slices.Index(kept, old); i >= 0 {
			kept = slices.Delete(kept, i, i+1)
		}
	}
	slices.Reverse(kept)
	return append(kept, c.to.KernelArguments...)
}

func sameFile(a, b content.File) bool {
	sameOwner := func(a, b content.Owner) bool { return a.Name == b.Name && ptr.Deref(a.ID, 0) == ptr.Deref(b.ID, 0) }
	return a.Link == b.Link && a.Mode == b.Mode && bytes.Equal(a.Data, b.Data) && sameOwner(a.User, b.User) && sameOwner(a.Group, b.Group)
}
