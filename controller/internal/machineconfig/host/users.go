package host

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// UID looks a user up in the host's own files.
func (h *Host) UID(user string) (int, error) { return h.id(user, "/etc/passwd", "/usr/lib/passwd") }

// GID looks a group up in the host's own files.
func (h *Host) GID(group string) (int, error) { return h.id(group, "/etc/group", "/usr/lib/group") }

func (h *Host) id(name string, files ...string) (int, error) {
	text, err := h.field(name, 2, files...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(text)
}

// Home returns a user's home folder.
func (h *Host) Home(user string) (string, error) {
	return h.field(user, 5, "/etc/passwd", "/usr/lib/passwd")
}

// HasUser reports whether the host's own files have a user.
func (h *Host) HasUser(user string) bool {
	_, err := h.UID(user)
	return err == nil
}

// AddUser makes a user as Ignition does, unless there is one. No password matches "*".
func (h *Host) AddUser(ctx context.Context, user string) error {
	if h.HasUser(user) {
		return nil
	}
	_, err := h.run(ctx, "", "useradd", "--create-home", "--password", "*", user)
	return err
}

// PasswordHash returns a user's entry in /etc/shadow.
func (h *Host) PasswordHash(user string) (string, error) { return h.field(user, 1, "/etc/shadow") }

// SetPasswordHash changes a user's password, unless it is so already.
func (h *Host) SetPasswordHash(ctx context.Context, user, hash string) error {
	if have, err := h.PasswordHash(user); err == nil && have == hash {
		return nil
	}
	_, err := h.run(ctx, user+":"+hash+"\n", "chpasswd", "--encrypted")
	return err
}

func (h *Host) field(name string, index int, files ...string) (string, error) {
	for _, file := range files {
		text, err := h.Read(file)
		if err != nil && !absent(err) {
			return "", err
		}
		for line := range strings.Lines(string(text)) {
			if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > index && fields[0] == name {
				return fields[index], nil
			}
		}
	}
	return "", fmt.Errorf("%q is not in %s", name, files[0])
}
