package v1alpha1_test

import (
	"testing"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/kube/golden"
)

// The status is the only record of the scopes in which leaks are looked for.
func TestReleasedActuatorIsReadAndWrittenWhole(t *testing.T) {
	golden.Equal(t, "actuator.json", golden.Read[v1alpha1.Actuator](t, "actuator.json"))
}

func TestRecordsKeepTheirReleasedNames(t *testing.T) {
	golden.Equal(t, "annotations.json", []string{
		v1alpha1.PlacementAnnotation, v1alpha1.TemplateAnnotation, v1alpha1.RemediatedByAnnotation, v1alpha1.BrakeAnnotation,
		v1alpha1.RevisionAnnotation, v1alpha1.FromTemplateAnnotation, v1alpha1.CapacityAnnotation, v1alpha1.InstanceStateAnnotation,
		v1alpha1.NodeMachineAnnotation, v1alpha1.ExternalRemediationAnnotation, v1alpha1.PoweredOffAnnotation,
		v1alpha1.RestartsAnnotation, v1alpha1.CordonedForUpdateAnnotation, v1alpha1.DrainProgressAnnotation,
		v1alpha1.DesiredConfigAnnotation, v1alpha1.CurrentConfigAnnotation, v1alpha1.ConfigStateAnnotation, v1alpha1.ConfigReasonAnnotation,
		v1alpha1.PostConfigActionAnnotation, v1alpha1.DesiredDrainAnnotation, v1alpha1.LastAppliedDrainAnnotation,
		v1alpha1.FirstConfigAnnotation, v1alpha1.PoolLabelsAppliedAnnotation,
	})
}
