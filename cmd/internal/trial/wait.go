package trial

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// patience is how long a whole cluster is given to do any one thing.
const patience = time.Minute

var errOutOfPatience = errors.New("gave up")

// poll calls look until nothing is amiss, something is fatal, or patience runs out.
func poll(ctx context.Context, goal string, look func(context.Context) (amiss, fatal error)) error {
	const longestPause = 250 * time.Millisecond
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		amiss, fatal := look(ctx)
		if amiss == nil || fatal != nil {
			return fatal
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w after waiting %v for %s: %w", errOutOfPatience, patience, goal, amiss)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
