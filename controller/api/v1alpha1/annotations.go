package v1alpha1

// AnnotationPrefix begins every annotation that Millwright defines.
const AnnotationPrefix = "millwright.dev/"

// Annotations that a person sets on a Machine.
const (
	// AbandonInstanceAnnotation, when "true" or empty, ends a deletion without
	// the actuator. The instance may be left behind.
	AbandonInstanceAnnotation = AnnotationPrefix + "abandon-instance"
	// DrainTimeoutAnnotation is a duration after which a drain is given up.
	DrainTimeoutAnnotation = AnnotationPrefix + "drain-timeout"
)

// PlacementAnnotation is the controller's record of where a Machine's instance is.
const PlacementAnnotation = AnnotationPrefix + "placement"

// Annotations of OpenShift's that its Go module does not define.
const (
	// InstanceStateAnnotation holds the cloud's own state word, on a Machine.
	InstanceStateAnnotation = "machine.openshift.io/instance-state"
	// ExcludeNodeDrainingAnnotation, with any value, skips a Machine's drain.
	ExcludeNodeDrainingAnnotation = "machine.openshift.io/exclude-node-draining"
	// DeleteMachineAnnotation, when not empty, makes a Machine the first to go in a scale-down.
	DeleteMachineAnnotation = "machine.openshift.io/delete-machine"
	// LegacyDeleteMachineAnnotation is the older name of DeleteMachineAnnotation.
	LegacyDeleteMachineAnnotation = "machine.openshift.io/cluster-api-delete-machine"
	// NodeMachineAnnotation holds namespace/name of its Machine, on a Node.
	NodeMachineAnnotation = "machine.openshift.io/machine"
)
