package work

import (
	"context"
	"time"
)

const (
	// busyRate is the requests per second from which a member counts as in use.
	busyRate = 200
	// restFactor is how many times as long as it worked background work rests
	// on a member that is in use.
	restFactor = 8
	// longestRest keeps a step that waited on a slow peer from costing more.
	longestRest = time.Second
)

// Pacer returns a function for one goroutine to call after each short step of
// background work. It rests if p served requests meanwhile, and not otherwise.
// Its error is that of ctx.
func (p *Pool) Pacer() func(context.Context) error {
	began, served := time.Now(), p.served.Load()
	since := began
	return func(ctx context.Context) error {
		now, nowServed := time.Now(), p.served.Load()
		// The rate is taken over the last rest too: during the step, requests may
		// have been kept waiting.
		inUse := nowServed > served && float64(nowServed-served) > busyRate*now.Sub(since).Seconds()
		since, served = now, nowServed
		if inUse {
			_ = Sleep(ctx, min(restFactor*now.Sub(began), longestRest)) // returned below
		}
		began = time.Now()
		return ctx.Err()
	}
}
