package host

import (
	"fmt"
	"path"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/block"
)

// ArgumentsScript returns shell commands that add kernel arguments on a host that has no agent yet, and
// leave it as a BootLoader would. They fail on a host that cannot take them. Paths are below $root.
func ArgumentsScript(arguments []string) string {
	ostree := []string{"ostree", "admin", "instutil", "set-kargs", "--merge"} // rpm-ostree needs its daemon, which starts later.
	for _, a := range arguments {
		ostree = append(ostree, "--append="+a)
	}
	unless := func(refused error, commands ...string) string {
		if refused != nil {
			commands = []string{"printf '%s\\n' " + shellescape.Quote(refused.Error()) + " >&2", "exit 1"}
		}
		return strings.Join(commands, "\n\t")
	}
	printed := func(text string) string { return "printf %s " + shellescape.Quote(text) }
	return fmt.Sprintf(`has() { command -v "$1" >/dev/null; }
if has rpm-ostree; then
	# CoreOS mounts these read-only, and will again after the reboot. Elsewhere they may be no mounts.
	mount -o remount,rw /boot || :
	mount -o remount,rw /sysroot || :
	%s
elif has grubby; then
	%s
elif [ -e "$root%s" ]; then
	%s
elif has update-grub; then
	%s
else
	echo 'the host has no known way to set kernel arguments' >&2
	exit 1
fi
`,
		shellescape.QuoteCommand(ostree),
		// grubby drops the arguments of the same name, so it is given the host's own again.
		unless(CheckArguments(grubby{}, arguments), `own=$(grubby --info=DEFAULT | sed -n 's/^args="\(.*\)"$/\1/p')`,
			`grubby --update-kernel=ALL --args="$own "`+shellescape.Quote(strings.Join(arguments, " "))),
		flatcarMark,
		unless(CheckArguments(flatcar{}, arguments), "menu="+flatcarMenu, `[ -e "$root/oem" ] || menu=`+oldFlatcarMenu,
			printed(string(block.Set(nil, flatcarLinesFor(arguments))))+` >>"$root$menu"`),
		unless(CheckArguments(updateGrub{}, arguments), `mkdir -p "$root`+path.Dir(grubSettings)+`"`,
			printed(grubSettingsFor(arguments))+` >"$root`+grubSettings+`"`,
			`menu=$(readlink -m "$root`+grubMenu+`")`, `draft=$menu`+draftSuffix, `update-grub -o "$draft"`, "sync", `mv "$draft" "$menu"`))
}
