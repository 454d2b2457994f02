package load

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a store has to answer once nothing else is left to wait for.
const patience = 20 * time.Second

// maxCallers bounds the driver's memory: each caller has a histogram.
const maxCallers = 100_000

// SlowAfter is the latency beyond which an operation counts as slow.
const SlowAfter = 100 * time.Millisecond

var (
	// ErrNoKey is how a Store may say that a key is missing. See Plan.MayLag.
	ErrNoKey = errors.New("key not found")
	// ErrNoScans is why Run refuses a workload with scans for a Store that is no Scanner.
	ErrNoScans = errors.New("the store cannot scan")
)

// Store is the system under load. Many goroutines call it at once.
type Store interface {
	// Put must not use value after it has returned nil.
	Put(ctx context.Context, key string, value []byte) error
	// Get returns an error for a missing key.
	Get(ctx context.Context, key string) ([]byte, error)
}

// Scanner is a Store that can list its keys in order.
type Scanner interface {
	// Scan calls each for the entries of span, in order.
	Scan(ctx context.Context, span Span, each func(key string, value []byte)) error
}

// Span is the first Limit keys that follow After.
type Span struct {
	After string
	Limit int
	// Before follows all of them. A store need not use it.
	Before string
}

// Plan says how to load a store that Preload has filled.
type Plan struct {
	Workload Workload
	Callers  int           // each starts an operation as soon as its last one ends
	Warmup   time.Duration // load before the measurement, with no pause between them
	Duration time.Duration // the measurement
	Seed     uint64        // equal seeds give each caller the same operations
	// Rate, if set, is the operations per second to offer. Latency then counts
	// from when each was due, so it includes any wait for a caller.
	Rate float64
	// Timeout, if set, is the deadline of each operation. It costs a timer each.
	Timeout time.Duration
	// MayLag says that the store does not promise to show an acknowledged write at
	// once, so that ErrNoKey is a miss and no error.
	MayLag bool
	// Stop, if set, ends the run early once it is true.
	Stop *atomic.Bool
}

// Validate reports why the plan cannot run.
func (p Plan) Validate() error {
	switch {
	case p.Callers < 1 || p.Callers > maxCallers:
		return fmt.Errorf("%d callers: use 1 to %d", p.Callers, maxCallers)
	case p.Duration <= 0:
		return fmt.Errorf("a duration of %v measures nothing: use a positive one", p.Duration)
	case !(p.Rate >= 0 && p.Rate <= 1e9):
		return fmt.Errorf("a rate of %v is impossible: use a positive one, or 0 for as fast as possible", p.Rate)
	case p.Warmup < 0:
		return fmt.Errorf("a warm-up of %v is negative: use 0 for none", p.Warmup)
	}
	return p.Workload.validate()
}

// Result is what one run measured.
type Result struct {
	// Ops counts the successful operations that ended during the measurement.
	Ops      int64
	Duration time.Duration
	// Latency covers Ops, and also the operations that were under way when the
	// measurement ended, so that a stall at the end cannot hide.
	Latency Histogram
	// Errors counts failed operations and wrong values. SampleError is one of them.
	Errors      int64
	SampleError error
	// Wrong counts those of Errors that were wrong values.
	Wrong int64
	// Slow counts the operations in Latency that took longer than SlowAfter.
	Slow int64
	// Misses counts the missing keys that Plan.MayLag excused.
	Misses int64
	// Attempts counts all operations, those of the warm-up too.
	Attempts int64
}

// OpsPerSecond is the throughput of successful operations.
func (r *Result) OpsPerSecond() float64 {
	return float64(r.Ops) / r.Duration.Seconds()
}

// Run carries out the plan. The store's failures are part of the result; the
// error is for a bad plan, or a context that ended early.
func Run(ctx context.Context, store Store, data *Dataset, plan Plan) (*Result, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	if _, ok := store.(Scanner); !ok && plan.Workload.ScanPercent > 0 {
		return nil, ErrNoScans
	}
	choose := data.chooser(plan.Workload.Distribution)
	callers := make([]*caller, plan.Callers)
	for i := range callers {
		callers[i] = newCaller(store, data, plan, choose, uint64(i))
	}
	start := time.Now()
	var running sync.WaitGroup
	for i, c := range callers {
		running.Go(func() { c.run(ctx, start, i) })
	}
	running.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	total := &Result{Duration: min(plan.Duration, time.Since(start)-plan.Warmup)}
	for _, c := range callers {
		total.Ops += c.result.Ops
		total.Errors += c.result.Errors
		total.Wrong += c.result.Wrong
		total.Slow += c.result.Slow
		total.Misses += c.result.Misses
		total.Attempts += c.result.Attempts
		total.Latency.add(&c.result.Latency)
		if total.SampleError == nil {
			total.SampleError = c.result.SampleError
		}
	}
	return total, nil
}
