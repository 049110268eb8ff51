package host

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// runScript gives it the root's tools, and of this machine's only mkdir.
func runScript(t *testing.T, root string, arguments []string) (string, error) {
	mkdir, err := exec.LookPath("mkdir")
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(mkdir, bin+"/mkdir"))
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", ArgumentsScript(arguments))
	cmd.Env, cmd.Dir = []string{"root=" + root, "PATH=" + root + "/usr/bin:" + bin}, root
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestAFirstBootLeavesArgumentsAsTheAgentDoes(t *testing.T) {
	updateGrub, err := os.ReadFile("../../../../e2e/internal/sandbox/nodetools/update-grub")
	must(t, err)
	arguments := []string{"n=1", "n=1", "a=$b;`c`%s"}
	for file, c := range map[string]struct {
		host map[string]string
		want string
	}{
		"/boot/arguments": {map[string]string{"/usr/bin/update-grub": string(updateGrub), "/var/log/calls": "", "/boot/vmlinuz": ""}, "ro n=1 n=1 a=$b;`c`%s\n"},
		flatcarMenu:       {map[string]string{flatcarMark + "/etc": "", flatcarMenu: "set oem_id=qemu"}, "\nset linux_append=\"$linux_append n=1 n=1 a=\\$b;`c`%s\"\n"},
	} {
		root := t.TempDir()
		h := open(t, root)
		for name, text := range c.host {
			must(t, h.Put(name, OwnFile([]byte(text), 0o755)))
		}
		if out, err := runScript(t, root, arguments); err != nil {
			t.Fatal(out, err)
		}
		loader, err := h.BootLoader()
		must(t, err)
		listed, err := loader.Arguments(t.Context())
		must(t, err)
		byScript, _ := h.Read(file)
		must(t, loader.SetArguments(t.Context(), arguments, nil))
		without, _ := h.Read(file)
		must(t, loader.SetArguments(t.Context(), arguments, arguments))
		byAgent, _ := h.Read(file)
		if !slices.Equal(listed, arguments) || !strings.Contains(string(byScript), c.want) || !slices.Equal(byScript, byAgent) ||
			strings.Contains(string(without), "n=1") || !strings.HasPrefix(string(without), c.host[file]) {
			t.Errorf("%s lists %q. It had %q, then %q, then %q", file, listed, byScript, without, byAgent)
		}
		if out, err := runScript(t, root, []string{"a=it's"}); err == nil || !strings.Contains(out, "a=it's") {
			t.Errorf("%s: a quote gave %q, %v", file, out, err)
		}
	}
}

func TestAFirstBootSetsArgumentsOnAReadOnlyBootFolder(t *testing.T) {
	root := t.TempDir()
	h := open(t, root)
	for _, tool := range []string{"rpm-ostree", "ostree", "mount"} {
		must(t, h.PutProgram("/usr/bin/"+tool, "../../../../e2e/internal/sandbox/nodetools/"+tool))
	}
	for name, text := range map[string]string{"/boot/arguments": "ro\n", "/var/log/calls": "", "/run/booted": ""} {
		must(t, h.Put(name, OwnFile([]byte(text), 0o644)))
	}
	out, err := runScript(t, root, []string{"n=1", `q="it's $x"`})
	if got, _ := h.Read("/boot/arguments"); err != nil || string(got) != "ro n=1 q=\"it's $x\"\n" {
		t.Errorf("the arguments are %q: %s %v", got, out, err)
	}
}
