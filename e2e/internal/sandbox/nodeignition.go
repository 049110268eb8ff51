package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
	"k8s.io/utils/ptr"
)

// ignite stands in for Ignition, in the order of its stages. It knows users, files and units.
func (n *Node) ignite(ctx context.Context, config *types.Config, system System) error {
	var errs []error
	for _, argument := range config.KernelArguments.ShouldExist {
		if system == Debian {
			return errors.New("ignition-kargs-helper: this distribution does not support kernel arguments")
		}
		errs = append(errs, n.write("boot/arguments", strings.TrimSpace(n.read("boot/arguments"))+" "+string(argument)+"\n", 0o644))
	}
	for _, user := range config.Passwd.Users {
		if !strings.Contains("\n"+n.read("etc/passwd"), "\n"+user.Name+":") {
			errs = append(errs, n.addUser(ctx, user.Name))
		}
		var keys strings.Builder
		for _, key := range user.SSHAuthorizedKeys {
			keys.WriteString(string(key) + "\n")
		}
		if keys.Len() > 0 {
			errs = append(errs, n.write("home/"+user.Name+"/.ssh/authorized_keys.d/ignition", keys.String(), 0o600))
		}
	}
	for _, file := range config.Storage.Files {
		errs = append(errs, n.igniteFile(file))
	}
	for _, unit := range config.Systemd.Units {
		errs = append(errs, n.igniteUnit(ctx, unit))
	}
	return errors.Join(errs...)
}

// igniteFile keeps no copy of what it overwrites.
func (n *Node) igniteFile(file types.File) error {
	name := filepath.Join(n.Root, file.Path)
	if ptr.Deref(file.Overwrite, false) {
		if err := os.RemoveAll(name); err != nil {
			return err
		}
	}
	if info, err := os.Lstat(name); err == nil && (file.Contents.Source != nil || !info.Mode().IsRegular()) {
		return errors.New(file.Path + " exists already, and overwrite is false")
	}
	text := []byte(n.read(file.Path))
	for _, part := range slices.Concat([]types.Resource{file.Contents}, file.Append) {
		url, err := dataurl.DecodeString(ptr.Deref(part.Source, "data:,"))
		if err != nil {
			return err
		}
		text = append(text, url.Data...)
	}
	mode := fs.FileMode(ptr.Deref(file.Mode, 0o644))
	return errors.Join(n.write(file.Path, string(text), mode), os.Chmod(name, mode))
}

func (n *Node) igniteUnit(ctx context.Context, unit types.Unit) (err error) {
	if unit.Contents != nil {
		err = n.write(unitDir+unit.Name, *unit.Contents, 0o644)
	}
	for _, dropin := range unit.Dropins {
		err = errors.Join(err, n.write(unitDir+unit.Name+".d/"+dropin.Name, ptr.Deref(dropin.Contents, ""), 0o644))
	}
	if ptr.Deref(unit.Enabled, false) {
		_ = n.tool(ctx, "systemctl", "enable", "--", unit.Name) // A preset for a unit that the host lacks does nothing.
	}
	return err
}
