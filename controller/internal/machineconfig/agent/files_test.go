package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
)

// born overwrites a config's files as Ignition does, with no copy kept.
func (r *rig) born(members string) {
	c, err := configOf(r.config("born", members))
	r.must(err)
	for _, f := range c.Files {
		r.write(f.Path, strings.ReplaceAll(string(f.Data), v1alpha1.JoinTokenPlaceholder, token))
	}
	r.must(store(r.agent.Host, content.CurrentConfigPath, c.source))
	r.reach("born")
}

func TestAFileThatAFirstBootReplacedIsNotLost(t *testing.T) {
	const name, gone = "/etc/ssh/sshd_config", "(gone)"
	for title, c := range map[string]struct {
		newRig        func(*testing.T) *rig
		host          map[string]string
		want, warning string
	}{
		"ucf has a copy":          {newDebian, map[string]string{"/var/lib/ucf/cache/:etc:ssh:sshd_config": "shipped"}, "shipped", ""},
		"OSTree has a copy":       {newRig, map[string]string{"/usr/bin/rpm-ostree": "", "/usr" + name: "shipped"}, "shipped", ""},
		"Flatcar has a copy":      {newRig, map[string]string{"/usr/share/flatcar" + name: "shipped"}, "shipped", ""},
		"OpenShift saved a copy":  {newRig, map[string]string{originalsDir + name + ".mcdorig": "saved"}, "saved", ""},
		"OpenShift saw none":      {newRig, map[string]string{content.StateDir + "/noorig" + name + ".mcdnoorig": "", "/var/lib/packages": "p: " + name + "\n"}, gone, ""},
		"dpkg knows it":           {newDebian, map[string]string{"/var/lib/packages": "ssh: " + name + "\n"}, "ours", "package ssh has such a file"},
		"ucf knows it":            {newDebian, map[string]string{"/var/lib/ucf/registry": "ssh \t " + name + "\n"}, "ours", "package ssh has such a file"},
		"rpm knows it":            {newRig, map[string]string{"/var/lib/packages": "ssh: " + name + "\n"}, "ours", "package ssh has such a file"},
		"dpkg fails":              {newDebian, map[string]string{"/usr/bin/dpkg-query": "#!/bin/sh\nexit 2\n"}, "ours", "may have come with the system"},
		"nothing can tell":        {func(t *testing.T) *rig { return bareRig(t) }, nil, "ours", "may have come with the system"},
		"dpkg does not know it":   {newDebian, nil, gone, ""},
		"rpm does not know it":    {newRig, nil, gone, ""},
		"OSTree does not know it": {newRig, map[string]string{"/usr/bin/rpm-ostree": ""}, gone, ""},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			r := c.newRig(t)
			for name, text := range c.host {
				r.write(name, text)
			}
			r.born(files(name + "=ours"))
			started(r).restart()
			r.run()
			got := gone
			if r.agent.Host.Exists(name) {
				got = r.read(name)
			}
			same(r, "the file", got, c.want)
			if w := r.report.Warning; !strings.Contains(w, c.warning) || strings.Contains(w, name) != (c.warning != "") {
				t.Errorf("the warning is %q", w)
			}
		})
	}
}

func TestAnInstallersFileIsKept(t *testing.T) {
	r := newDebian(t)
	r.born(files("/etc/hosts=ours"))
	same(r, "the file", started(r).read("/etc/hosts"), "ours")
}

const token = "abc123.0123456789abcdef"

func TestAJoinTokenIsNoDrift(t *testing.T) {
	r := newRig(t)
	with := func(text string) string {
		return files("/etc/join=" + text + "%24%7BMILLWRIGHT_JOIN_TOKEN%7D%0A")
	}
	r.born(with("a"))
	r.write(content.ForcePath, "")
	r.reach("born")
	same(r, "the file after a forced write", r.read("/etc/join"), "a"+token+"\n")
	r.config("next", with("b"))
	r.reach("next")
	same(r, "the changed file", r.read("/etc/join"), "b"+token+"\n")
	for _, text := range []string{"a" + token + "\n", "b" + token + "x\n", "b\n"} {
		r.write("/etc/join", text)
		r.failsWith("next", degraded, "/etc/join has other contents")
		same(r, "the token is shown or stored", strings.Contains(fmt.Sprint(r.report, r.read(journalPath), r.read(content.CurrentConfigPath)), token), false)
	}
}

