package instance

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/actuator"
	"github.com/millwright-dev/millwright/controller/internal/machineapi/model"
)

// andHung has one more Actuator, named "hung".
type andHung struct{ client.Reader }

func (a andHung) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	err := a.Reader.List(ctx, list, opts...)
	all := list.(*v1alpha1.ActuatorList)
	all.Items = append(all.Items, v1alpha1.Actuator{})
	all.Items[len(all.Items)-1].Name = "hung"
	return err
}

func (a andHung) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := a.Reader.Get(ctx, key, obj, opts...)
	obj.SetName(key.Name)
	return err
}

func TestHungActuatorTakesNothingFromAnother(t *testing.T) {
	const machines = 300
	inRig(t, func(r *rig) {
		var passes atomic.Int32
		q, hung := r.tracker.queues, &actuator.Client{Name: "hung", Conn: r, Info: r.client.Info}
		q.Cache, q.Connect = andHung{q.Cache}, func(a *v1alpha1.Actuator) (*actuator.Client, *model.Failure) {
			if a.Name == hung.Name {
				passes.Add(1)
				return hung, nil
			}
			return r.client, nil
		}
		release := r.hold(func(call sent) bool { return strings.HasPrefix(call.machine.GetOwner().GetName(), "hung") }, errLost)
		defer release()
		for i := range machines {
			m := provisioned(fmt.Sprint("hung", i), fmt.Sprint(i%maxCalls))
			placement, _ := model.PlacementOf(m)
			moved := *placement
			moved.Actuator = hung.Name
			moved.Store(m)
			r.want(Want{Machine: m, Goal: Observed})
		}
		n := len(r.take())
		r.expect(n == maxCalls, "the hung actuator has %d calls under way", n)
		<-time.After(time.Minute)
		r.expect(passes.Load() <= 8*machines, "%d Machines that wait took %d passes in a minute", machines, passes.Load())

		// No time passes here, and the account is one of those that hang.
		for i := range 100 {
			r.expect(r.want(Want{Machine: provisioned(fmt.Sprint("well", i), "0"), Goal: Observed}).Is(Provisioned), "Machine %d waits", i)
		}
	})
}
