package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/cmd/internal/load"
)

// race gives each system one turn per round in each heat.
type race struct {
	options
	systems  []system
	heats    [][]benchCase // the cases of a heat can share a cluster
	dir      string
	report   *report
	progress io.Writer
}

// newRace checks every option, so that a bad one is refused before anything starts.
func newRace(opts options, progress io.Writer) (*race, error) {
	if opts.Rounds < 1 {
		return nil, fmt.Errorf("%d rounds: use at least 1", opts.Rounds)
	}
	cases, err := chooseCases(opts.Suites, opts.given)
	if err != nil {
		return nil, err
	}
	r := &race{options: opts, heats: intoHeats(cases), progress: progress}
	if r.systems, err = resolve("systems", opts.Systems, findSystem); err != nil {
		return nil, err
	}
	if opts.Shoal != "" {
		if _, err := exec.LookPath(opts.Shoal); err != nil {
			return nil, fmt.Errorf("--shoal: %w", err)
		}
	}
	r.report = &report{
		Rounds: opts.Rounds, Cases: cases, Systems: r.systems,
		Cores: runtime.NumCPU(), Platform: runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH,
	}
	return r, nil
}

func intoHeats(cases []benchCase) (heats [][]benchCase) {
	for _, c := range cases {
		i := slices.IndexFunc(heats, func(h []benchCase) bool { return h[0].setting == c.setting && h[0].grows() == c.grows() })
		if i < 0 {
			i, heats = len(heats), append(heats, nil)
		}
		heats[i] = append(heats[i], c)
	}
	return heats
}

// estimate guesses the race's length, from rough rates of a small machine.
func (r *race) estimate() (total time.Duration) {
	const starting, thawing, perKey, perByte = 2 * time.Second, time.Second, 20 * time.Microsecond, 15 * time.Nanosecond
	for _, heat := range r.heats {
		preparing := starting + time.Duration(heat[0].Keys)*(perKey+time.Duration(heat[0].ValueBytes)*perByte)
		for _, sys := range r.systems {
			var turn time.Duration
			for _, c := range admitted(heat, sys) {
				if turn += c.Warmup + c.Duration; c.Fault != noFault {
					turn += preparing
				}
			}
			if turn > 0 {
				total += preparing + time.Duration(r.Rounds)*(thawing+turn)
			}
		}
	}
	return total
}

func admitted(heat []benchCase, sys system) []benchCase {
	return slices.DeleteFunc(slices.Clone(heat), func(c benchCase) bool { return !c.admits(sys) })
}

func (r *race) run(ctx context.Context) error {
	fmt.Fprintf(r.progress, "cases: %d, rounds: %d; this will take about %v\n", len(r.report.Cases), r.Rounds, r.estimate().Round(time.Second))
	if err := r.report.save(r.JSON); err != nil {
		return err
	}
	if r.Shoal == "" && slices.ContainsFunc(r.systems, func(s system) bool { return strings.HasPrefix(s.Name, shoalName) }) {
		fmt.Fprintln(r.progress, "building shoal")
		r.Shoal = filepath.Join(r.dir, "shoal-program")
		if err := buildShoal(ctx, r.Shoal); err != nil {
			return err
		}
	}
	began := time.Now()
	for _, heat := range r.heats {
		if err := r.runHeat(ctx, heat, began); err != nil {
			return err
		}
	}
	return nil
}

func (r *race) runHeat(ctx context.Context, heat []benchCase, began time.Time) (err error) {
	entrants := make([]*entrant, len(r.systems))
	for i, sys := range r.systems {
		entrants[i] = &entrant{system: sys, site: site{dir: filepath.Join(r.dir, sys.Name), shoal: r.Shoal, nodes: heat[0].Nodes}}
	}
	defer func() {
		for _, e := range entrants {
			e.discard()
		}
	}()
	for round := 1; round <= r.Rounds; round++ {
		for _, e := range rotated(entrants, round-1) {
			// Goroutines inherit the label, the client's own among them.
			pprof.Do(ctx, pprof.Labels("system", e.Name), func(ctx context.Context) { err = r.turn(ctx, e, heat, round, began) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func rotated[T any](items []T, by int) []T {
	by %= len(items)
	return slices.Concat(items[by:], items[:by])
}

// turn fails only if the race cannot go on. A system's failure is in its sample.
func (r *race) turn(ctx context.Context, e *entrant, heat []benchCase, round int, began time.Time) error {
	defer e.rest()
	for _, c := range admitted(heat, e.system) {
		index := slices.Index(r.report.Cases, c)
		s, err := e.measure(ctx, c, uint64(round*len(r.report.Cases)+index))
		outcome := fmt.Sprintf("%7.0f/s  p50 %.2f ms  p99 %.2f ms  %d failed  %d slow", s.OpsPerSecond, s.P50Millis, s.P99Millis, s.Errors, s.Slow)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, load.ErrNoScans):
			continue
		case err != nil:
			s.Failure, outcome = err.Error(), fmt.Sprintf("failed: %q", err)
		}
		s.Case, s.System, s.Round = index, e.Name, round
		r.report.Samples = append(r.report.Samples, s)
		fmt.Fprintf(r.progress, "%6v  round %d/%d  %-7s %-34s %s\n", time.Since(began).Round(time.Second), round, r.Rounds, e.Name, c, outcome)
		if err := r.report.save(r.JSON); err != nil {
			return err
		}
	}
	return nil
}
