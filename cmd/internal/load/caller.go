package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// longestScan is YCSB's: scans ask for 1 to this many keys, uniformly.
const longestScan = 100

// caller is one goroutine's share of a run.
type caller struct {
	store  Store
	data   *Dataset
	plan   Plan
	choose func(*rand.Rand) int
	random *rand.Rand
	buffer []byte
	result Result
}

func newCaller(store Store, data *Dataset, plan Plan, choose func(*rand.Rand) int, index uint64) *caller {
	return &caller{
		store:  store,
		data:   data,
		plan:   plan,
		choose: choose,
		random: rand.New(rand.NewPCG(scramble(plan.Seed), scramble(^index))),
	}
}

func (c *caller) run(outer context.Context, start time.Time, index int) {
	end := c.plan.Warmup + c.plan.Duration
	// One context per caller: one per operation would cost a timer each, and one
	// for all would make every client's select contend for the same channel.
	ctx, cancel := context.WithDeadline(outer, start.Add(end+patience))
	defer cancel()
	for began, turn := time.Since(start), index; ; turn += c.plan.Callers {
		if c.plan.Rate > 0 {
			began = time.Duration(min(float64(turn)/c.plan.Rate*float64(time.Second), float64(end)))
			select {
			case <-time.After(began - time.Since(start)):
			case <-ctx.Done():
			}
		}
		if began >= end || c.plan.Stop != nil && c.plan.Stop.Load() {
			return
		}
		if ctx.Err() != nil {
			if c.plan.Rate > 0 {
				c.abandon(turn, end)
			}
			return
		}
		ok := c.operate(ctx)
		ended := time.Since(start)
		if ok && ended > c.plan.Warmup {
			c.result.Latency.record(ended - began)
			if ended-began > SlowAfter {
				c.result.Slow++
			}
			if ended <= end {
				c.result.Ops++
			}
		}
		began = ended
	}
}

// abandon counts as failed the turns that were due, and never got to start.
func (c *caller) abandon(turn int, end time.Duration) {
	left := max(int64(c.plan.Rate*end.Seconds())-int64(turn)-1, 0)/int64(c.plan.Callers) + 1
	c.result.Attempts += left
	c.result.Errors += left
	if c.result.SampleError == nil {
		c.result.SampleError = fmt.Errorf("requests were still waiting to be sent %v after the end: lower the rate, or add callers", patience)
	}
}

// operate does one operation, and reports whether it succeeded.
func (c *caller) operate(ctx context.Context) bool {
	if c.plan.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.plan.Timeout)
		defer cancel()
	}
	c.result.Attempts++
	switch w, roll := &c.plan.Workload, c.random.IntN(100); {
	case roll < w.ReadPercent:
		return c.get(ctx, c.choose(c.random))
	case roll < w.ReadPercent+w.ScanPercent:
		return c.scan(ctx, min(c.choose(c.random), c.data.keys-1), 1+c.random.IntN(longestScan))
	case roll < w.ReadPercent+w.ScanPercent+w.ModifyPercent:
		key := c.choose(c.random)
		return c.get(ctx, key) && c.put(ctx, key)
	case roll < w.ReadPercent+w.ScanPercent+w.ModifyPercent+w.InsertPercent:
		key := c.data.inserted.begin()
		ok := c.put(ctx, key)
		c.data.inserted.end(key, ok)
		return ok
	default:
		return c.put(ctx, c.choose(c.random))
	}
}

func (c *caller) get(ctx context.Context, key int) bool {
	name := c.data.name(key)
	value, err := c.store.Get(ctx, name)
	if err == nil && !c.data.values.intact(value, key) {
		err = ErrWrongValue
	}
	return c.judge("get", name, err)
}

func (c *caller) put(ctx context.Context, key int) bool {
	if c.buffer == nil {
		c.buffer = make([]byte, c.data.values.size)
	}
	name := c.data.name(key)
	c.data.values.fill(c.buffer, key, c.random.Uint64())
	err := c.store.Put(ctx, name, c.buffer)
	if err != nil {
		// A write that was given up on may still be in the client's queue.
		c.buffer = nil
	}
	return c.judge("put", name, err)
}

// scan reads on from a preloaded key. The result must be in order and intact,
// and may leave out no preloaded key. Inserted keys may still be on their way.
func (c *caller) scan(ctx context.Context, after, limit int) bool {
	span := Span{After: c.data.name(after), Limit: limit, Before: KeyPrefix + "~"}
	if beyond := after + limit + 1; beyond < c.data.keys {
		span.Before = c.data.name(beyond)
	}
	var flaw error
	last, due, count := span.After, after+1, 0
	err := c.store.(Scanner).Scan(ctx, span, func(name string, value []byte) {
		count++
		switch key, ok := number(name); {
		case !ok || name <= last || count > limit || !c.data.values.intact(value, key):
			flaw = fmt.Errorf("entry %d of %d, %q after %q: %w", count, limit, name, last, ErrWrongValue)
		case key == due && key < c.data.keys:
			due++
		}
		last = name
	})
	if err == nil {
		err = flaw
	}
	if err == nil && due < c.data.keys && (count < limit || c.data.name(due) < last) {
		err = fmt.Errorf("%q was left out: %w", c.data.name(due), ErrNoKey)
	}
	return c.judge("scan after", span.After, err)
}

func (c *caller) judge(verb, key string, err error) bool {
	switch {
	case err == nil:
		return true
	case c.plan.MayLag && errors.Is(err, ErrNoKey):
		c.result.Misses++
		return true
	case errors.Is(err, ErrWrongValue):
		c.result.Wrong++
	}
	if c.result.Errors++; c.result.SampleError == nil {
		c.result.SampleError = fmt.Errorf("%s %q: %w", verb, key, err)
	}
	return false
}
