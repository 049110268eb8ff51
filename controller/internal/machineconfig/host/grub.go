package host

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/block"
)

const (
	// grubSettings sorts last, as cloud images overwrite the variable in a file of their own.
	grubSettings = "/etc/default/grub.d/zz-millwright.cfg"
	grubMenu     = "/boot/grub/grub.cfg"
	// draftSuffix names update-grub's output. It empties that file and then fills it, so it must not be the menu.
	draftSuffix = ".draft"

	flatcarMark = "/usr/share/flatcar"
	flatcarMenu = "/oem/grub.cfg"
	// oldFlatcarMenu is in use where there is no /oem.
	oldFlatcarMenu = "/usr/share/oem/grub.cfg"

	// listPrefix starts a comment that has the arguments as the config gave them.
	listPrefix = "# Arguments: "
)

var listComment = regexp.MustCompile(`(?m)^` + listPrefix + `(.*)$`)

func listedIn(text []byte) []string {
	found := listComment.FindSubmatch(text)
	if found == nil {
		return nil
	}
	return argument.FindAllString(string(found[1]), -1)
}

// updateGrub is Debian's and Ubuntu's way. Its list has none of the host's own arguments.
type updateGrub struct{ *Host }

func (updateGrub) Check(a string) error {
	if strings.ContainsAny(a, `'\`) {
		return fmt.Errorf(`GRUB cannot set the kernel argument %s, as it would put a backslash before each ' and \`, a)
	}
	return nil
}

func (l updateGrub) Arguments(context.Context) ([]string, error) {
	e, err := l.Get(grubSettings)
	return listedIn(e.Data), err
}

func (l updateGrub) SetArguments(ctx context.Context, _, want []string) error {
	settings := Entry{Kind: Absent}
	if len(want) > 0 {
		settings = OwnFile([]byte(grubSettingsFor(want)), 0o644)
	}
	if err := l.Put(grubSettings, settings); err != nil {
		return err
	}
	return cmp.Or(l.replaceMenu(ctx, want), l.Remove(grubMenu+draftSuffix))
}

func (l updateGrub) replaceMenu(ctx context.Context, want []string) error {
	if _, err := l.run(ctx, "", "update-grub", "-o", grubMenu+draftSuffix); err != nil {
		return err
	}
	draft, err := l.Read(grubMenu + draftSuffix)
	if err != nil {
		return err
	}
	if !bytes.Contains(draft, []byte(grubWords(want))) {
		return fmt.Errorf("update-grub left the kernel arguments of %s out of %s", grubSettings, grubMenu)
	}
	name, _, err := l.Resolve(grubMenu)
	if err != nil {
		return err
	}
	old, err := l.Get(name)
	if err != nil {
		return err
	}
	return l.Put(name, OwnFile(draft, cmp.Or(old.Mode, 0o600)))
}

// grubWords quotes arguments for GRUB's own language, whose single quotes are the shell's.
// GRUB puts double quotes back round a word that has a space.
func grubWords(arguments []string) string {
	var words []string
	for _, a := range arguments {
		words = append(words, unquoted(a))
	}
	return shellescape.QuoteCommand(words)
}

// grubSettingsFor uses the variable that comes last on the command line, so that a config's arguments win.
func grubSettingsFor(arguments []string) string {
	return "# Millwright writes this file from its MachineConfigs.\n" + listPrefix + strings.Join(arguments, " ") + "\n" +
		`GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "` + shellescape.Quote(grubWords(arguments)) + "\n"
}

// flatcar keeps a block in the OEM partition's grub.cfg. Its list has none of the host's own arguments.
type flatcar struct{ *Host }

func (flatcar) Check(a string) error {
	if strings.Contains(a, " ") {
		return fmt.Errorf("the kernel argument %s has a space, at which Flatcar's GRUB would split it", a)
	}
	return updateGrub{}.Check(a)
}

func (l flatcar) menu() string {
	if l.Exists("/oem") {
		return flatcarMenu
	}
	return oldFlatcarMenu
}

func (l flatcar) Arguments(context.Context) ([]string, error) {
	e, err := l.Get(l.menu())
	_, lines := block.Cut(e.Data)
	return listedIn(lines), err
}

func (l flatcar) SetArguments(_ context.Context, _, want []string) error {
	e, err := l.Get(l.menu())
	if err != nil {
		return err
	}
	return l.Put(l.menu(), OwnFile(block.Set(e.Data, flatcarLinesFor(want)), 0o644))
}

func flatcarLinesFor(arguments []string) []byte {
	if len(arguments) == 0 {
		return nil
	}
	list := strings.Join(arguments, " ")
	return fmt.Appendf(nil, "%s%s\nset linux_append=\"$linux_append %s\"\n", listPrefix, list, strings.ReplaceAll(unquoted(list), "$", `\$`))
}
