package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

const (
	// UserDataSecret holds UserData.
	UserDataSecret = "worker-user-data"
	// UserData is an Ignition config.
	UserData = `{"ignition":{"version":"3.2.0"},"passwd":{"users":[{"name":"core","passwordHash":"sandbox-only"}]}}`
	// SetLabel names a Machine's set.
	SetLabel = "machine.openshift.io/cluster-api-machineset"
)

// Register makes an Actuator object, and waits until it is Ready.
func (s *Sandbox) Register(ctx context.Context, name string, spec v1alpha1.ActuatorSpec) error {
	a := &v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	if err := s.Client.Create(ctx, a); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return Until(ctx, func() error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(a), a); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(a.Status.Conditions, v1alpha1.ConditionReady) {
			return fmt.Errorf("actuator %s is not Ready: %+v", name, a.Status.Conditions)
		}
		return nil
	})
}

// ProviderSpec wraps anything that encodes as a JSON object.
func ProviderSpec(value any) machinev1.ProviderSpec {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return machinev1.ProviderSpec{Value: &runtime.RawExtension{Raw: raw}}
}

// Machine returns a Machine that is yet to be created.
func Machine(namespace, name string, providerSpec any) *machinev1.Machine {
	return &machinev1.Machine{
		TypeMeta:   metav1.TypeMeta{APIVersion: machinev1.GroupVersion.String(), Kind: "Machine"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{machinev1.MachineClusterIDLabel: "sandbox"}},
		Spec:       machinev1.MachineSpec{ProviderSpec: ProviderSpec(providerSpec)},
	}
}

// MachineSet returns a MachineSet that is yet to be created.
func MachineSet(namespace, name string, replicas int32, providerSpec any) *machinev1.MachineSet {
	template := Machine(namespace, name, providerSpec)
	template.Labels[SetLabel] = name
	return &machinev1.MachineSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: machinev1.GroupVersion.String(), Kind: "MachineSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: machinev1.MachineSetSpec{
			Replicas: &replicas,
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{SetLabel: name}},
			Template: machinev1.MachineTemplateSpec{ObjectMeta: machinev1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
		},
	}
}

// Scale goes through the scale subresource, as kubectl and the autoscaler do.
func (s *Sandbox) Scale(ctx context.Context, set *machinev1.MachineSet, replicas int) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	return s.Client.SubResource("scale").Patch(ctx, set, patch, client.WithSubResourceBody(&autoscalingv1.Scale{}))
}
