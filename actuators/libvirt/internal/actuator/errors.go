package actuator

import (
	"errors"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

func is(err error, codes ...libvirt.ErrorNumber) bool {
	e, ok := errors.AsType[libvirt.Error](err)
	return ok && slices.Contains(codes, libvirt.ErrorNumber(e.Code))
}

func ignore(err error, codes ...libvirt.ErrorNumber) error {
	if is(err, codes...) {
		return nil
	}
	return err
}

// classify gives an error its code. libvirt has none for a full host, only the system's words.
func classify(err error) sdk.Error {
	switch coded, ok := errors.AsType[sdk.Error](err); {
	case err == nil || ok:
		return coded
	case is(err, libvirt.ErrAuthFailed, libvirt.ErrAuthUnavailable, libvirt.ErrAccessDenied, libvirt.ErrOperationDenied):
		return sdk.Unauthorized("AccessDenied", "libvirt: %v", err)
	case is(err, libvirt.ErrConfigUnsupported):
		return sdk.InvalidConfig("Unsupported", "libvirt: %v", err)
	case is(err, libvirt.ErrNoMemory) || strings.Contains(err.Error(), "Cannot allocate memory"):
		return sdk.InsufficientCapacity("OutOfMemory", "libvirt: %v", err)
	case strings.Contains(err.Error(), "No space left on device"):
		return sdk.InsufficientCapacity("OutOfSpace", "libvirt: %v", err)
	}
	return sdk.Transient("LibvirtError", "libvirt: %v", err)
}
