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
	// A closed pipe would otherwise end the program before it has cleaned up. It is no
	// reason to stop either: a write to a node that was killed raises the same signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return newCommand().ExecuteContext(ctx)
}

// run prints the report to out, and progress to progress.
func run(ctx context.Context, opts options, out, progress io.Writer) error {
	var rep *report
	var err error
	if opts.From != "" {
		rep, err = readReport(opts.From)
	} else {
		rep, err = hold(ctx, opts, progress)
	}
	if err != nil {
		return err
	}
	rows := rep.rows()
	_, err = io.WriteString(out, rep.markdown(rows))
	if opts.Chart != "" {
		err = errors.Join(err, os.WriteFile(opts.Chart, []byte(chart(rows)), 0o666))
	}
	return errors.Join(err, verdict(rows))
}

// hold holds the race.
func hold(ctx context.Context, opts options, progress io.Writer) (_ *report, err error) {
	r, err := newRace(opts, progress)
	if err != nil {
		return nil, err
	}
	if r.dir, err = os.MkdirTemp(opts.Dir, "peerbench-"); err != nil {
		return nil, fmt.Errorf("make a directory for the nodes' data: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()

	if opts.CPUProfile != "" {
		profile, err := os.Create(opts.CPUProfile)
		if err != nil {
			return nil, fmt.Errorf("--cpuprofile: %w", err)
		}
		defer profile.Close()
		if err := pprof.StartCPUProfile(profile); err != nil {
			return nil, fmt.Errorf("--cpuprofile: %w", err)
		}
		defer pprof.StopCPUProfile()
	}
	if err := r.run(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return r.report, nil
}
