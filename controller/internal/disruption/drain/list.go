package drain

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
)

// An API server that cannot serve a consistent list from its cache loads every pod in
// the cluster for each one. So few lists run at once, and while they are slow the
// drains that wait share a sweep: one list of all pods, read a page at a time.
const (
	maxLists    = 4
	turnTimeout = 2 * time.Second
	slowList    = time.Second
	// verdictLasts is how long one list speaks for how long the next will take.
	verdictLasts = 30 * time.Second
	// gatherTime is how long a drain waits for others to ask, so that one sweep serves them all.
	gatherTime = 200 * time.Millisecond
	// sweepTimeout leaves a pass time to evict.
	sweepTimeout = 12 * time.Second
	// sweepPage weighs our memory against the work of etcd, which counts all the pods that are left for each page.
	sweepPage = 1000
	// sweepPause follows a sweep that failed, as the cluster may be too large for one.
	sweepPause = 5 * time.Minute
)

// AwaitsTurn is the Result of a pass that has only cordoned its Node.
var AwaitsTurn = Result{v1alpha1.ReasonDraining, "waiting for its turn: the API server is slow to list the pods of other Nodes"}

// listQueue holds the drains that wait for their pods.
type listQueue struct {
	mu      sync.Mutex
	waiting []*listRequest
	// running counts the lists of one Node. slow is what the last of them showed, at judgedAt.
	running      int
	slow         bool
	judgedAt     time.Time
	sweeping     bool
	noSweepUntil time.Time
}

type listRequest struct {
	ctx  context.Context
	node string
	// urgent is set if the cloud will not wait for the drain.
	urgent bool
	// answered closes once the fields below are set.
	answered chan struct{}
	pods     []corev1.Pod
	result   Result
}

func (r *listRequest) answer(pods []corev1.Pod, result Result) {
	r.pods, r.result = pods, result
	close(r.answered)
}

// podsOn answers from a consistent list that began after the call. Any other could lack a pod that was bound just before the cordon.
func (d *Drainer) podsOn(ctx context.Context, n *corev1.Node, urgent bool) ([]corev1.Pod, Result) {
	r := &listRequest{ctx: ctx, node: n.Name, urgent: urgent, answered: make(chan struct{})}
	if slow := d.lists.add(r); slow {
		d.clock.Sleep(gatherTime)
	}
	d.dispatch(func(*listQueue) {})
	select {
	case <-r.answered:
	case <-d.clock.After(turnTimeout):
		if d.lists.withdraw(r) {
			return nil, AwaitsTurn
		}
		<-r.answered // Its list has a deadline.
	}
	return r.pods, r.result
}

func (q *listQueue) add(r *listRequest) (slow bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	place := len(q.waiting)
	for r.urgent && place > 0 && !q.waiting[place-1].urgent {
		place--
	}
	q.waiting = slices.Insert(q.waiting, place, r)
	return q.slow
}

// withdraw fails once a list has begun for the request.
func (q *listQueue) withdraw(r *listRequest) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, r)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

// dispatch changes the queue, and begins the lists that may then run.
func (d *Drainer) dispatch(change func(*listQueue)) {
	q := &d.lists
	q.mu.Lock()
	defer q.mu.Unlock()
	change(q)
	share := q.slow && !d.clock.Now().Before(q.noSweepUntil) && (q.sweeping || len(q.waiting) >= maxLists)
	limit := maxLists
	switch {
	case d.clock.Since(q.judgedAt) >= verdictLasts: // That one shows how long they take now.
		limit = 1
	case share && len(q.waiting) > 0 && q.waiting[0].urgent:
		limit = 1
	case share:
		limit = 0
	}
	for ; q.running < limit && len(q.waiting) > 0; q.running++ {
		go d.listOne(q.waiting[0])
		q.waiting = slices.Delete(q.waiting, 0, 1)
	}
	if share && !q.sweeping {
		go d.sweep(q.waiting)
		q.waiting, q.sweeping = nil, true
	}
}

func (d *Drainer) listOne(r *listRequest) {
	began, ended := d.clock.Now(), make(chan struct{})
	go func() {
		select {
		case <-d.clock.After(slowList):
			d.dispatch(func(q *listQueue) { q.slow, q.judgedAt = true, d.clock.Now() })
		case <-ended:
		}
	}()
	pods, err := d.core.Pods("").List(r.ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", r.node).String()})
	close(ended)
	d.dispatch(func(q *listQueue) {
		q.running, q.slow, q.judgedAt = q.running-1, d.clock.Since(began) >= slowList, d.clock.Now()
	})
	if err != nil {
		r.answer(nil, failed("listing the pods of Node %s: %v", r.node, err))
		return
	}
	r.answer(pods.Items, Result{})
}

// sweep keeps only the pods of the Nodes that it is asked about. Its pages are of one revision.
func (d *Drainer) sweep(requests []*listRequest) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(requests[0].ctx), sweepTimeout)
	defer cancel()
	byNode := map[string][]corev1.Pod{}
	for _, r := range requests {
		byNode[r.node] = nil
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return d.core.Pods("").List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = sweepPage, 0
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		pod := obj.(*corev1.Pod)
		if kept, asked := byNode[pod.Spec.NodeName]; asked {
			byNode[pod.Spec.NodeName] = append(kept, *pod)
		}
		return nil
	})
	d.dispatch(func(q *listQueue) {
		if q.sweeping = false; err != nil {
			q.noSweepUntil = d.clock.Now().Add(sweepPause)
		}
	})
	if err != nil {
		slog.InfoContext(ctx, "cannot list all pods at once; each drain lists its own for a while", "error", err)
	}
	for _, r := range requests {
		if err != nil {
			r.answer(nil, AwaitsTurn)
		} else {
			r.answer(byNode[r.node], Result{})
		}
	}
}
