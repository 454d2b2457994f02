package main

import (
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// options is the command line. The JSON report repeats what shapes the figures.
type options struct {
	Systems    []string      `json:"-"`
	Workloads  []string      `json:"workloads"`
	Callers    int           `json:"callers"`
	Keys       int           `json:"keys"`
	ValueBytes int           `json:"value_bytes"`
	Rounds     int           `json:"rounds"`
	Warmup     time.Duration `json:"warmup_ns"`
	Duration   time.Duration `json:"duration_ns"`
	Dir        string        `json:"-"`
	Shoal      string        `json:"-"`
	CPUProfile string        `json:"-"`
	JSON       bool          `json:"-"`
}

func newCommand() *cobra.Command {
	var opts options
	cmd := &cobra.Command{
		Use:           "peerbench",
		Short:         "Race three-node Shoal against etcd, NATS KV and Valkey on this machine",
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return run(cmd.Context(), opts, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	systems := []string{shoalName, "etcd", "nats"}
	if _, err := exec.LookPath(valkeyProgram); err == nil {
		systems = append(systems, "valkey")
	}
	f := cmd.Flags()
	f.StringSliceVar(&opts.Systems, "systems", systems, "systems to race, from "+systemNames()+"; valkey needs "+valkeyProgram+" on PATH")
	f.StringSliceVar(&opts.Workloads, "workloads", []string{"writes", "50/50", "reads"}, "workloads to run in each turn")
	f.IntVar(&opts.Callers, "callers", 256, "operations under way at once")
	f.IntVar(&opts.Keys, "keys", 50_000, "keys to preload and then choose from")
	f.IntVar(&opts.ValueBytes, "value-bytes", 100, "size of each value")
	f.IntVar(&opts.Rounds, "rounds", 5, "turns that each system gets")
	f.DurationVar(&opts.Warmup, "warmup", time.Second, "unmeasured load before each measurement")
	f.DurationVar(&opts.Duration, "duration", 5*time.Second, "length of each measurement")
	// Not the temporary directory: that is often held in memory, where a sync is free.
	f.StringVar(&opts.Dir, "data", "/var/tmp", "existing directory, on the disk to measure, to make a scratch directory in")
	f.StringVar(&opts.Shoal, "shoal", "", "shoal program to run (default: build it from this checkout)")
	f.StringVar(&opts.CPUProfile, "cpuprofile", "", "file for a CPU profile of the driver and clients, labelled by system")
	f.BoolVar(&opts.JSON, "json", false, "print the report as JSON, with every round's figures")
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
