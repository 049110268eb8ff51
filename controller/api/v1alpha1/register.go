// Package v1alpha1 holds the Actuator kind, and the annotations, conditions and
// reasons that Millwright uses on OpenShift's kinds.
//
// +kubebuilder:object:generate=true
// +groupName=millwright.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "millwright.dev", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Actuator{}, &ActuatorList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
