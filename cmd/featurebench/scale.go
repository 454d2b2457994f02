package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/load/shoalstore"
)

const (
	scaleCallers = 256
	// quietWindow is longer than the rests between the steps of a compaction.
	quietWindow = 3 * time.Second
	// patience bounds the wait for nodes to stop, or to serve again.
	patience = 10 * time.Minute
)

// A growth is one cluster on its way through the sizes.
type growth struct {
	bench
	cluster
	peaks *peaks
	data  *load.Dataset
	// held is how many keys are loaded, and most the highest peak that has been
	// printed since the nodes' flags last changed.
	held int
	most int64
	// rates has each workload's rate in the round before.
	rates map[string]float64
	seed  uint64
}

func (b bench) scale(ctx context.Context) error {
	if b.keys < 10 {
		return fmt.Errorf("--keys is %d: use at least 10", b.keys)
	}
	fmt.Fprintf(b.out, "Scale on 3 nodes (N=3, quorum, synced), with values of %d B, and %d callers on uniformly chosen keys.\n", smallBytes, scaleCallers)
	fmt.Fprintf(b.out, "Memory is each node's peak of anonymous memory since the figure before, sampled every %v.\n", sampleInterval)
	return b.onNewCluster(ctx, func(c cluster) error {
		g := &growth{bench: b, cluster: c, peaks: newPeaks(c.Nodes), rates: map[string]float64{}}
		var sampler sync.WaitGroup
		defer sampler.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		sampler.Go(func() { g.peaks.follow(ctx) })
		for _, keys := range []int{b.keys / 10, b.keys} {
			fmt.Fprintf(b.out, "\n%d keys\n", keys)
			if err := g.round(ctx, func(ctx context.Context) error { return g.grow(ctx, keys) }, g.rest, g.workloads, g.crash); err != nil {
				return err
			}
		}
		flags := strings.Fields(b.restartFlags)
		if len(flags) == 0 {
			return nil
		}
		fmt.Fprintf(b.out, "\n%d keys, with %s\n", b.keys, b.restartFlags)
		return g.round(ctx, func(ctx context.Context) error { return g.restart(ctx, flags) }, g.rest, g.workloads)
	})
}

func (g *growth) round(ctx context.Context, steps ...func(context.Context) error) error {
	if err := inTurn(steps, func(step func(context.Context) error) error { return step(ctx) }); err != nil {
		return err
	}
	fmt.Fprintf(g.out, "  most memory in any node so far with these flags: %s MB\n", megabytes(g.most))
	return nil
}

// report prints a figure, with the memory that it took.
func (g *growth) report(format string, args ...any) {
	peaks := g.peaks.take()
	g.most = max(g.most, slices.Max(peaks))
	fmt.Fprintf(g.out, "  %s; memory %s MB\n", fmt.Sprintf(format, args...), megabytes(peaks...))
}

// grow loads the keys that are missing, and has the cluster count them all.
func (g *growth) grow(ctx context.Context, keys int) (err error) {
	if g.data, err = load.NewDataset(keys, smallBytes); err != nil {
		return err
	}
	began, added := time.Now(), keys-g.held
	if err := g.bucket.PutMany(ctx, g.missing(max(keys/10, 1))); err != nil {
		return err
	}
	took := time.Since(began)
	g.held = keys
	g.report("loaded %d new keys by PutMany, in key order, in %.1f s: %.0f keys/s", added, took.Seconds(), float64(added)/took.Seconds())

	began = time.Now()
	counted := 0
	for row, err := range g.bucket.Query(ctx, client.Query{Prefix: load.KeyPrefix, Count: true}).Rows {
		if err == nil {
			err = row.Scan(&counted)
		}
		if err != nil {
			return err
		}
	}
	if counted != keys {
		return fmt.Errorf("the cluster has %d keys, not %d", counted, keys)
	}
	g.report("a query counted them all in %.1f s", time.Since(began).Seconds())
	return nil
}

// missing yields the rows that are not loaded yet, and reports after each stride.
func (g *growth) missing(stride int) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		passed, since := 0, time.Now()
		for key, value := range g.data.All() {
			if passed++; passed <= g.held {
				since = time.Now()
				continue
			}
			if !yield(key, value) {
				return
			}
			if passed%stride == 0 {
				g.report("  at %d: %.0f keys/s", passed, float64(stride)/time.Since(since).Seconds())
				since = time.Now()
			}
		}
	}
}

// rest waits for compactions to end, and reports the disk use.
func (g *growth) rest(ctx context.Context) error {
	began := time.Now()
	quiet, err := g.settle(ctx, min(quietWindow, g.settleLimit), g.settleLimit)
	if err != nil {
		return err
	}
	disk, err := g.diskBytes()
	if err != nil {
		return err
	}
	state := "still busy"
	if quiet {
		state = "quiet"
	}
	g.report("%s after %.0f s; disk %s MB, at most %.2fx the bare keys and values",
		state, time.Since(began).Seconds(), megabytes(disk...), float64(slices.Max(disk))/float64(g.data.Bytes()))
	return nil
}

// plan has a new seed each time, or a run would find the keys of the one before it
// in the cache.
func (g *growth) plan(w load.Workload) load.Plan {
	g.seed++
	return load.Plan{Workload: w, Callers: scaleCallers, Warmup: g.duration / 5, Duration: g.duration, Seed: g.seed}
}

func (g *growth) workloads(ctx context.Context) error {
	return inTurn([]string{"writes", "50/50", "reads"}, func(name string) error {
		w, err := load.ParseWorkload(name)
		if err != nil {
			return err
		}
		before, err := g.cpu()
		if err != nil {
			return err
		}
		began := time.Now()
		result, err := load.Run(ctx, shoalstore.Store{Bucket: g.bucket}, g.data, g.plan(w))
		if err != nil {
			return err
		}
		after, err := g.cpu()
		if err != nil {
			return err
		}
		cores, rate := (after-before).Seconds()/time.Since(began).Seconds(), result.OpsPerSecond()
		var change string
		if earlier, ok := g.rates[w.Name]; ok {
			change = fmt.Sprintf(" (%.2fx the time of the round before)", earlier/rate)
		}
		g.rates[w.Name] = rate
		g.report("%s: %.0f requests/s%s, p50 %.1f ms, p99 %.1f ms, %.1f µs of the nodes' CPU each, %s", w.Name, rate, change,
			milliseconds(result.Latency.Quantile(0.5)), milliseconds(result.Latency.Quantile(0.99)), 1e6*cores/rate, failures(result))
		return nil
	})
}

func failures(r *load.Result) string {
	if r.Errors == 0 {
		return "0 failed"
	}
	return fmt.Sprintf("%d failed, such as %q", r.Errors, r.SampleError)
}
