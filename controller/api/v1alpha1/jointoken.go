package v1alpha1

const (
	// JoinTokenPlaceholder stands for a Machine's own bootstrap token, in its user
	// data or in a MachineConfig's files, units and drop-ins.
	JoinTokenPlaceholder = "${MILLWRIGHT_JOIN_TOKEN}"
	// JoinTokenPattern is the form of any bootstrap token, as an unanchored regular expression.
	JoinTokenPattern = `[a-z0-9]{6}\.[a-z0-9]{16}`
	// JoinTokenGroupPrefix and a Machine's UID make a group that only that Machine's token is in.
	JoinTokenGroupPrefix = "system:bootstrappers:millwright:machine:"
)
