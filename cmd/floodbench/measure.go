package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	// maxValueBytes keeps every message out of the link's chunks.
	maxValueBytes = 64 << 10
	// probeRate is the light load whose latency is measured.
	probeRate = 500
	// Latency is normal once its p99 is within normalFactor of what it was, plus normalSlack.
	normalFactor    = 2
	normalSlack     = time.Millisecond
	longestRecovery = 30 * time.Second
)

type bench struct {
	binary, dir, workload   string
	nodes, keys, valueBytes int
	factor                  float64
	duration                time.Duration
	out                     io.Writer
}

func (b bench) run(ctx context.Context) (err error) {
	if b.valueBytes > maxValueBytes || b.nodes < 1 || b.factor <= 0 || b.duration <= 0 {
		return fmt.Errorf("--nodes, --factor and --duration must be positive, and --value-bytes at most %d", maxValueBytes)
	}
	r := new(rig)
	if r.workload, err = load.ParseWorkload(b.workload); err != nil {
		return err
	}
	if r.data, err = load.NewDataset(b.keys, b.valueBytes); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(b.dir, "floodbench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if r.Shoal, err = procs.StartShoal(ctx, procs.ShoalConfig{Binary: b.binary, Dir: dir, Nodes: b.nodes}); err != nil {
		return err
	}
	defer r.Nodes.Kill()
	c, err := client.Dial(ctx, r.Seeds())
	if err != nil {
		return err
	}
	defer c.Close()
	r.bucket = c.Bucket(wire.DefaultBucket)
	if err := r.fill(ctx); err != nil {
		return err
	}
	return b.measure(ctx, r)
}

func (b bench) measure(ctx context.Context, r *rig) error {
	normal, err := r.probe(ctx, b.duration/12)
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, "normal:   p99 %v at %d requests/s\n", normal.Round(10*time.Microsecond), probeRate)
	peak, err := b.peak(ctx, r)
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, "peak:     %.0f served/s; %s\n", peak.rate(peak.served), peak.cost())

	flood, err := r.drive(ctx, b.duration, func(ctx context.Context, h *hose) error {
		return h.pour(ctx, b.factor*peak.rate(peak.served)/float64(b.nodes))
	})
	ended := time.Now()
	if err != nil {
		return err
	}
	ofPeak := func(count int64) float64 { return flood.rate(count) / peak.rate(peak.served) }
	fmt.Fprintf(b.out, "flood:    %.0f offered/s (%.1fx peak) for %.0fs\n", flood.rate(flood.sent), ofPeak(flood.sent), flood.seconds)
	fmt.Fprintf(b.out, "          %.0f served/s (%.0f%% of peak); %s\n", flood.rate(flood.served), 100*ofPeak(flood.served), flood.cost())
	fmt.Fprintf(b.out, "          %d refused as busy, %d failed otherwise\n", flood.busy, flood.failed)
	if flood.failure != nil {
		fmt.Fprintf(b.out, "          the last of those: %v\n", flood.failure)
	}

	for time.Since(ended) < longestRecovery {
		p99, err := r.probe(ctx, b.duration/120)
		if ctx.Err() != nil {
			return err
		}
		if err == nil && p99 <= normalFactor*normal+normalSlack {
			fmt.Fprintf(b.out, "recovery: p99 %v within %v\n", p99.Round(10*time.Microsecond), time.Since(ended).Round(100*time.Millisecond))
			return nil
		}
	}
	return fmt.Errorf("latency was not normal again within %v", longestRecovery)
}

// peak is the best of several numbers of open requests, none of which fills a queue.
func (b bench) peak(ctx context.Context, r *rig) (best usage, err error) {
	for _, window := range []int{128, 512, 2048} {
		u, err := r.drive(ctx, b.duration/6, func(ctx context.Context, h *hose) error { return h.keepOpen(ctx, window) })
		if err != nil {
			return best, err
		}
		if best.served == 0 || u.rate(u.served) > best.rate(best.served) {
			best = u
		}
	}
	if best.served == 0 {
		return best, errors.New("no request was served: use a longer --duration")
	}
	return best, nil
}

func (u usage) cost() string {
	return fmt.Sprintf("%.1f µs of the nodes' CPU each; %d MiB in the largest node", float64(u.cpu.Microseconds())/float64(u.served), u.anonBytes>>20)
}

// probe returns the p99 latency of a light load through the ordinary client.
func (r *rig) probe(ctx context.Context, d time.Duration) (time.Duration, error) {
	result, err := load.Run(ctx, plain{r}, r.data, load.Plan{Workload: r.workload, Callers: 16, Duration: d, Rate: probeRate})
	if err != nil {
		return 0, err
	}
	return result.Latency.Quantile(0.99), result.SampleError
}