const authorizedKeys = "/home/core" + content.AuthorizedKeys

func coreKeys(keys ...string) string {
	list, _ := json.Marshal(keys)
	return `"passwd":{"users":[{"name":"core","sshAuthorizedKeys":` + string(list) + `}]}`
}

// keys returns those that Debian's sshd would take.
func (r *rig) keys() []string {
	return slices.DeleteFunc(strings.Split(r.read(authorizedKeys), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

func TestKeysReachSSHDAndTheUsersOwnStay(t *testing.T) {
	r := started(newRig(t))
	r.write(authorizedKeys, "own\nboth")
	r.config("one", coreKeys("both", "one"))
	r.reach("one")
	same(r, "the keys", r.keys(), []string{"own", "both", "both", "one"})
	r.write(authorizedKeys, r.read(authorizedKeys)+"later\n")
	r.config("two", coreKeys("two"))
	r.reach("two")
	same(r, "the keys", r.keys(), []string{"own", "both", "later", "two"})
	r.reach("none")
	same(r, "the file", r.read(authorizedKeys), "own\nboth\nlater\n")

	r.config("whole", coreKeys("one")+","+files(authorizedKeys+"=whole"))
	r.reach("whole")
	r.reach("whole")
	same(r, "the keys", r.keys(), []string{"whole", "one"})
}

func TestKeysFollowTheUsersLink(t *testing.T) {
	r := started(newRig(t))
	r.write("/home/core/dotfiles/keys", "own\n")
	r.link(authorizedKeys, "../dotfiles/keys")
	r.config("one", coreKeys("one"))
	r.reach("one")
	same(r, "the keys", r.keys(), []string{"own", "one"})
	_, err := os.Readlink(r.root + authorizedKeys)
	r.must(err)
}

func TestAMissingUserIsMade(t *testing.T) {
	r := started(newDebian(t))
	r.config("keys", coreKeys("one"))
	r.reach("keys")
	same(r, "the keys", r.keys(), []string{"one"})
	same(r, "the password", r.read("/etc/shadow"), "core:*:::::::\n")
	r.reach("none")
	same(r, "the file is left", r.agent.Host.Exists(authorizedKeys), false)
}

func TestADriftedHostStillHasItsConfigsKeys(t *testing.T) {
	r := started(newRig(t))
	r.config("one", coreKeys("one")+","+files("/etc/new=new"))
	r.reach("one")
	r.write("/etc/new", "edited")
	r.write(authorizedKeys, "own\n")
	r.failsWith("one", degraded, "/etc/new")
	same(r, "the keys", r.keys(), []string{"own", "one"})
}

func TestTheKeysFileIsInCoresOwnHome(t *testing.T) {
	const fragment = "/.ssh/authorized_keys.d/ignition"
	with := func(keys string) string {
		return `"passwd":{"users":[{"name":"core","homeDir":"/srv/core/","sshAuthorizedKeys":[` + keys + `]}]}`
	}
	for writer, home := range map[string]string{"Ignition": "/srv/core", "the release": "/home/core"} {
		t.Run(writer, func(t *testing.T) {
			r := newRig(t)
			r.write("/etc/passwd", strings.Replace(r.read("/etc/passwd"), "/home/", "/srv/", 1))
			r.write(home+fragment, "one\n")
			r.must(os.Chmod(r.root+home+fragment, 0o600))
			r.must(store(r.agent.Host, content.CurrentConfigPath, r.config("one", with(`"one"`))))
			r.reach("one")
			r.config("two", with(`"two"`))
			r.reach("two")
			same(r, "the keys", r.read("/srv/core"+fragment), "two\n")
			r.config("none", with(""))
			r.reach("none")
			same(r, "the keys", r.read("/srv/core"+fragment)+r.read("/srv/core"+content.AuthorizedKeys), "")
			same(r, "reboots", r.reboots, 0)
		})
	}
}
