package actuator

import (
	"cmp"

	metal3v1 "github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1"

	"github.com/millwright-dev/millwright/actuators/baremetal/internal/host"
	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// hostAnnotation on a Machine is OpenShift's record of its host: "namespace/name".
const hostAnnotation = "metal3.io/BareMetalHost"

const placementVersion = 1

// placement is stored by the controller, so every later release must read it.
// It names no host if the Machine's provider ID names none.
type placement struct {
	Version int `json:"version"`
	host.Ref
}

func placeAt(ref host.Ref) string { return sdk.EncodePlacement(placement{placementVersion, ref}) }

// machine is a call's Machine, and the host that it is placed on.
type machine struct {
	*actuatorv1.Machine

	host host.Ref
}

func readMachine(m *actuatorv1.Machine) (machine, sdk.Error) {
	p, err := sdk.DecodePlacement[placement](m.GetPlacement(), placementVersion)
	if err != nil {
		return machine{}, err
	}
	// The provider ID decides, but the placement adds the UID that its older form lacks.
	if id := host.ParseProviderID(m.GetProviderId()); m.GetProviderId() != "" && (id.UID != "" || id.Key() != p.Key()) {
		p.Ref = id
	}
	return machine{m, p.Ref}, nil
}

// holds reports whether a host, which may be nil, is this Machine's.
func (m machine) holds(h *metal3v1.BareMetalHost) bool {
	if h == nil {
		return false
	}
	owner, consumer := m.GetOwner(), consumerOf(h)
	if consumer == nil || consumer.Namespace != owner.GetNamespace() || consumer.Name != owner.GetName() {
		return false
	}
	if m.GetProviderId() != "" {
		return m.host.Names(h)
	}
	s := stampOf(h)
	// A Machine that was backed up mid-install returns with a new UID and only the annotation.
	return s == nil || m.stamped(h) || s.Installation == owner.GetInstallation() && m.annotated().Names(h)
}

// stamped reports whether this very Machine claimed a host, and still has it.
func (m machine) stamped(h *metal3v1.BareMetalHost) bool {
	s := stampOf(h)
	return s != nil && s.UID == m.GetOwner().GetUid()
}

func (m machine) annotated() host.Ref { return host.ParseKey(m.GetAnnotations()[hostAnnotation]) }

func (m machine) absent() *actuatorv1.Instance {
	return sdk.Absent(cmp.Or(m.host.Namespace, m.GetOwner().GetNamespace()))
}

func (m machine) instance(h *metal3v1.BareMetalHost) *actuatorv1.Instance {
	in := describe(h)
	// A Node's provider ID cannot change, so the older form stays.
	in.ProviderId = cmp.Or(m.GetProviderId(), in.GetProviderId())
	return in
}
