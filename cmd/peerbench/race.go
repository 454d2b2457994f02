package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"

	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

// race gives each system one turn per round.
type race struct {
	systems  []system
	plans    []load.Plan // what a turn runs, in order
	data     *load.Dataset
	rounds   int
	dir      string
	shoal    string
	progress io.Writer
}

// sample is one system's figures for one workload in one round.
type sample struct {
	System       string  `json:"system"`
	Workload     string  `json:"workload"`
	Round        int     `json:"round"`
	OpsPerSecond float64 `json:"ops_per_second"`
	P50Millis    float64 `json:"p50_ms"`
	P99Millis    float64 `json:"p99_ms"`
	Errors       int64   `json:"errors"`
	SampleError  string  `json:"sample_error,omitempty"`
	footprint
}

// newRace checks every option, so that a bad one is refused before anything starts.
func newRace(opts options, progress io.Writer) (*race, error) {
	if opts.Rounds < 1 {
		return nil, fmt.Errorf("%d rounds: use at least 1", opts.Rounds)
	}
	r := &race{rounds: opts.Rounds, shoal: opts.Shoal, progress: progress}
	workloads, err := resolve("workloads", opts.Workloads, load.ParseWorkload)
	if err != nil {
		return nil, err
	}
	for _, w := range workloads {
		plan := load.Plan{Workload: w, Callers: opts.Callers, Warmup: opts.Warmup, Duration: opts.Duration}
		if err := plan.Validate(); err != nil {
			return nil, err
		}
		r.plans = append(r.plans, plan)
	}
	if r.systems, err = resolve("systems", opts.Systems, findSystem); err != nil {
		return nil, err
	}
	if r.data, err = load.NewDataset(opts.Keys, opts.ValueBytes); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *race) run(ctx context.Context) ([]sample, error) {
	if r.shoal == "" && slices.ContainsFunc(r.systems, func(s system) bool { return strings.HasPrefix(s.Name, shoalName) }) {
		fmt.Fprintln(r.progress, "building shoal")
		r.shoal = filepath.Join(r.dir, "shoal-program")
		if err := buildShoal(ctx, r.shoal); err != nil {
			return nil, err
		}
	}
	var samples []sample
	for round := 1; round <= r.rounds; round++ {
		for _, sys := range rotated(r.systems, round-1) {
			taken, err := r.turn(ctx, sys, round)
			if err != nil {
				return nil, fmt.Errorf("%s, round %d: %w", sys.Name, round, err)
			}
			samples = append(samples, taken...)
		}
	}
	return samples, nil
}

func rotated[T any](items []T, by int) []T {
	by %= len(items)
	return slices.Concat(items[by:], items[:by])
}

// turn takes a cluster through its whole life.
func (r *race) turn(ctx context.Context, sys system, round int) (samples []sample, err error) {
	dir := filepath.Join(r.dir, sys.Name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	// Neither the disk's backlog nor the last client's garbage is this system's to pay for.
	syscall.Sync()
	debug.FreeOSMemory()

	c, err := sys.start(ctx, site{dir: dir, shoal: r.shoal})
	if err != nil {
		return nil, err
	}
	defer c.nodes.Kill()
	ctx, unwatch := c.nodes.Watch(ctx)
	defer unwatch()
	// Goroutines inherit the label, the client's own among them.
	pprof.Do(ctx, pprof.Labels("system", sys.Name), func(ctx context.Context) {
		samples, err = r.exercise(ctx, sys.Name, round, c)
	})
	return samples, cmp.Or(context.Cause(ctx), err)
}

func (r *race) exercise(ctx context.Context, name string, round int, c cluster) ([]sample, error) {
	client, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if err := load.Preload(ctx, client, r.data); err != nil {
		return nil, err
	}
	var samples []sample
	for i, plan := range r.plans {
		plan.Seed = uint64(round*len(r.plans) + i)
		s, err := r.measure(ctx, client, c.nodes, plan)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", plan.Workload.Name, err)
		}
		s.System, s.Round = name, round
		fmt.Fprintf(r.progress, "round %d/%d  %-17s %-6s %9.0f ops/s  %d errors\n", round, r.rounds, name, s.Workload, s.OpsPerSecond, s.Errors)
		samples = append(samples, s)
	}
	return samples, nil
}

func (r *race) measure(ctx context.Context, client session, nodes procs.Group, plan load.Plan) (sample, error) {
	var result *load.Result
	used, err := meter(nodes, func() (err error) {
		result, err = load.Run(ctx, client, r.data, plan)
		return err
	})
	if err != nil {
		return sample{}, err
	}
	if l, ok := client.(led); ok {
		checkCtx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		if err := l.checkLeader(checkCtx); err != nil {
			return sample{}, fmt.Errorf("the figures would be unfair; try a quieter machine: %w", err)
		}
	}
	s := sample{
		Workload:     plan.Workload.Name,
		OpsPerSecond: result.OpsPerSecond(),
		P50Millis:    result.Latency.Quantile(0.50).Seconds() * 1000,
		P99Millis:    result.Latency.Quantile(0.99).Seconds() * 1000,
		Errors:       result.Errors,
		footprint:    used,
	}
	if result.SampleError != nil {
		s.SampleError = result.SampleError.Error()
	}
	return s, nil
}
