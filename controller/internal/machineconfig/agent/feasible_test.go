package agent

import (
	"testing"
)

func TestKernelArgumentsWithGRUB(t *testing.T) {
	r := newDebian(t)
	r.write("/etc/default/grub.d/50-cloudimg-settings.cfg", "GRUB_CMDLINE_LINUX_DEFAULT=console=tty1\n")
	r.tool("update-grub")
	r.boot()
	shipped := started(r).disk()
	r.config("one", files(), "quiet n=1 n=1", `q="x y"`, "a=$HOME;`id`&$(id)", "b=*#{}")
	r.reach("one")
	same(r, "the command line", r.read("/proc/cmdline"), `ro quiet console=tty1 quiet n=1 n=1 "q=x y" `+"a=$HOME;`id`&$(id) b=*#{}\n")
	r.config("two", files(), "nosmt")
	r.reach("two")
	same(r, "the command line", r.read("/proc/cmdline"), "ro quiet console=tty1 nosmt\n")
	r.reach("none")
	same(r, "the disk", r.disk(), shipped)
}

func TestAMenuWithoutTheArgumentsIsNotBooted(t *testing.T) {
	r := started(newDebian(t))
	r.write("/etc/default/grub.d/zzz.cfg", "GRUB_CMDLINE_LINUX_DEFAULT=\n")
	r.config("one", files(), "nosmt")
	r.failsWith("one", degraded, "update-grub left the kernel arguments")
	same(r, "reboots", r.reboots, 0)
}

func TestAHostThatCannotTakeAChangeSaysSoBeforeAnyDrain(t *testing.T) {
	bare := func(t *testing.T) *rig { return bareRig(t) }
	for reason, c := range map[string]struct {
		newRig            func(*testing.T) *rig
		members, argument string
	}{
		"the host has none":                      {bare, files(), "a=1"},
		"grubby cannot set":                      {newRig, files(), `a="x y"`},
		"GRUB cannot set":                        {newDebian, files(), `a=it's`},
		"writing /etc/passwd/a: not a directory": {newRig, files("/etc/passwd/a="), ""},
		"writing /boot: is a directory":          {newRig, files("/boot="), ""},
		`"nobody" is not in /etc/passwd`:         {newRig, `"storage":{"files":[{"path":"/a","user":{"name":"nobody"}}]}`, ""},
		"the host has masked it":                 {newRig, units(`{"name":"masked.service","enabled":true}`), ""},
	} {
		r := c.newRig(t)
		r.link("/etc/systemd/system/masked.service", "/dev/null")
		want := started(r).disk()
		r.config("bad", c.members, c.argument)
		r.failsWith("bad", degraded, reason)
		same(r, "the drain", r.report.Drain, "")
		same(r, "the disk", r.disk(), want)
	}
}
