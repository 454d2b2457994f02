// Bulkbench measures the bulk commands of the shoal program, on three nodes
// that are real processes, beside the load driver's rate for new keys. It needs
// Linux, and an otherwise idle machine.
//
//	go build -o shoal ./cmd/shoal && go run ./cmd/bulkbench --shoal ./shoal
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

func main() {
	b := bench{out: os.Stdout}
	flag.StringVar(&b.binary, "shoal", "./shoal", "the shoal `program`")
	flag.StringVar(&b.dir, "data", "/var/tmp", "the `directory` under which the nodes and the files are kept")
	flag.IntVar(&b.rows, "rows", 1_000_000, "the `count` of keys")
	flag.Parse()
	debug.SetGCPercent(800) // the driver shares its cores with the nodes
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bulkbench:", err)
		os.Exit(1)
	}
}
