package client

import (
	"context"
	"math/rand/v2"
	"time"
)

// A backoff spaces out retries, with jitter.
type backoff struct{ next time.Duration }

func newBackoff() backoff { return backoff{4 * time.Millisecond} }

// sleep waits for the next retry. It returns false if ctx ends first, or the
// deadline, which may be zero for none.
func (b *backoff) sleep(ctx context.Context, deadline time.Time) bool {
	const longest = 250 * time.Millisecond
	d, inTime := b.next/2+rand.N(b.next/2), true
	b.next = min(2*b.next, longest)
	if left := time.Until(deadline); !deadline.IsZero() && left <= d {
		d, inTime = left, false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return inTime
	}
}

// outwait sleeps for as long as a member asks, and a backoff more, which parts the
// callers that were told the same. It returns false if ctx ends first.
func (b *backoff) outwait(ctx context.Context, retryAfter time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryAfter):
		return b.sleep(ctx, time.Time{})
	}
}

// paced calls try again for as long as a rate refuses it, and ctx lasts.
func paced(ctx context.Context, try func() error) error {
	for retry := newBackoff(); ; {
		if err := try(); RetryAfter(err) == 0 || !retry.outwait(ctx, RetryAfter(err)) {
			return err
		}
	}
}
