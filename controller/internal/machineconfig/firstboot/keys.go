package firstboot

import (
	"path"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/block"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
)

// addKeys appends the SSH keys to authorized_keys as the agent would, so that a login
// works on a machine that never joins. Only CoreOS's sshd reads the file that Ignition writes.
func addKeys(config *types.Config, wanted *content.Config) {
	if len(wanted.SSHKeys) == 0 || !wanted.HasUser {
		return
	}
	name := path.Join(wanted.Home(), content.AuthorizedKeys)
	if slices.ContainsFunc(config.Storage.Links, func(l types.Link) bool { return l.Path == name }) {
		return // Ignition cannot append through a link. The agent can.
	}
	i := slices.IndexFunc(config.Storage.Files, func(f types.File) bool { return f.Path == name })
	if i < 0 {
		var f types.File
		f.Path, f.Mode, f.User.Name = name, new(0o600), new(content.User)
		i, config.Storage.Files = len(config.Storage.Files), append(config.Storage.Files, f)
	}
	config.Storage.Files[i].Append = []types.Resource{{Source: dataURL(block.Set(nil, wanted.SSHKeys))}}
}
