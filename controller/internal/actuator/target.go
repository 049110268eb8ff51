package actuator

import (
	"cmp"
	"context"
	"maps"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/jointoken"
	"github.com/millwright-dev/millwright/controller/internal/secret"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// Resolver gathers what a call about a Machine needs.
type Resolver struct {
	Cache        client.Reader
	Pool         *Pool
	Secrets      *secret.Reader
	Installation string
	// Tokens may be nil. Writer stores the user data that holds one, where an actuator needs that.
	Tokens *jointoken.Issuer
	Writer client.Writer
}

// Target is a Machine, ready to be sent to its actuator.
type Target struct {
	Client

	Machine *actuatorv1.Machine
	// UserData is empty unless the instance is still to be created.
	UserData UserData
	// Placement is nil until the Machine has been placed.
	Placement *Placement
	// SpecFailure is why the providerSpec was left out. A placed instance is still
	// watched and deleted without one.
	SpecFailure *Failure

	conn *connection
	// inputs lacks what can change during a pass; see Inputs.
	inputs Inputs
}

// Inputs is comparable. While it stays the same, so should the actuator's answer.
type Inputs struct {
	health                      *health
	spec, placement, providerID string
	credentials, userData       string
}

// Resolve finds a Machine's actuator and reads its Secrets. Both results are nil
// while the first connection to the actuator is still being made.
func (r *Resolver) Resolve(ctx context.Context, m *machinev1.Machine, creating bool) (*Target, *Failure) {
	placement, failure := PlacementOf(m)
	if failure != nil {
		return nil, failure
	}
	s, specFailure := readSpec(m)
	if specFailure != nil && placement == nil {
		return nil, specFailure
	}
	a, failure := route(ctx, r.Cache, s.Kind, placement)
	if failure != nil {
		return nil, failure
	}
	if specFailure == nil && placement != nil && placement.Spec != s.digest() && !serves(a, s.Kind) {
		// The new providerSpec's Secrets are not meant for this actuator.
		specFailure = Blocker(v1alpha1.ReasonInvalidProviderSpec,
			"spec.providerSpec.value.kind is now %.80q, but the Machine belongs to Actuator %s", s.Kind, a.Name)
	}
	if specFailure != nil {
		if creating {
			return nil, specFailure
		}
		s = spec{CredentialsSecret: corev1.SecretReference{Name: placement.CredentialsSecret}}
	}
	conn := r.Pool.lookup(a)
	if conn == nil || conn.health.Load() == nil {
		return nil, nil
	}
	h := conn.health.Load()
	if h.failure != nil {
		// Whatever code GetInfo failed with, it says nothing about this Machine.
		return nil, Blocker(v1alpha1.ReasonActuatorUnavailable, "%s", h.failure.Message)
	}

	t := &Target{
		Client: conn.client(h.info), Machine: r.request(m, s, placement), Placement: placement, SpecFailure: specFailure,
		conn: conn, inputs: Inputs{health: h, spec: s.digest()},
	}
	if name := cmp.Or(s.CredentialsSecret.Name, h.info.GetDefaultCredentialsSecret()); name != "" {
		found, failure := r.secret(ctx, m.Namespace, "credentials", name)
		if failure != nil {
			return nil, failure
		}
		t.Machine.Credentials = &actuatorv1.Credentials{SecretName: name, Data: found.Data}
		t.inputs.credentials = found.ResourceVersion
	}
	if name := s.userDataSecret(h.info); name != "" && creating {
		if failure := r.addUserData(ctx, t, m, name); failure != nil {
			return nil, failure
		}
	}
	return t, nil
}

// ResolveTemplate is Resolve for the next Machine of a set, which has no name or UID.
func (r *Resolver) ResolveTemplate(ctx context.Context, set *machinev1.MachineSet) (*Target, *Failure) {
	m := &machinev1.Machine{Spec: set.Spec.Template.Spec}
	m.Namespace, m.Labels, m.Annotations = set.Namespace, set.Spec.Template.Labels, set.Spec.Template.Annotations
	return r.Resolve(ctx, m, true)
}

func (r *Resolver) secret(ctx context.Context, namespace, role, name string) (*corev1.Secret, *Failure) {
	found, err := r.Secrets.Get(ctx, types.NamespacedName{Namespace: namespace, Name: name})
	switch {
	case apierrors.IsNotFound(err):
		return nil, Blocker(v1alpha1.ReasonSecretUnavailable, "%s Secret %q does not exist in namespace %s", role, name, namespace)
	case err != nil:
		return nil, Blocker(v1alpha1.ReasonSecretUnavailable, "reading %s Secret %q: %v", role, name, err)
	case found.Type == corev1.SecretTypeTLS || found.Type == corev1.SecretTypeServiceAccountToken || found.Type == "helm.sh/release.v1":
		// Our own keys live in these. A Machine's author could read them off the instance.
		return nil, Blocker(v1alpha1.ReasonSecretUnavailable, "%s Secret %q has type %s, which a Machine may not use", role, name, found.Type)
	}
	return found, nil
}

func (r *Resolver) request(m *machinev1.Machine, s spec, placement *Placement) *actuatorv1.Machine {
	annotations := maps.Clone(m.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, v1alpha1.AnnotationPrefix)
	})
	req := &actuatorv1.Machine{
		Owner:        &actuatorv1.Owner{Installation: r.Installation, Namespace: m.Namespace, Name: m.Name, Uid: string(m.UID)},
		Labels:       maps.Clone(m.Labels),
		Annotations:  annotations,
		ProviderSpec: s.raw,
		ProviderId:   ProviderID(m),
	}
	if m.Status.ProviderStatus != nil {
		req.ProviderStatus = m.Status.ProviderStatus.Raw
	}
	if placement != nil {
		req.Placement = placement.Value
	}
	return req
}

// Inputs returns what the next call would be made from.
func (t *Target) Inputs() Inputs {
	in := t.inputs
	in.placement, in.providerID = t.Machine.GetPlacement(), t.Machine.GetProviderId()
	return in
}

// Enter takes one of the actuator's MaxCalls places, and returns the function
// that frees it. If none is free it returns nil, and calls wake when one is, or
// when none has been for so long that the line counts as stalled.
func (t *Target) Enter(wake func()) (leave func(), stalled bool) {
	return t.conn.gate.enter(t.key(), wake)
}

func (t *Target) key() types.NamespacedName {
	return types.NamespacedName{Namespace: t.Machine.GetOwner().GetNamespace(), Name: t.Machine.GetOwner().GetName()}
}

// PlaceAt records a new answer of Place, for the caller to store.
func (t *Target) PlaceAt(value string) {
	t.Machine.Placement = value
	t.Placement = &Placement{Version: placementVersion, UID: types.UID(t.Machine.GetOwner().GetUid()), Actuator: t.name, Value: value}
	t.FollowSpec()
}

// SpecChanged reports whether the providerSpec is another than the one that the
// placed instance last followed.
func (t *Target) SpecChanged() bool {
	return t.SpecFailure == nil && t.Placement.Spec != t.inputs.spec
}

// FollowSpec records that the instance follows the current providerSpec, for the caller to store.
func (t *Target) FollowSpec() {
	t.Placement.Spec, t.Placement.CredentialsSecret = t.inputs.spec, t.Machine.GetCredentials().GetSecretName()
}
