package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	metal3v1 "github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/metal3"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
	"github.com/millwright-dev/millwright/e2e/internal/scripted"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func (w *world) rack(host metal3.Host) {
	w.Helper()
	_, err := w.AddHost(w.Context(), w.ns, host)
	w.must(err)
}

func (w *world) limitProvisioning(actuator string, limit time.Duration) {
	w.Helper()
	a := &v1alpha1.Actuator{ObjectMeta: metav1.ObjectMeta{Name: actuator}}
	change(w, a, func() { a.Spec.ProvisioningTimeout = &metav1.Duration{Duration: limit} })
	await(w, a, func(a *v1alpha1.Actuator) error {
		return expect(a.Status.ProvisioningTimeout != nil && a.Status.ProvisioningTimeout.Duration == limit, "the limit is not in force")
	})
}

// since is when a condition last changed.
func since(m *machinev1.Machine, t machinev1.ConditionType) time.Time {
	return m.Status.Conditions[slices.IndexFunc(m.Status.Conditions, func(c machinev1.Condition) bool { return c.Type == t })].LastTransitionTime.Time
}

// deletedAt waits for a Machine's deletion to begin, and returns when it did.
func (w *world) deletedAt(m *machinev1.Machine) (at time.Time) {
	w.Helper()
	w.eventually(func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, v := range w.seen {
			if v.UID == m.UID && v.DeletionTimestamp != nil {
				at = v.DeletionTimestamp.Time
			}
		}
		return expect(!at.IsZero(), "%s has not been deleted", m.Name)
	})
	return at
}

func TestSlowHostIsLeftToFinish(t *testing.T) {
	w := shared(t)
	const timeout = 4 * time.Second
	host := metal3.Host{Name: w.name("host"), InstallTime: 5 * timeout}
	w.rack(host)
	check := w.check("impatient", startupTimeout(timeout))
	create(w, sandbox.MachineSet(w.ns, "set", 1, metal3.ProviderSpec()))

	first := w.all(1, inPhase(provisioning), showing(host.Name), isFalse(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonInProgress, host.Name))[0]
	out, err := w.kubectl("", "get", "machines")
	w.must(errors.Join(err, contains(out, host.Name)))
	await(w, check, sees(1, 1))
	w.must(errors.Join(equal("the Machine", w.all(1, inPhase(running))[0].UID, first.UID), equal("deletions", w.deletions(), 0)))
}

func TestOnlyWorkUnderWayRunsOutOfTime(t *testing.T) {
	w := private(t)
	const limit = 3 * time.Second
	w.limitProvisioning("baremetal", limit)
	w.rack(metal3.Host{Name: w.name("host"), FailInstall: true})
	stuck := w.machine("stuck", metal3.ProviderSpec(), owned)
	await(w, stuck, showing("disk not found"))

	// With nodeStartupTimeout 0, neither clock runs.
	check := w.check("check", startupTimeout(0))
	w.outlast(check, limit+time.Second, 1, 0)
	w.must(equal("deletions", w.deletions(), 0))

	// Nor do they for a stopped actuator, or for a Machine with no host.
	hostless := w.machine("hostless", map[string]any{
		"customDeploy": map[string]string{"method": "m"}, "hostSelector": metav1.LabelSelector{MatchLabels: map[string]string{"rack": "none"}},
	}, owned)
	await(w, hostless, blockedBy(v1alpha1.ReasonInsufficientCapacity, ""))
	w.must(w.BareMetal.Stop())
	await(w, stuck, blockedBy(v1alpha1.ReasonActuatorUnavailable, ""))
	change(w, check, func() { startupTimeout(time.Second)(check) })
	w.outlast(check, time.Second, 2, 0)
	w.must(equal("deletions", w.deletions(), 0))

	w.must(w.BareMetal.Start())
	w.event(stuck, "MachineDeleted", "and the limit is 3s")
	w.gone(stuck)

	next := w.machine("next", metal3.ProviderSpec(), owned)
	await(w, next, isTrue(machinev1.InstanceExistsCondition))
	w.must(expect(w.deletedAt(next).Sub(since(next, machinev1.InstanceExistsCondition)) >= limit, "it was remediated early"))
	w.gone(next)
	w.outlast(check, limit+time.Second, 1, 0)
	w.must(expect(w.exists(hostless), "a Machine that waits for a host was remediated"))
}

func TestStartupTimeoutCountsFromProvisionedAcrossARestart(t *testing.T) {
	w := private(t)
	const timeout = 10 * time.Second
	w.rack(metal3.Host{Name: w.name("host"), InstallTime: 3 * time.Second, NeverJoins: true})
	check := w.check("check", startupTimeout(timeout))
	m := w.machine("a", metal3.ProviderSpec(), owned)
	await(w, m, inPhase(provisioned))
	began := since(m, v1alpha1.ConditionInstanceProvisioned)

	w.outlast(check, timeout/2, 1, 0)
	w.Controller.Kill()
	restarted := time.Now()
	w.must(w.Controller.Start())
	deleted := w.deletedAt(m)
	w.must(errors.Join(
		expect(deleted.Sub(began) >= timeout, "it was remediated %s after it was provisioned", deleted.Sub(began)),
		expect(deleted.Sub(restarted) < timeout, "the restart set the clock back"),
	))
	w.event(m, "MachineDeleted", "Provisioned with no Node for ")
}

func TestNodeThatJoinedWhileTheControllerWasDownCounts(t *testing.T) {
	w := private(t)
	c := w.cloud()
	m := w.machine("a", c.spec, owned)
	await(w, m, inPhase(provisioned))
	w.Controller.Kill()
	create(w, sandbox.Host{Name: m.Name, ProviderID: *m.Spec.ProviderID}.Node(corev1.ConditionTrue))
	check := w.check("check", startupTimeout(time.Nanosecond))
	w.outlive(check)

	// The Machine's first pass is held up until the check has made its own.
	release := make(chan struct{})
	c.Play(func(context.Context, scripted.Call) (*actuatorv1.Instance, error) {
		<-release
		return nil, nil
	})
	w.Tap.Refuse(func(write sandbox.Write) bool {
		return strings.Contains(write.Path, "/nodes/") || strings.HasSuffix(write.Path, m.Name+"/status")
	})
	w.must(w.Controller.Start())
	await(w, check, sees(1, 0))
	w.outlast(check, 0, 1, 0)
	w.Tap.Refuse(nil)
	close(release)
	await(w, check, sees(1, 1))
	w.must(equal("deletions", w.deletions(), 0))
}

func TestHostInTheOperatorsQueueIsQueued(t *testing.T) {
	w := metalWorld{shared(t)}
	h := w.host("h", metal3.Host{InstallTime: time.Hour})
	m := w.machine("m", metal3.ProviderSpec())
	await(w.world, m, showing("is provisioning"))
	w.mark(h, metal3v1.PausedAnnotation)
	w.report(h, func(s *metal3v1.BareMetalHostStatus) {
		s.Provisioning.State, s.OperationalStatus = metal3v1.StateAvailable, metal3v1.OperationalStatusDelayed
	})
	await(w.world, m, isFalse(v1alpha1.ConditionInstanceProvisioned, v1alpha1.ReasonQueued, h.Name),
		isFalse(machinev1.InstanceExistsCondition, machinev1.InstanceNotCreatedReason, ""))
}
