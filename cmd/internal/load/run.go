package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a store has to answer once nothing else is left to wait for.
const patience = 20 * time.Second

// Store is the system under load. Many goroutines call it at once.
type Store interface {
	// Put must not use value after it has returned nil.
	Put(ctx context.Context, key string, value []byte) error
	// Get returns an error for a missing key.
	Get(ctx context.Context, key string) ([]byte, error)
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
	// Stop, if set, ends the run early once it is true.
	Stop *atomic.Bool
}

// Validate reports why the plan cannot run.
func (p Plan) Validate() error {
	switch {
	case p.Callers < 1:
		return fmt.Errorf("%d callers: use at least 1", p.Callers)
	case p.Duration <= 0:
		return fmt.Errorf("a duration of %v measures nothing: use a positive one", p.Duration)
	case p.Rate < 0:
		return fmt.Errorf("a rate of %v is negative: use 0 for as fast as possible", p.Rate)
	case p.Warmup < 0:
		return fmt.Errorf("a warm-up of %v is negative: use 0 for none", p.Warmup)
	}
	return nil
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
	callers := make([]*caller, plan.Callers)
	for i := range callers {
		callers[i] = newCaller(store, data, plan, uint64(i))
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
		total.Latency.add(&c.result.Latency)
		if total.SampleError == nil {
			total.SampleError = c.result.SampleError
		}
	}
	return total, nil
}

// caller is one goroutine's share of a run.
type caller struct {
	store  Store
	data   *Dataset
	plan   Plan
	random *rand.Rand
	buffer []byte
	result Result
}

func newCaller(store Store, data *Dataset, plan Plan, index uint64) *caller {
	return &caller{
		store:  store,
		data:   data,
		plan:   plan,
		random: rand.New(rand.NewPCG(scramble(plan.Seed), scramble(^index))),
		buffer: make([]byte, data.valueBytes),
	}
}

func (c *caller) run(ctx context.Context, start time.Time, index int) {
	end := c.plan.Warmup + c.plan.Duration
	// One context per caller: one per operation would cost a timer each, and one
	// for all would make every client's select contend for the same channel.
	ctx, cancel := context.WithDeadline(ctx, start.Add(end+patience))
	defer cancel()
	for began, turn := time.Since(start), index; ctx.Err() == nil; turn += c.plan.Callers {
		if c.plan.Rate > 0 {
			began = time.Duration(float64(turn) / c.plan.Rate * float64(time.Second))
			time.Sleep(min(began, end) - time.Since(start))
		}
		if began >= end || c.plan.Stop != nil && c.plan.Stop.Load() {
			return
		}
		ok := c.operate(ctx)
		ended := time.Since(start)
		if ok && ended > c.plan.Warmup {
			c.result.Latency.record(ended - began)
			if ended <= end {
				c.result.Ops++
			}
		}
		began = ended
	}
}

// operate does one operation, and reports whether it succeeded.
func (c *caller) operate(ctx context.Context) bool {
	key := c.random.IntN(len(c.data.keys))
	name := c.data.keys[key]
	if c.random.IntN(100) < c.plan.Workload.ReadPercent {
		value, err := c.store.Get(ctx, name)
		if err == nil && !intact(value, key, c.buffer) {
			err = ErrWrongValue
		}
		return c.judge("get", name, err)
	}
	fill(c.buffer, key, c.random.Uint64())
	err := c.store.Put(ctx, name, c.buffer)
	if err != nil {
		// A write that was given up on may still be in the client's queue.
		c.buffer = make([]byte, len(c.buffer))
	}
	return c.judge("put", name, err)
}

func (c *caller) judge(verb, key string, err error) bool {
	if err == nil {
		return true
	}
	if c.result.Errors++; c.result.SampleError == nil {
		c.result.SampleError = fmt.Errorf("%s %q: %w", verb, key, err)
	}
	return false
}
