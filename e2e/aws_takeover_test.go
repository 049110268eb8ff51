package e2e

import (
	"errors"
	"fmt"
	"path"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

func TestAWSAdoptsTheLaunchThatOpenShiftRecorded(t *testing.T) {
	w := shared(t)
	account := w.aws()
	launched := account.AddOpenShiftInstance(w.name("renamed"), "sandbox")
	spec := account.ProviderSpec()
	spec.CredentialsSecret = &corev1.LocalObjectReference{Name: "later"} // It holds the Machine until the status is in place.
	m := w.machine("a", spec)
	status := fmt.Appendf(nil, `{"status":{"providerStatus":{"instanceId":%q}}}`, path.Base(launched.ProviderID))
	w.must(w.Client.Status().Patch(w.Context(), m, client.RawPatch(types.MergePatchType, status)))
	change(w, m, func() { m.Spec.LifecycleHooks.PreDrain = []machinev1.LifecycleHook{{Name: "Seen", Owner: "test"}} })
	await(w, m, isFalse(machinev1.MachineDrainable, machinev1.MachineHookPresent, ""))

	create(w, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: "later"}, Data: account.Credentials()})
	await(w, m, isTrue(v1alpha1.ConditionInstanceProvisioned))
	w.must(errors.Join(equal("the provider ID", *m.Spec.ProviderID, launched.ProviderID), equal("launches", account.Stats().Created, 0)))
}
