package main

import (
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// options is the command line.
type options struct {
	Systems, Suites []string
	// given has the dimensions that were on the command line. They replace a suite's.
	given      shape
	Rounds     int
	Dir, Shoal string
	CPUProfile string
	JSON, From string
	Chart      string
}

func newCommand() *cobra.Command {
	var opts options
	var warmup, duration time.Duration
	cmd := &cobra.Command{
		Use:   "peerbench",
		Short: "Race Shoal against etcd, NATS KV and Valkey on this machine",
		Long: `Race Shoal against etcd, NATS KV and Valkey on this machine.

Every combination of the listed dimensions is a case. A suite is a set of cases;
a dimension that is given with it replaces the suite's own.`,
		Example: `  peerbench --suites all --json run.json --chart run.svg
  peerbench --suites million --systems shoal,nats --workloads writes
  peerbench --callers 1,16 --value-bytes 100,4096 --values text,random
  peerbench --from run.json --chart run.svg`,
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("warmup") {
				opts.given.warmup = &warmup
			}
			if cmd.Flags().Changed("duration") {
				opts.given.duration = &duration
			}
			return run(cmd.Context(), opts, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	systems := []string{shoalName, "etcd", "nats"}
	if _, err := exec.LookPath(valkeyProgram); err == nil {
		systems = append(systems, "valkey")
	}
	f, given := cmd.Flags(), &opts.given
	f.SortFlags = false
	f.StringSliceVar(&opts.Systems, "systems", systems, "systems to race, from "+systemNames()+"; valkey needs "+valkeyProgram+" on PATH")
	f.StringSliceVar(&opts.Suites, "suites", nil, "all, or some of "+suiteNames()+"; Valkey runs only in cached")
	f.StringSliceVar(&given.workloads, "workloads", nil, "writes, 50/50, reads, "+readsAtOne+", inserts, or ycsb-a to ycsb-f (default writes,50/50,reads)")
	f.IntSliceVar(&given.callers, "callers", nil, "operations under way at once (default 256; at a fixed rate, so many that none waits for another)")
	f.IntSliceVar(&given.keys, "keys", nil, "keys to preload and then choose from (default 50000, or as many as fit in 256 MiB)")
	f.IntSliceVar(&given.valueBytes, "value-bytes", nil, "size of each value (default 100)")
	f.StringSliceVar(&given.kinds, "values", nil, "random or text (default random)")
	f.StringSliceVar(&given.distributions, "distributions", nil, "uniform, zipfian or latest (default: the workload's own)")
	f.IntSliceVar(&given.nodes, "nodes", nil, "3 or 5; Shoal and NATS keep 3 copies with either (default 3)")
	f.IntSliceVar(&given.rates, "rates", nil, "requests to offer each second, or 0 for as many as possible (default 0; with a fault 2000)")
	f.StringSliceVar(&given.faults, "faults", nil, "none, kill or freeze: what befalls the leader, or a Shoal node, a quarter into the measurement (default none)")
	f.IntVar(&opts.Rounds, "rounds", 3, "turns that each system gets at each case")
	f.DurationVar(&warmup, "warmup", 0, "unmeasured load before each measurement (default 1s; in a suite 500ms)")
	f.DurationVar(&duration, "duration", 0, "length of each measurement (default 5s; in a suite 2s to 10s; with a fault 10s)")
	// Not the temporary directory: that is often held in memory, where a sync is free.
	f.StringVar(&opts.Dir, "data", "/var/tmp", "existing directory, on the disk to measure, to make a scratch directory in")
	f.StringVar(&opts.Shoal, "shoal", "", "shoal program to run (default: build it from this checkout)")
	f.StringVar(&opts.CPUProfile, "cpuprofile", "", "file for a CPU profile of the driver and clients, labelled by system")
	f.StringVar(&opts.JSON, "json", "", "file for every round's figures, kept up to date as the race goes")
	f.StringVar(&opts.Chart, "chart", "", "file for an SVG chart of Shoal against the better of etcd and NATS KV")
	f.StringVar(&opts.From, "from", "", "run nothing, and make the table and chart from this file of --json")
	cmd.MarkFlagsMutuallyExclusive("from", "json")
	return cmd
}

// resolve looks up each of the names that a list flag was given.
func resolve[T any](flag string, names []string, find func(string) (T, error)) ([]T, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("--%s is empty: name at least one", flag)
	}
	found := make([]T, len(names))
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("--%s names %q twice", flag, name)
		}
		var err error
		if found[i], err = find(name); err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
	}
	return found, nil
}
