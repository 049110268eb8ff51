package drain

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
)

// podStore is an API server's pods. It runs in a synctest bubble.
type podStore struct {
	*testing.T
	drainer *Drainer

	mu sync.Mutex
	// nodes has the Node of each pod. Pods are only added, so a length is a revision.
	nodes []string
	// nodeTime is how long the list of one Node takes, and pageTime a page of all.
	nodeTime, pageTime time.Duration
	// The counts are of lists begun.
	ofOneNode, ofAllNodes int
}

const storedPods, podsPerNode = 4 * sweepPage, 20

func withPodStore(t *testing.T, nodeTime time.Duration, test func(*podStore)) {
	synctest.Test(t, func(t *testing.T) {
		d, a := newDrainer(t)
		d.clock = clock.RealClock{}
		s := &podStore{T: t, drainer: d, nodeTime: nodeTime, pageTime: 500 * time.Millisecond}
		for i := range storedPods {
			s.nodes = append(s.nodes, fmt.Sprint(i%(storedPods/podsPerNode)))
		}
		a.HandleFunc("GET /api/v1/pods", s.serve)
		test(s)
		<-time.After(time.Minute) // For the lists that nobody waits for.
	})
}

func (s *podStore) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *podStore) serve(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	node, ofOne := strings.CutPrefix(query.Get("fieldSelector"), "spec.nodeName=")
	limit, _ := strconv.Atoi(query.Get("limit"))
	if query.Has("resourceVersion") || !ofOne && (limit == 0 || limit > storedPods/4) {
		s.Errorf("%s may be answered from a cache, or with every pod at once", r.URL)
	}
	var from, revision int
	var nodes []string
	var takes time.Duration
	s.locked(func() {
		nodes, takes = s.nodes, s.pageTime
		if _, err := fmt.Sscan(query.Get("continue"), &from, &revision); err == nil {
			nodes = nodes[:revision]
		} else if ofOne {
			s.ofOneNode, takes = s.ofOneNode+1, s.nodeTime
		} else {
			s.ofAllNodes++
		}
	})
	select {
	case <-time.After(takes):
	case <-r.Context().Done():
		w.WriteHeader(http.StatusGatewayTimeout)
		return
	}
	var page corev1.PodList
	for i := from; i < len(nodes) && page.Continue == ""; i++ {
		if !ofOne || nodes[i] == node {
			page.Items = append(page.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Spec: corev1.PodSpec{NodeName: nodes[i]}})
		}
		if limit > 0 && len(page.Items) == limit {
			page.Continue = fmt.Sprint(i+1, len(nodes))
		}
	}
	_ = json.NewEncoder(w).Encode(page) // The client would object.
}

// drain binds one more pod to each of n Nodes, just before that Node's drain asks, and expects it in the answer.
// It returns how many lists that took.
func (s *podStore) drain(n int, apart time.Duration) (ofOneNode, ofAllNodes int) {
	s.locked(func() { s.ofOneNode, s.ofAllNodes = 0, 0 })
	var drains sync.WaitGroup
	for i := range n {
		<-time.After(apart)
		drains.Go(func() {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}
			for {
				var want, got []string
				s.locked(func() {
					s.nodes = append(s.nodes, node.Name)
					for pod, on := range s.nodes {
						if on == node.Name {
							want = append(want, fmt.Sprint(pod))
						}
					}
				})
				pods, result := s.drainer.podsOn(s.Context(), node, false)
				for _, pod := range pods {
					got = append(got, pod.Name)
				}
				if !result.InProgress() {
					if !result.Done() || !slices.Equal(got, want) {
						s.Errorf("Node %s has pods %v, not %v: %+v", node.Name, got, want, result)
					}
					return
				}
				<-time.After(result.RetryAfter())
			}
		})
	}
	drains.Wait()
	s.locked(func() { ofOneNode, ofAllNodes = s.ofOneNode, s.ofAllNodes })
	return ofOneNode, ofAllNodes
}

func TestListsThatDrainsTake(t *testing.T) {
	for name, c := range map[string]struct {
		drains               int
		apart, nodeTime      time.Duration
		mostOfOne, mostOfAll int
	}{
		"many, where a list is quick":   {100, 0, 50 * time.Millisecond, 100, 0},
		"a few, where it is slow":       {maxLists, 0, 3 * time.Second, maxLists, 0},
		"many at once":                  {100, 0, 3 * time.Second, 1, 1},
		"many that come during a sweep": {100, 47 * time.Millisecond, 3 * time.Second, maxLists, 4},
	} {
		t.Run(name, func(t *testing.T) {
			withPodStore(t, c.nodeTime, func(s *podStore) {
				if ofOne, ofAll := s.drain(c.drains, c.apart); ofOne > c.mostOfOne || ofAll > c.mostOfAll {
					t.Errorf("there were %d lists of one Node, and %d of all", ofOne, ofAll)
				}
			})
		})
	}
}

func TestSweepsEndOnceListsAreQuickAgain(t *testing.T) {
	withPodStore(t, 3*time.Second, func(s *podStore) {
		s.drain(20, 0)
		s.locked(func() { s.nodeTime = 10 * time.Millisecond })
		<-time.After(verdictLasts)
		if _, ofAll := s.drain(100, 47*time.Millisecond); ofAll > 1 {
			t.Errorf("there were %d lists of all Nodes", ofAll)
		}
	})
}

func TestAnUrgentDrainDoesNotWaitForASweep(t *testing.T) {
	withPodStore(t, 1500*time.Millisecond, func(s *podStore) {
		s.locked(func() { s.pageTime = 2 * time.Second })
		go s.drain(100, 47*time.Millisecond)
		<-time.After(3 * time.Second)
		began := time.Now()
		pods, result := s.drainer.podsOn(s.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "150"}}, true)
		if took := time.Since(began); len(pods) != podsPerNode || took > 2*time.Second {
			t.Errorf("after %s it has %d pods: %+v", took, len(pods), result)
		}
	})
}

func TestDrainsGoOnAloneWhereASweepCannotEnd(t *testing.T) {
	withPodStore(t, 3*time.Second, func(s *podStore) {
		s.locked(func() { s.pageTime = sweepTimeout / 2 })
		if ofOne, ofAll := s.drain(20, 0); ofOne != 20 || ofAll != 1 {
			t.Errorf("there were %d lists of one Node, and %d of all", ofOne, ofAll)
		}
	})
}
