package scope

import (
	"cmp"
	"context"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// ReadEach reads every item, atOnce at a time, for a cloud whose listing gives only
// names. The results are in the items' order. The error is that of the first item that failed.
func ReadEach[Item, Result any](ctx context.Context, items []Item, atOnce int, read func(Item) (Result, error)) ([]Result, error) {
	results, failures := make([]Result, len(items)), make([]error, len(items))
	var workers []<-chan sdk.Error
	for first := range min(atOnce, len(items)) {
		workers = append(workers, sdk.Go(ctx, func(ctx context.Context) sdk.Error {
			for i := first; i < len(items); i += atOnce {
				if failures[i] = ctx.Err(); failures[i] == nil {
					results[i], failures[i] = read(items[i])
				}
			}
			return nil
		}))
	}
	for _, panicked := range workers {
		if err := <-panicked; err != nil {
			failures = append(failures, err)
		}
	}
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	return results, nil
}
