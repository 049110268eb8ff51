package machine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/actuator"
	"github.com/millwright-dev/millwright/controller/internal/condition"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// facts is what a pass found out. Where it found out nothing, the status stays as it was.
type facts struct {
	now    time.Time
	answer answer
	// progress is the answer's, but with a percentage that moves only now and then.
	progress *actuatorv1.Progress
	// vanished is set once the absence of the instance is confirmed.
	vanished bool
	// terminating is set once deletion has reached the instance.
	terminating bool
	// settledAt is when a lost Create can no longer bear fruit.
	settledAt time.Time
	node      *corev1.Node
	// conditions are those that a step decides for itself.
	conditions []machinev1.Condition
}

func (f *facts) note(c machinev1.Condition) { f.conditions = append(f.conditions, c) }

// condemns reports whether a Machine can never work. A refusal from before a lost
// Create has settled does not show that: the instance may be booting, unseen.
func (f facts) condemns(m *machinev1.Machine) bool {
	return f.answer.refusesCreate(m) && !f.answer.asked.Before(f.settledAt)
}

// derivePhase is the only way into any phase.
func derivePhase(m *machinev1.Machine, f facts) string {
	was := phaseOf(m)
	switch {
	case m.DeletionTimestamp != nil:
		return machinev1.PhaseDeleting
	case was == machinev1.PhaseFailed, f.condemns(m), f.vanished && hadInstance(m):
		return machinev1.PhaseFailed
	case was == machinev1.PhaseRunning:
		return was
	// OpenShift says Provisioned early, so the actuator may have to take it back.
	case !f.answer.is(provisioned) && (was != machinev1.PhaseProvisioned || f.answer.is(provisioning)):
		return machinev1.PhaseProvisioning
	case f.node != nil:
		return machinev1.PhaseRunning
	default:
		return machinev1.PhaseProvisioned
	}
}

// deriveStatus is a pure function of a Machine and the facts.
func deriveStatus(m *machinev1.Machine, f facts) machinev1.MachineStatus {
	s := *m.Status.DeepCopy()
	phase := derivePhase(m, f)
	s.Phase = &phase
	s.Addresses = f.addresses(m)
	if raw := f.answer.instance.GetProviderStatus(); raw != nil && (s.ProviderStatus == nil || !sameJSON(s.ProviderStatus.Raw, raw)) {
		s.ProviderStatus = &runtime.RawExtension{Raw: raw}
	}
	if f.node != nil {
		s.NodeRef = &corev1.ObjectReference{Kind: "Node", Name: f.node.Name, UID: f.node.UID}
	}

	switch {
	case phase != machinev1.PhaseFailed:
		s.ErrorReason, s.ErrorMessage = nil, nil
	case f.condemns(m):
		s.ErrorReason, s.ErrorMessage = new(machinev1.InvalidConfigurationMachineError), &f.answer.failure.Message
	case f.vanished:
		s.ErrorReason = new(machinev1.MachineStatusError(v1alpha1.ReasonInstanceMissing))
		s.ErrorMessage = new(fmt.Sprintf("instance %s no longer exists", actuator.ProviderID(m)))
	}

	for _, c := range deriveConditions(m, phase, f) {
		condition.Set(&s.Conditions, c, f.now)
	}
	s.LastOperation = deriveOperation(s, f)
	if !same(&m.Status, &s) {
		s.LastUpdated = new(metav1.NewTime(f.now).Rfc3339Copy())
	}
	return s
}

var addressTypes = map[actuatorv1.AddressType]corev1.NodeAddressType{
	actuatorv1.AddressType_ADDRESS_TYPE_HOSTNAME:     corev1.NodeHostName,
	actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_IP:  corev1.NodeInternalIP,
	actuatorv1.AddressType_ADDRESS_TYPE_EXTERNAL_IP:  corev1.NodeExternalIP,
	actuatorv1.AddressType_ADDRESS_TYPE_INTERNAL_DNS: corev1.NodeInternalDNS,
	actuatorv1.AddressType_ADDRESS_TYPE_EXTERNAL_DNS: corev1.NodeExternalDNS,
}

// addresses are taken only from a provisioned instance: other tools read any
// address as a sign that it is one.
func (f facts) addresses(m *machinev1.Machine) []corev1.NodeAddress {
	if !f.answer.is(provisioned) {
		return m.Status.Addresses
	}
	var addresses []corev1.NodeAddress
	for _, a := range f.answer.instance.GetAddresses() {
		if kind, known := addressTypes[a.GetType()]; known && a.GetAddress() != "" {
			addresses = append(addresses, corev1.NodeAddress{Type: kind, Address: a.GetAddress()})
		}
	}
	return addresses
}

// sameJSON ignores the order and spacing that the API server does not keep.
func sameJSON(a, b []byte) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
