package load_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/cmd/internal/load"
)

// A stallOnce store takes a second over its first write, and no time after that.
type stallOnce struct {
	load.Store
	stalled bool
}

func (s *stallOnce) Put(context.Context, string, []byte) error {
	if !s.stalled {
		s.stalled = true
		time.Sleep(time.Second)
	}
	return nil
}

func TestAtAFixedRateAStallCountsForEveryRequestThatItDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, err := load.NewDataset(1, load.MinValueBytes)
		if err != nil {
			t.Fatal(err)
		}
		r, err := load.Run(t.Context(), new(stallOnce), data, load.Plan{Callers: 1, Duration: 10 * time.Second, Rate: 100})
		if err != nil {
			t.Fatal(err)
		}
		// A tenth of the requests were due during the stall, and waited 0 to 1 s.
		if p95 := r.Latency.Quantile(0.95); r.Ops != 1000 || r.Slow != 90 || (p95-time.Second/2).Abs() > 20*time.Millisecond {
			t.Errorf("%d requests were made, %d of them slow, with a p95 of %v", r.Ops, r.Slow, p95)
		}
	})
}
