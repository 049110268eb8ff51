package sandbox

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
)

//go:embed nodetools
var nodeTools embed.FS

// System is a kind of operating system.
type System int

// The Systems. The zero value has grubby and rpm.
const (
	Fedora System = iota
	// CoreOS has rpm-ostree, and keeps /etc as it was shipped in /usr/etc.
	CoreOS
	// Debian has update-grub and dpkg, no user core, and an Ignition that refuses kernel arguments.
	Debian
)

// ShippedSSHDConfig is every System's /etc/ssh/sshd_config.
const ShippedSSHDConfig = "Include /etc/ssh/sshd_config.d/*.conf\n"

const unitDir = "etc/systemd/system/"

// install fills the root with what an operating system would ship.
func (n *Node) install(ctx context.Context, o NodeOptions, kubeconfig []byte) error {
	arguments := strings.Join(o.KernelArguments, " ")
	files := map[string]string{
		// Only root may give files to another user.
		"etc/passwd":                  fmt.Sprintf("root:x:%d:%d::/root:/bin/sh\n", os.Getuid(), os.Getgid()),
		"etc/group":                   fmt.Sprintf("root:x:%d:\n", os.Getgid()),
		"etc/shadow":                  "root:*:::::::\n",
		"etc/ssh/sshd_config":         ShippedSSHDConfig,
		"etc/kubernetes/kubelet.conf": string(kubeconfig),
		"boot/arguments":              strings.TrimSpace("ro "+arguments) + "\n",
		"var/lib/packages":            "openssh-server: /etc/ssh/sshd_config\n",
	}
	tools := []string{"systemctl", "chpasswd", "useradd"}
	switch o.System {
	case Fedora:
		tools = append(tools, "grubby", "rpm")
	case CoreOS:
		tools = append(tools, "rpm-ostree", "ostree", "mount", "rpm")
		files["usr/etc/ssh/sshd_config"] = ShippedSSHDConfig
	case Debian:
		tools = append(tools, "update-grub", "dpkg-query")
		files["etc/default/grub"] = fmt.Sprintf("GRUB_CMDLINE_LINUX=%q\n", arguments)
		files["var/lib/packages"], files["var/lib/ucf/cache/:etc:ssh:sshd_config"] = "", ShippedSSHDConfig
	}
	errs := []error{n.write("var/log/calls", "", 0o644)}
	for name, text := range files {
		errs = append(errs, n.write(name, text, 0o644))
	}
	for _, tool := range tools {
		script, err := nodeTools.ReadFile("nodetools/" + tool)
		errs = append(errs, err, n.write("usr/bin/"+tool, string(script), 0o755))
	}
	for _, unit := range []string{"chronyd", "crio", "kubelet", "sshd"} {
		errs = append(errs, n.write("usr/lib/systemd/system/"+unit+".service", "[Service]\nRestart=always\n[Install]\nWantedBy=multi-user.target\n", 0o644))
	}
	errs = append(errs, n.tool(ctx, "systemctl", "enable", "--", "crio.service", "kubelet.service"))
	if o.System != Debian {
		errs = append(errs, n.addUser(ctx, "core"))
	}
	return errors.Join(errs...)
}

func (n *Node) addUser(ctx context.Context, name string) error {
	return n.tool(ctx, "useradd", "--create-home", "--password", "*", name)
}

// tool runs a stand-in. It goes through the shell, as a file that was just written may be too busy to run.
func (n *Node) tool(ctx context.Context, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{filepath.Join(n.Root, "usr/bin", name)}, args...)...)
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %q: %w: %s", name, args, err, out)
	}
	return nil
}

// boot leaves /run and /proc as a boot does, and starts the enabled units.
func (n *Node) boot(ctx context.Context) error {
	run := filepath.Join(n.Root, "run")
	n.bootID = uuid.NewString()
	return errors.Join(os.RemoveAll(run), os.Mkdir(run, 0o755),
		n.write("proc/cmdline", n.read("boot/arguments"), 0o644),
		n.write("proc/sys/kernel/random/boot_id", n.bootID+"\n", 0o644),
		n.tool(ctx, "systemctl", "start", "default.target"))
}

func (n *Node) rebootRequested() bool {
	_, err := os.Stat(filepath.Join(n.Root, "run/reboot-requested"))
	return err == nil
}

// unitRun is different after each start of a unit, and empty unless it is up. known is false in the middle of a change.
func (n *Node) unitRun(unit string) (run string, known bool) {
	state, err := os.ReadFile(filepath.Join(n.Root, "run/units", unit))
	if !strings.HasPrefix(string(state), "active ") {
		return "", err != nil || len(state) > 0
	}
	return string(state), true
}

func (n *Node) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(n.Root, name)) // A missing file has nothing.
	return string(text)
}

func (n *Node) write(name, text string, mode fs.FileMode) error {
	name = filepath.Join(n.Root, name)
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), mode))
}

// Calls returns the host tools run since the Node was prepared, with their arguments.
func (n *Node) Calls() []string {
	return strings.FieldsFunc(n.read("var/log/calls"), func(r rune) bool { return r == '\n' })
}
