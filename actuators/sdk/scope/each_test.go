package scope_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millwright-dev/millwright/actuators/sdk/scope"
)

func TestReadEach(t *testing.T) {
	for name, c := range map[string]struct {
		items, want    []int
		deadline, took time.Duration
	}{
		"none":               {[]int{}, []int{}, time.Minute, 0},
		"two at a time":      {[]int{1, 2, 3, 4, 5}, []int{10, 20, 30, 40, 50}, time.Minute, 3 * time.Second},
		"one fails":          {[]int{1, -1}, nil, time.Minute, time.Second},
		"one panics":         {[]int{1, 0}, nil, time.Minute, time.Second},
		"the caller is gone": {[]int{1, 2, 3}, nil, time.Second / 2, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				start := time.Now()
				got, err := scope.ReadEach(ctx, c.items, 2, func(n int) (int, error) {
					<-time.After(time.Second)
					if n == 0 {
						panic("zero")
					} else if n < 0 {
						return 0, errors.New("negative")
					}
					return 10 * n, nil
				})
				if !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) || time.Since(start) != c.took {
					t.Errorf("got %v and %v, after %v", got, err, time.Since(start))
				}
			})
		})
	}
}
