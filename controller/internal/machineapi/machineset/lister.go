package machineset

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// listTimeout is the API server's own default.
const listTimeout = time.Minute

// lister lists the metadata of Machines from the API server. Whatever its selector, such a list goes through
// every Machine of the namespace, so a namespace has one at a time, and all who wait meanwhile share the next.
type lister struct {
	live client.Reader

	mu sync.Mutex
	// newest is each namespace's last list, until that has ended.
	newest map[string]*sharedList
}

type sharedList struct {
	selectors []labels.Selector
	begun     bool

	// items and err are set once done is closed.
	done  chan struct{}
	items []metav1.PartialObjectMetadata
	err   error
}

func newLister(live client.Reader) *lister {
	return &lister{live: live, newest: map[string]*sharedList{}}
}

// list answers from a list that began after the call, so it misses no earlier write. What it returns is only to be read.
func (l *lister) list(ctx context.Context, namespace string, selector labels.Selector) (matched []*metav1.ObjectMeta, _ error) {
	shared := l.join(ctx, namespace, selector)
	select {
	case <-shared.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for i := range shared.items {
		if m := &shared.items[i].ObjectMeta; selector.Matches(labels.Set(m.Labels)) {
			matched = append(matched, m)
		}
	}
	return matched, shared.err
}

func (l *lister) join(ctx context.Context, namespace string, selector labels.Selector) *sharedList {
	l.mu.Lock()
	defer l.mu.Unlock()
	shared := l.newest[namespace]
	if before := shared; before == nil || before.begun {
		shared = &sharedList{done: make(chan struct{})}
		l.newest[namespace] = shared
		go l.run(context.WithoutCancel(ctx), namespace, shared, before) // It serves others too.
	}
	shared.selectors = append(shared.selectors, selector)
	return shared
}

func (l *lister) run(ctx context.Context, namespace string, shared, before *sharedList) {
	defer close(shared.done)
	if before != nil {
		<-before.done
	}
	l.mu.Lock()
	shared.begun = true
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(machineKind)
	if shared.err = l.live.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: covering(shared.selectors)}); shared.err == nil {
		shared.items = list.Items
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.newest[namespace] == shared {
		delete(l.newest, namespace)
	}
}

// covering matches at least what any of selectors does: it keeps the labels to which each of them gives values.
func covering(selectors []labels.Selector) labels.Selector {
	all := labels.NewSelector()
	first, _ := selectors[0].Requirements()
	for _, r := range first {
		if values := valuesInEach(selectors, r.Key()); values != nil {
			in, _ := labels.NewRequirement(r.Key(), selection.In, sets.List(values)) // Its parts are those of valid ones.
			all = all.Add(*in)
		}
	}
	return all
}

// valuesInEach is nil if one of selectors does not limit key to given values.
func valuesInEach(selectors []labels.Selector, key string) sets.Set[string] {
	values := sets.New[string]()
	for _, s := range selectors {
		requirements, _ := s.Requirements()
		i := slices.IndexFunc(requirements, func(r labels.Requirement) bool {
			return r.Key() == key && (r.Operator() == selection.Equals || r.Operator() == selection.In)
		})
		if i < 0 {
			return nil
		}
		values.Insert(requirements[i].ValuesUnsorted()...)
	}
	return values
}
