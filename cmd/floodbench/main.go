// Floodbench offers a Shoal cluster of real processes many times the load that it
// can serve. It reports what the nodes still serve, their memory, and how soon
// their latency is normal again. It needs Linux, and an otherwise idle machine.
//
//	go build -o shoal ./cmd/shoal && go run ./cmd/floodbench --shoal ./shoal
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"
)

func main() {
	b := bench{out: os.Stdout}
	flag.StringVar(&b.binary, "shoal", "./shoal", "the shoal `program`")
	flag.StringVar(&b.dir, "data", "/var/tmp", "the `directory` under which the nodes keep their data")
	flag.IntVar(&b.nodes, "nodes", 3, "the `number` of nodes")
	flag.IntVar(&b.keys, "keys", 50_000, "the `number` of keys")
	flag.IntVar(&b.valueBytes, "value-bytes", 100, "the `size` of a value")
	flag.StringVar(&b.workload, "workload", "writes", "the `mix`: writes, 50/50 or reads")
	flag.Float64Var(&b.factor, "factor", 10, "how many `times` the peak rate to offer")
	flag.DurationVar(&b.duration, "duration", time.Minute, "how long to offer it")
	flag.Parse()
	debug.SetGCPercent(800) // the driver shares its cores with the nodes
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "floodbench:", err)
		os.Exit(1)
	}
}
