package load

import (
	"context"
	"fmt"
	"sync"
)

// preloadWriters is independent of a plan's callers: filling a store is not
// measured, and with one caller it would take minutes.
const preloadWriters = 256

// Preload writes every key of the dataset once, and stops at the first failure.
func Preload(ctx context.Context, store Store, data *Dataset) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var writers sync.WaitGroup
	for first := range min(preloadWriters, len(data.keys)) {
		writers.Go(func() {
			value := make([]byte, data.valueBytes)
			for key := first; key < len(data.keys) && ctx.Err() == nil; key += preloadWriters {
				fill(value, key, 0)
				putCtx, cancel := context.WithTimeout(ctx, patience)
				err := store.Put(putCtx, data.keys[key], value)
				cancel()
				if err != nil {
					fail(fmt.Errorf("preload %q: %w", data.keys[key], err))
				}
			}
		})
	}
	writers.Wait()
	return context.Cause(ctx)
}
