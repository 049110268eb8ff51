package vim

import (
	"testing"

	"github.com/vmware/govmomi/vim25/types"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func failed(fault types.BaseMethodFault) types.TaskInfo {
	return types.TaskInfo{State: types.TaskInfoStateError, Error: &types.LocalizedMethodFault{Fault: fault}}
}

func TestOutcome(t *testing.T) {
	const ok, transient = actuatorv1.ErrorCode_ERROR_CODE_UNSPECIFIED, actuatorv1.ErrorCode_ERROR_CODE_TRANSIENT
	alreadyOn := failed(&types.InvalidPowerState{ExistingState: types.VirtualMachinePowerStatePoweredOn})
	wrapped := new(types.SystemError)
	wrapped.FaultCause = &types.LocalizedMethodFault{Fault: new(types.NoDiskSpace)}
	for name, c := range map[string]struct {
		kind Kind
		info types.TaskInfo
		want actuatorv1.ErrorCode
	}{
		"already in the wanted state":        {PowerOn, alreadyOn, ok},
		"in another state":                   {Destroy, alreadyOn, transient},
		"aged out":                           {Clone, types.TaskInfo{}, ok},
		"only recommended":                   {PowerOn, types.TaskInfo{Result: types.ClusterPowerOnVmResult{}}, transient},
		"a lapsed login is no lack of right": {Clone, failed(new(types.NotAuthenticated)), transient},
		"the cause decides":                  {Clone, failed(wrapped), actuatorv1.ErrorCode_ERROR_CODE_INSUFFICIENT_CAPACITY},
		"a fault of an unknown type":         {Clone, failed(nil), transient},
	} {
		got := ok
		if _, err := outcome(c.kind, c.info); err != nil {
			got = Classify(err).Code()
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
