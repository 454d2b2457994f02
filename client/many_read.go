package client

import (
	"context"
	"iter"
	"sync"
)

// ReadMany keeps at most maxReadAhead reads open, and fewer if entries of the
// size that it has lately seen would hold more than readAheadBytes.
const (
	maxReadAhead   = 128
	readAheadBytes = 16 << 20
)

// ReadMany is Read for each of keys, many at a time. It yields one entry per
// key, in the order of keys; that of an absent key has no values. It is not a
// snapshot. It stops at the first key that cannot be read: the last item then
// has that key, and the error.
func (b *Bucket) ReadMany(ctx context.Context, keys iter.Seq[string], options ...ReadOption) iter.Seq2[Entry, error] {
	type result struct {
		entry Entry
		err   error
	}
	return func(yield func(Entry, error) bool) {
		var wg sync.WaitGroup
		defer wg.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		var open []chan result
		window, largest := 2, 0
		yieldOldest := func() bool {
			r := <-open[0]
			open = open[1:]
			size := 1
			for _, v := range r.entry.Values {
				size += len(v)
			}
			largest = max(size, largest-largest/16)
			window = max(1, min(window+1, maxReadAhead, readAheadBytes/largest))
			return yield(r.entry, r.err) && r.err == nil
		}
		for key := range keys {
			done := make(chan result, 1)
			open = append(open, done)
			wg.Go(func() {
				var e Entry
				err := paced(ctx, func() (err error) {
					e, err = b.Read(ctx, key, options...)
					return err
				})
				e.Key = key
				done <- result{e, err}
			})
			for len(open) >= window || len(open) > 0 && len(open[0]) > 0 {
				if !yieldOldest() {
					return
				}
			}
		}
		for len(open) > 0 {
			if !yieldOldest() {
				return
			}
		}
	}
}
