package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"syscall"
)

// driverGCPercent makes collections rare. The driver's heap is tiny, so at the
// default a client that allocates would collect constantly, on the servers' cores.
const driverGCPercent = 800

func main() {
	if err := dispatch(); err != nil {
		fmt.Fprintln(os.Stderr, "peerbench:", err)
		os.Exit(1)
	}
}

// dispatch makes this process the benchmark, or one node of an embedded peer.
func dispatch() error {
	if spec := os.Getenv(nodeVariable); spec != "" {
		return serveNode(spec)
	}
	debug.SetGCPercent(driverGCPercent)
	// A closed pipe would otherwise end the program before it has cleaned up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	return newCommand().ExecuteContext(ctx)
}

// run holds the race, and prints the report to out and progress to progress.
func run(ctx context.Context, opts options, out, progress io.Writer) (err error) {
	r, err := newRace(opts, progress)
	if err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp(opts.Dir, "peerbench-"); err != nil {
		return fmt.Errorf("make a directory for the nodes' data: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()

	if opts.CPUProfile != "" {
		profile, err := os.Create(opts.CPUProfile)
		if err != nil {
			return fmt.Errorf("--cpuprofile: %w", err)
		}
		defer profile.Close()
		if err := pprof.StartCPUProfile(profile); err != nil {
			return fmt.Errorf("--cpuprofile: %w", err)
		}
		defer pprof.StopCPUProfile()
	}

	samples, err := r.run(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	rep := newReport(opts, r.systems, samples)
	write := rep.writeText
	if opts.JSON {
		write = rep.writeJSON
	}
	return errors.Join(write(out), rep.verdict())
}
