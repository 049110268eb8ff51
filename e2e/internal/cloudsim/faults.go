package cloudsim

import "sync"

// Fault is a way for a cloud to go wrong.
type Fault string

// The faults that Account.SetFault takes, each answered with the cloud's own code, status and words.
const (
	None Fault = ""
	// Throttled, ServerError and ExpiredCredentials answer every call.
	Throttled          Fault = "throttled"
	ServerError        Fault = "5xx"
	ExpiredCredentials Fault = "expired credentials"
	// OverQuota and NoCapacity keep instances from being made.
	OverQuota  Fault = "quota"
	NoCapacity Fault = "no capacity"
)

// The faults that have switches of their own.
const (
	LostReply     Fault = "lost reply"
	StaleRead     Fault = "stale read"
	SlowCreate    Fault = "slow create"
	FailedCreate  Fault = "failed create"
	FailedPowerOn Fault = "failed power-on"
)

// Tally tells a fault that took effect from one that was merely switched on.
type Tally struct{ met sync.Map }

// Note records that a fault has changed the course of a request.
func (t *Tally) Note(f Fault) { t.met.Store(f, true) }

// Met reports whether a fault has ever been noted.
func (t *Tally) Met(f Fault) bool {
	_, met := t.met.Load(f)
	return met
}
