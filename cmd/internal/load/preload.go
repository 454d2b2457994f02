package load

import (
	"context"
	"fmt"
	"sync"
)

// preloadWriters is independent of a plan's callers: filling a store is not
// measured, and with one caller it would take minutes.
// With large values there are fewer, so that about preloadBytes are under way.
const (
	preloadWriters = 256
	preloadBytes   = 16 << 20
)

// Preload writes every key of the dataset once, and stops at the first failure.
func Preload(ctx context.Context, store Store, data *Dataset) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var writers sync.WaitGroup
	count := min(preloadWriters, data.keys, 1+preloadBytes/data.values.size)
	for first := range count {
		writers.Go(func() {
			value := make([]byte, data.values.size)
			for key := first; key < data.keys && ctx.Err() == nil; key += count {
				data.values.fill(value, key, 0)
				putCtx, cancel := context.WithTimeout(ctx, patience)
				err := store.Put(putCtx, data.name(key), value)
				cancel()
				if err != nil {
					fail(fmt.Errorf("preload %q: %w", data.name(key), err))
				}
			}
		})
	}
	writers.Wait()
	return context.Cause(ctx)
}
