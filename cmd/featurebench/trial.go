package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shoal/shoal/cmd/internal/load"
)

// A trial times features on one cluster, with one size of value.
type trial struct {
	bench
	cluster
	size  size
	table *table
	sheet *sheet
}

// once times work that handles every key of the table. check, if not nil, runs
// afterwards and is not timed.
func (t trial) once(ctx context.Context, r row, work func(*row) error, check func() error) error {
	return t.measure(ctx, r, func(r *row) error {
		began := time.Now()
		err := work(r)
		r.callers, r.items = 1, int64(len(t.table.keys))
		r.rate = float64(r.items) / time.Since(began).Seconds()
		return err
	}, check)
}

// A loop is callers that each start a call as soon as their last one ends.
type loop struct {
	// call is told how many began before it.
	call func(ctx context.Context, before int) error
	// check, if not nil, is given the number of calls afterwards, and is not timed.
	check func(calls int) error
	// items is those of a call, if not 1.
	items int
	// callers and calls, if set, are limits.
	callers, calls int
}

// repeat times a loop. Commands run one at a time, and are compared with one that
// does nothing.
func (t trial) repeat(ctx context.Context, r row, l loop) error {
	r.callers = min(t.size.callers, cmp.Or(l.callers, math.MaxInt), cmp.Or(l.calls, math.MaxInt))
	items := max(l.items, 1)
	if r.via == (cliAPI{}).name() {
		r.callers, r.baseline, items = 1, cliStartUp, 1
	}
	plan := load.Plan{Workload: load.Workload{Name: r.feature}, Callers: r.callers, Duration: t.rowDuration, Stop: new(atomic.Bool)}
	if l.calls == 0 {
		plan.Warmup = t.rowDuration / 5
	}
	var calls atomic.Int64
	store := operation(func(ctx context.Context) error {
		begun := int(calls.Add(1))
		// Each of the other callers may still begin one.
		if l.calls > 0 && begun > l.calls-r.callers {
			plan.Stop.Store(true)
		}
		return l.call(ctx, begun-1)
	})
	return t.measure(ctx, r, func(r *row) error {
		unused, err := load.NewDataset(1, load.MinValueBytes)
		if err != nil {
			return err
		}
		began := time.Now()
		result, err := load.Run(ctx, store, unused, plan)
		if err != nil {
			return err
		}
		if result.Errors > 0 {
			return fmt.Errorf("%d of %d calls failed, such as: %w", result.Errors, calls.Load(), errors.Unwrap(result.SampleError))
		}
		r.items, r.p50 = calls.Load()*int64(items), result.Latency.Quantile(0.5)
		r.rate = result.OpsPerSecond() * float64(items)
		// With few calls, those that the window cuts off would be much of the work.
		if result.Ops < 10*int64(r.callers) {
			r.rate = float64(r.items) / time.Since(began).Seconds()
		}
		return nil
	}, func() error {
		if l.check == nil {
			return nil
		}
		return l.check(int(calls.Load()))
	})
}

// An operation is a load.Store for a workload of writes alone. It chooses its own
// keys and values, and checks its own results.
type operation func(context.Context) error

func (o operation) Put(ctx context.Context, _ string, _ []byte) error { return o(ctx) }

func (operation) Get(context.Context, string) ([]byte, error) { return nil, errors.ErrUnsupported }

// measure adds a row for work, with the CPU time that it took. The nodes' includes
// the flushes that follow, which would otherwise be charged to the next row.
func (t trial) measure(ctx context.Context, r row, work func(*row) error, check func() error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s through %s, with values of %s: %w", r.feature, r.via, t.size.name, err)
		}
	}()
	nodesBefore, err := t.cpu()
	if err != nil {
		return err
	}
	callerBefore := callerCPU()
	if err := work(&r); err != nil {
		return err
	}
	r.callerCPU = callerCPU() - callerBefore
	if err := t.rest(ctx); err != nil {
		return err
	}
	nodesAfter, err := t.cpu()
	if err != nil {
		return err
	}
	r.nodeCPU = nodesAfter - nodesBefore
	if check != nil {
		if err := check(); err != nil {
			return err
		}
	}
	t.sheet.add(t.size.name, r)
	return nil
}

// rest gives the nodes a short while to finish what they have put off.
func (t trial) rest(ctx context.Context) error {
	_, err := t.settle(ctx, t.rowDuration/10, t.rowDuration)
	return err
}

// callerCPU is the time used by this process, and by its children that have ended.
func callerCPU() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // it fails only on bad arguments
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
