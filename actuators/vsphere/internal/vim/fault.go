package vim

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// Classify gives any error its code. No fault is INVALID_CONFIG here, as only
// a clone is built from the providerSpec; see [ClassifyClone].
func Classify(err error) sdk.Error {
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[sdk.Error](err); ok {
		return coded
	}
	code := sdk.Transient
	switch {
	case isA[*types.NotAuthenticated](err): // A kind of NoPermission, but a new login cures it.
	case isA[types.BaseNoPermission](err), isA[types.BaseInvalidLogin](err), hasStatus(err, http.StatusForbidden):
		code = sdk.Unauthorized
	case isA[types.BaseInsufficientResourcesFault](err), isA[*types.NoDiskSpace](err):
		code = sdk.InsufficientCapacity
	}
	return code(reason(err), "%v", err)
}

// ClassifyClone is [Classify] for the fault of a clone's call or task.
func ClassifyClone(err error) sdk.Error {
	if isA[types.BaseInvalidArgument](err) || isA[*types.InvalidName](err) ||
		isA[types.BaseInvalidVmConfig](err) || isA[types.BaseVirtualHardwareCompatibilityIssue](err) {
		return sdk.InvalidConfig(reason(err), "%v", err)
	}
	return Classify(err)
}

// IsGone reports whether a call named an object that no longer exists.
func IsGone(err error) bool { return isA[*types.ManagedObjectNotFound](err) }

// IsDuplicate reports whether a clone's name was taken.
func IsDuplicate(err error) bool { return isA[*types.DuplicateName](err) }

// isA matches a fault or one of its causes. A Base interface matches a family.
func isA[F any](err error) bool {
	_, ok := fault.As(err, new(F))
	return ok
}

func reason(err error) string {
	if f, ok := errors.AsType[faultError](err); ok && f.Fault != nil {
		return reflect.TypeOf(f.Fault).Elem().Name()
	}
	return "VCenterError"
}

// faultError is a fault in vCenter's own words, from a call or from a task.
type faultError struct{ types.LocalizedMethodFault }

func (e faultError) GetLocalizedMethodFault() *types.LocalizedMethodFault {
	return &e.LocalizedMethodFault
}

func (e faultError) Error() string {
	parts := []string{cmp.Or(e.LocalizedMessage, reason(e))}
	if e.Fault != nil {
		for _, detail := range e.Fault.GetMethodFault().FaultMessage {
			if !strings.Contains(e.LocalizedMessage, detail.Message) {
				parts = append(parts, detail.Message)
			}
		}
	}
	if denied, ok := e.Fault.(*types.NoPermission); ok && denied.PrivilegeId != "" {
		parts = append(parts, "(the account lacks "+denied.PrivilegeId+")")
	}
	return strings.Join(parts, " ")
}

// explain rewords a client's error so that one cause always gives one message:
// each new message is a write to the Machine.
func (l *login) explain(err error) error {
	if soap.IsSoapFault(err) {
		e := faultError{types.LocalizedMethodFault{LocalizedMessage: soap.ToSoapFault(err).String}}
		fault.As(err, &e.Fault)
		return e
	}
	failure, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	cause := failure.Err
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok {
		cause = untrusted.Err
		if invalid, ok := errors.AsType[x509.CertificateInvalidError](cause); ok && invalid.Reason == x509.Expired {
			cause = errors.New("it has expired, or is not valid yet") // The original holds the time.
		}
		return sdk.Transient("CertificateNotTrusted", "the certificate of vCenter %s is not trusted (see --vcenter-ca-file): %v", l.account.Address, cause)
	}
	if lookup, ok := errors.AsType[*net.DNSError](cause); ok && lookup.IsNotFound {
		cause = errors.New("no such host")
	} else if failure.Timeout() {
		cause = errors.New("it does not answer")
	} else if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err // The original holds the local port.
	}
	return sdk.Transient("VCenterUnavailable", "vCenter %s is unavailable: %v", l.account.Address, cause)
}

// incomplete returns the fault that kept one of an object's properties from being read.
func incomplete(object types.ObjectContent) error {
	if len(object.MissingSet) == 0 {
		return nil
	}
	missing := object.MissingSet[0]
	return fmt.Errorf("reading %s of %s: %w", missing.Path, object.Obj.Value, faultError{missing.Fault})
}

// unsettled reports whether a read failed in a way that the next may not. What
// has gone, or is not the account's to see, is simply not there.
func unsettled(err error) bool {
	return err != nil && !IsGone(err) && (!isA[types.BaseSecurityError](err) || isA[*types.NotAuthenticated](err))
}
