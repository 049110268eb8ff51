package v1alpha1

// Conditions that Millwright adds to OpenShift's.
const (
	// ConditionReady, on an Actuator, is true while it answers.
	ConditionReady = "Ready"
	// ConditionInstanceReconciled, on a Machine, is true when the last attempt to
	// work on its instance succeeded. Otherwise its reason is a blocker.
	ConditionInstanceReconciled = "InstanceReconciled"
	// ConditionInstanceProvisioned, on a Machine, shows progress or a blocker until
	// it turns true. Its transition time is when the Machine became Provisioned.
	ConditionInstanceProvisioned = "InstanceProvisioned"
	// ConditionNodeLinked, on a provisioned Machine, is true while it has its Node.
	ConditionNodeLinked = "NodeLinked"
	// ConditionInstanceDeleted, on a Machine, shows progress or a blocker once its
	// deletion has reached the instance.
	ConditionInstanceDeleted = "InstanceDeleted"
	// ConditionReconciled, on a MachineSet, is false while it cannot scale.
	ConditionReconciled = "Reconciled"
	// ConditionReplacingFreely, on a MachineSet, is false while its brake is on. Its
	// reason is then ReasonInvalidConfiguration or ReasonNeverRan.
	ConditionReplacingFreely = "ReplacingFreely"
	// ConditionTemplateValid, on a MachineSet, is what the cloud says of its template.
	// When false, its reason is a blocker; when unknown, the cloud could not be asked.
	// When true, its reason is ReasonValid or ReasonValidWithWarnings.
	ConditionTemplateValid = "TemplateValid"
	// ConditionUpToDate, on a rolling MachineSet, is false while it has old Machines.
	// Its reason is then ReasonInProgress, ReasonRollStalled, ReasonOldMachinesKept or ReasonInvalidAnnotation.
	ConditionUpToDate = "UpToDate"
	// ConditionPowerCycled is on a Machine, and false, for as long as a power cycle lasts.
	ConditionPowerCycled = "PowerCycled"
)

// Blockers that an actuator reports: one for each error code.
const (
	ReasonInvalidConfiguration = "InvalidConfiguration"
	ReasonTransientError       = "TransientError"
	ReasonInsufficientCapacity = "InsufficientCapacity"
	ReasonUnauthorized         = "Unauthorized"
)

// Blockers that the controller finds for itself. None fails a Machine.
const (
	ReasonNoActuator           = "NoActuator"
	ReasonAmbiguousActuator    = "AmbiguousActuator"
	ReasonActuatorUnavailable  = "ActuatorUnavailable"
	ReasonInvalidReply         = "InvalidReply"
	ReasonInvalidProviderSpec  = "InvalidProviderSpec"
	ReasonInvalidAnnotation    = "InvalidAnnotation"
	ReasonSecretUnavailable    = "SecretUnavailable"
	ReasonJoinTokenUnavailable = "JoinTokenUnavailable"
	ReasonDuplicateProviderID  = "DuplicateProviderID"
	ReasonWriteRefused         = "WriteRefused"
)

// Reasons of InstanceProvisioned and InstanceDeleted that are no blocker.
const (
	// ReasonQueued means that work on the instance has not begun.
	ReasonQueued = "Queued"
	// ReasonInProgress means that work on the instance is under way.
	ReasonInProgress = "InProgress"
	// ReasonSettling means that a Create with an unknown outcome may yet bear fruit.
	ReasonSettling = "Settling"
)

// ReasonInstanceMissing is the errorReason of a Machine whose instance vanished.
const ReasonInstanceMissing = "InstanceMissing"

// Reasons of NodeLinked.
const (
	ReasonWaitingForNode   = "WaitingForNode"
	ReasonAmbiguousNode    = "AmbiguousNode"
	ReasonNodeGone         = "NodeGone"
	ReasonNodeUpdateFailed = "NodeUpdateFailed"
)

// Reasons of OpenShift's Drained condition, beside its own DrainError.
const (
	// ReasonDraining means that pods are leaving, and nothing is in their way.
	ReasonDraining = "Draining"
	// ReasonEvictionRefused means that a disruption budget keeps a pod in place.
	ReasonEvictionRefused = "EvictionRefused"
	// ReasonWaitingForControlPlane means that another control-plane Node is cordoned.
	ReasonWaitingForControlPlane = "WaitingForControlPlane"
	// ReasonDrainSkipped means that there was no Node, or the Machine opted out.
	ReasonDrainSkipped = "DrainSkipped"
	// ReasonDrainTimedOut means that the drain was given up; see DrainTimeoutAnnotation.
	ReasonDrainTimedOut = "DrainTimedOut"
)

// Reasons of a MachineSet's Reconciled condition.
const (
	ReasonInvalidSpec   = "InvalidSpec"
	ReasonScalingFailed = "ScalingFailed"
)

// Reasons of TemplateValid, beside the blockers and ReasonUnsupported.
const (
	ReasonValid             = "Valid"
	ReasonValidWithWarnings = "ValidWithWarnings"
)

// ReasonRollStalled means that a new Machine has failed or is blocked, so the old ones stay.
const ReasonRollStalled = "RollStalled"

// ReasonOldMachinesKept means that no roll is under way, but that some Machines differ from the template.
const ReasonOldMachinesKept = "OldMachinesKept"

// ReasonNeverRan means that a member was remediated before it had a Node.
const ReasonNeverRan = "NeverRan"

// ReasonAnotherCheckOverLimit is a reason of a health check's RemediationAllowed,
// beside OpenShift's TooManyUnhealthy and ReasonInvalidSpec.
const ReasonAnotherCheckOverLimit = "AnotherCheckOverLimit"

// Reasons of PowerCycled, beside ReasonWaitingForNode and the blockers.
const (
	ReasonPoweringOff        = "PoweringOff"
	ReasonPoweringOn         = "PoweringOn"
	ReasonUnsupported        = "Unsupported"
	ReasonPowerCycleTimedOut = "PowerCycleTimedOut"
)
