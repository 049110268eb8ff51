package machineset

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func selectorOf(t *testing.T, text string) labels.Selector {
	t.Helper()
	selector, err := labels.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

func TestCovering(t *testing.T) {
	for _, c := range []struct {
		selectors []string
		want      string
	}{
		{[]string{"set=a"}, "set in (a)"},
		{[]string{"cluster=x,set=a", "cluster=x,set in (b,c)"}, "cluster in (x),set in (a,b,c)"},
		{[]string{"cluster=x,set=a", "cluster=x,zone=b"}, "cluster in (x)"},
		{[]string{"set=a", "set=", "set=a"}, "set in (,a)"},
		{[]string{"set=a", "set notin (a)"}, ""},
		{[]string{"set", "set=a"}, ""},
		{[]string{"set=a", "!set"}, ""},
		{[]string{"set=a", ""}, ""},
	} {
		var selectors []labels.Selector
		for _, text := range c.selectors {
			selectors = append(selectors, selectorOf(t, text))
		}
		if got := covering(selectors).String(); got != c.want {
			t.Errorf("%q are covered by %q, want %q", c.selectors, got, c.want)
		}
	}
}

// slowAPI has one Machine of each of sets, named after it. A list sees what there is when it begins.
type slowAPI struct {
	client.Reader

	sets   []string
	answer chan error

	mu    sync.Mutex
	asked []string
}

func (a *slowAPI) List(ctx context.Context, into client.ObjectList, opts ...client.ListOption) error {
	options, list := (&client.ListOptions{}).ApplyOptions(opts), into.(*metav1.PartialObjectMetadataList)
	a.mu.Lock()
	a.asked = append(a.asked, options.Namespace+": "+options.LabelSelector.String())
	a.mu.Unlock()
	for _, set := range a.sets {
		if its := (labels.Set{"set": set}); options.LabelSelector.Matches(its) {
			list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: set, Labels: its}})
		}
	}
	select {
	case err := <-a.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *slowAPI) lists() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.asked)
}

func (a *slowAPI) end(err error) {
	a.answer <- err
	synctest.Wait()
}

type listed struct {
	names []string
	err   error
}

func ask(ctx context.Context, l *lister, namespace, set string) *listed {
	got := &listed{err: errors.New("no answer yet")}
	go func() {
		var machines []*metav1.ObjectMeta
		machines, got.err = l.list(ctx, namespace, labels.SelectorFromSet(labels.Set{"set": set}))
		for _, m := range machines {
			got.names = append(got.names, m.Name)
		}
	}()
	synctest.Wait()
	return got
}

func (got *listed) expect(t *testing.T, err error, names ...string) {
	t.Helper()
	if !errors.Is(got.err, err) || !slices.Equal(got.names, names) {
		t.Errorf("listed %q, %v; want %q, %v", got.names, got.err, names, err)
	}
}

func TestSetsThatWaitShareAListThatBeginsAfterTheyAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &slowAPI{sets: []string{"a"}, answer: make(chan error)}
		l := newLister(api)
		a := ask(t.Context(), l, "n", "a")
		api.sets = []string{"a", "b", "c"}
		b, c := ask(t.Context(), l, "n", "b"), ask(t.Context(), l, "n", "c")
		api.end(nil)
		api.end(nil)
		a.expect(t, nil, "a")
		b.expect(t, nil, "b")
		c.expect(t, nil, "c")
		if want := []string{"n: set in (a)", "n: set in (b,c)"}; !slices.Equal(api.lists(), want) || len(l.newest) > 0 {
			t.Errorf("the lists were %q, and %d are kept; want %q, and none", api.lists(), len(l.newest), want)
		}
	})
}

func TestListFailsOnlyForThoseWhoShareIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, refused := &slowAPI{sets: []string{"a", "b", "c"}, answer: make(chan error)}, errors.New("refused")
		l := newLister(api)
		impatient, giveUp := context.WithCancel(t.Context())
		a, b, c := ask(t.Context(), l, "n", "a"), ask(impatient, l, "n", "b"), ask(t.Context(), l, "n", "c")
		giveUp()
		api.end(refused)
		api.end(nil)
		a.expect(t, refused)
		b.expect(t, context.Canceled)
		c.expect(t, nil, "c")
	})
}

func TestListThatHangsHoldsOnlyItsNamespaceAndNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &slowAPI{sets: []string{"a", "b"}, answer: make(chan error)}
		l := newLister(api)
		a, b := ask(t.Context(), l, "n", "a"), ask(t.Context(), l, "n", "b")
		ask(t.Context(), l, "other", "a")
		if len(api.lists()) != 2 {
			t.Errorf("the lists under way are %q, want one in each namespace", api.lists())
		}
		<-time.After(listTimeout) // The bubble's clock jumps there.
		synctest.Wait()
		api.end(nil)
		a.expect(t, context.DeadlineExceeded)
		b.expect(t, nil, "b")
	})
}
