package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/cmd/internal/load"
)

// A halfLoad is half of what a cluster can take, and how it bears that when
// nothing else is going on.
type halfLoad struct {
	store  load.Store
	data   *load.Dataset
	plan   load.Plan
	normal *load.Result
	out    io.Writer
}

// halfLoad finds the peak, and measures half of it for the given time.
func (b bench) halfLoad(ctx context.Context, c *cluster, data *load.Dataset, window time.Duration) (*halfLoad, error) {
	h := &halfLoad{store: c.keys(""), data: data, out: b.out}
	h.plan = load.Plan{Workload: load.Workload{ReadPercent: 50}, Callers: callers, Warmup: b.time(time.Second), Duration: b.time(5 * time.Second)}
	peak, err := load.Run(ctx, h.store, data, h.plan)
	if err != nil {
		return nil, err
	}
	h.plan.Rate, h.plan.Duration = peak.OpsPerSecond()/2, b.time(window)
	h.normal, err = load.Run(ctx, h.store, data, h.plan)
	return h, err
}

// during offers the load for as long as event takes, and compares its latency
// with the normal one.
func (h *halfLoad) during(ctx context.Context, title string, event func() error) error {
	plan := h.plan
	plan.Warmup, plan.Duration, plan.Stop = 0, 5*time.Minute, new(atomic.Bool)
	var g errgroup.Group
	g.Go(func() error {
		defer plan.Stop.Store(true)
		return event()
	})
	during, err := load.Run(ctx, h.store, h.data, plan)
	if err := cmp.Or(err, g.Wait()); err != nil {
		return err
	}
	fmt.Fprintf(h.out, "%s under a 50/50 load of %.0f/s, half of peak: %v\n", title, plan.Rate, during.Duration.Round(time.Millisecond))
	for i, r := range []*load.Result{h.normal, during} {
		fmt.Fprintf(h.out, "  %-7s p50 %v, p99 %v, %d errors\n", []string{"normal", "during"}[i],
			r.Latency.Quantile(0.5).Round(10*time.Microsecond), r.Latency.Quantile(0.99).Round(10*time.Microsecond), r.Errors)
		if r.SampleError != nil {
			fmt.Fprintln(h.out, "    such as:", r.SampleError)
		}
	}
	fmt.Fprintf(h.out, "  p99 is %.2fx normal\n", during.Latency.Quantile(0.99).Seconds()/h.normal.Latency.Quantile(0.99).Seconds())
	return nil
}
