package client

import (
	"context"
	"math/rand/v2"
	"time"
)

// A backoff spaces out retries, with jitter.
type backoff struct{ next time.Duration }

func newBackoff() backoff { return backoff{4 * time.Millisecond} }

// sleep waits for the next retry. It returns false if ctx ends first, or at
// once if the retry would come after the deadline, which may be zero for none.
func (b *backoff) sleep(ctx context.Context, deadline time.Time) bool {
	const longest = 250 * time.Millisecond
	d := b.next/2 + rand.N(b.next/2)
	b.next = min(2*b.next, longest)
	if !deadline.IsZero() && time.Until(deadline) <= d {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
