// Healbench measures how a three-node Shoal cluster of real processes heals:
// what it costs at rest, how quickly it repairs a small difference, and how a
// member catches up. It also measures a join and a query. It needs Linux, and an
// otherwise idle machine.
//
//	go build -o shoal ./cmd/shoal && go run ./cmd/healbench --shoal ./shoal
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

func main() {
	binary := flag.String("shoal", "./shoal", "the shoal `program`")
	dir := flag.String("data", "/var/tmp", "the `directory` under which the nodes keep their data")
	only := flag.String("only", "idle,repair,catchup,loaded,join,query", "the `measurements` to make")
	scale := flag.Float64("scale", 1, "a `factor` for every count and duration")
	flag.Parse()
	debug.SetGCPercent(800) // the driver shares its cores with the nodes
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, bench{binary: *binary, dir: *dir, scale: *scale, out: os.Stdout}, strings.Split(*only, ","))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "healbench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, b bench, names []string) error {
	measurements := map[string]func(context.Context) error{
		"idle":    b.idle,
		"repair":  func(ctx context.Context) error { return errors.Join(b.repair(ctx, 100_000), b.repair(ctx, 1_000_000)) },
		"catchup": b.catchUp,
		"loaded":  b.catchUpUnderLoad,
		"join":    b.join,
		"query":   b.query,
	}
	if i := slices.IndexFunc(names, func(name string) bool { return measurements[name] == nil }); i >= 0 {
		return fmt.Errorf("unknown measurement %q: choose from idle, repair, catchup, loaded, join and query", names[i])
	}
	for _, name := range names {
		if err := measurements[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
