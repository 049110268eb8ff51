package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"path"

	"github.com/millwright-dev/millwright/controller/internal/machineconfig/block"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/content"
	"github.com/millwright-dev/millwright/controller/internal/machineconfig/host"
)

// authorizeKeys keeps a config's keys in a block of authorized_keys, which sshd reads whatever its own
// config includes. The file is its user's, so a missing block is put back and is no drift.
func authorizeKeys(h *host.Host, c *config) error {
	home, noHome := h.Home(content.User)
	name := path.Join(home, content.AuthorizedKeys)
	if len(c.SSHKeys) == 0 {
		text, _ := h.Read(name) // What cannot be read authorizes nobody.
		if _, lines := block.Cut(text); noHome != nil || lines == nil {
			return nil //nolint:nilerr // With no user, there is no key to take away.
		}
	}
	uid, noUser := h.UID(content.User)
	gid, noGroup := h.GID(content.User)
	if err := cmp.Or(noHome, noUser); err != nil {
		return err
	}
	if noGroup != nil {
		gid = -1 // Nobody but the owner may read it anyway.
	}
	if !h.Exists(path.Dir(name)) {
		if err := h.PrivateFolder(path.Dir(name), uid, gid); err != nil {
			return err
		}
	}
	target, err := keysFile(h, home, uid)
	if err != nil {
		return err
	}
	e, err := h.Get(target)
	if err != nil {
		return err
	}
	text := block.Set(e.Data, c.SSHKeys)
	_, managed := c.File(name)
	switch {
	case bytes.Equal(text, e.Data):
		return nil
	case len(text) == 0 && !managed:
		return h.Remove(target)
	case e.Kind == host.Absent:
		e = host.Entry{Kind: host.Regular, Mode: 0o600, UID: uid, GID: gid}
	}
	e.Data = text
	return h.Put(target, e)
}

// keysFile follows the user's links only into a folder of theirs.
func keysFile(h *host.Host, home string, uid int) (string, error) {
	realHome, _, noHome := h.Resolve(home)
	target, owner, err := h.Resolve(home + content.AuthorizedKeys)
	if err = cmp.Or(noHome, err); err == nil && target != realHome+content.AuthorizedKeys && owner != uid {
		err = fmt.Errorf("%s leads into a folder that is not %s's", home+content.AuthorizedKeys, content.User)
	}
	return target, err
}
