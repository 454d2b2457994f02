package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

type bench struct {
	binary, dir string
	only        string
	out         io.Writer

	// For the part "features".
	features    string
	rows        int
	rowDuration time.Duration

	// For the part "scale".
	keys                  int
	duration, settleLimit time.Duration
	restartFlags          string
}

func main() {
	b := bench{out: os.Stdout}
	flag.StringVar(&b.binary, "shoal", "./shoal", "the shoal `program`")
	flag.StringVar(&b.dir, "data", "/var/tmp", "the `directory` under which the nodes and the files are kept")
	flag.StringVar(&b.only, "only", "features,scale", "the `parts` to run")
	flag.StringVar(&b.features, "features", strings.Join(featureNames(), ","), "features: the `names` of those to time, beside the baselines")
	flag.IntVar(&b.rows, "rows", 100_000, "features: the `count` of keys with small values; a fiftieth as many have large ones")
	flag.DurationVar(&b.rowDuration, "row-duration", time.Second, "features: how long each closed loop is measured")
	flag.IntVar(&b.keys, "keys", 10_000_000, "scale: the final `count` of keys; the first stop is at a tenth of it")
	flag.DurationVar(&b.duration, "duration", 10*time.Second, "scale: how long each workload is measured")
	flag.DurationVar(&b.settleLimit, "settle", time.Minute, "scale: the longest wait for compactions to end")
	flag.StringVar(&b.restartFlags, "restart-flags", "--memory 96MB", "scale: the `flags` of shoal serve for a last round on the same data; empty for no such round")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "featurebench:", err)
		os.Exit(1)
	}
}

func (b bench) run(ctx context.Context) error {
	parts, err := choose("--only", b.only, []string{"features", "scale"})
	if err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp(b.dir, "featurebench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	// The driver shares its cores with the nodes.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	if slices.Contains(parts, "features") {
		if err := b.timeFeatures(ctx); err != nil {
			return err
		}
	}
	if slices.Contains(parts, "scale") {
		return b.scale(ctx)
	}
	return nil
}

// choose splits a flag's list, all of which must be known.
func choose(flagName, list string, known []string) ([]string, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s has the unknown name %q: choose from %s", flagName, name, strings.Join(known, ", "))
		}
	}
	return names, nil
}
