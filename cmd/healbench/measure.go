package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/client/wire"
)

const (
	residentKeys = 50_000
	missedKeys   = 200_000
)

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// settle waits until the nodes have flushed what was written.
func (b bench) settle(ctx context.Context) error { return sleep(ctx, b.time(15*time.Second)) }

// idle measures the CPU of a cluster at rest, over more than one epoch.
func (b bench) idle(ctx context.Context) error {
	return b.with(ctx, nil, func(c *cluster) error {
		_, _, err := c.fill(ctx, "", b.count(residentKeys))
		if err := cmp.Or(err, b.settle(ctx)); err != nil {
			return err
		}
		used := make([]time.Duration, len(c.Nodes))
		add := func(sign time.Duration) error {
			for i, n := range c.Nodes {
				usage, err := n.Usage()
				if used[i] += sign * usage.CPU; err != nil {
					return err
				}
			}
			return nil
		}
		window := b.time(65 * time.Second)
		if err := cmp.Or(add(-1), sleep(ctx, window), add(1)); err != nil {
			return err
		}
		fmt.Fprintf(b.out, "idle for %v with %d keys, per node:", window, b.count(residentKeys))
		for _, cpu := range used {
			fmt.Fprintf(b.out, " %.2f%%", 100*cpu.Seconds()/window.Seconds())
		}
		fmt.Fprintln(b.out, " of a core")
		return nil
	})
}

// repair times "shoal repair" of ten differing keys. Hints, sweeps and routine
// exchanges are kept out of it, or they would have mended the difference first.
func (b bench) repair(ctx context.Context, keys int) error {
	const differing = 10
	keys = b.count(keys)
	return b.with(ctx, []string{"--hint-bytes=off", "--repair-interval=24h", "--epoch-interval=24h"}, func(c *cluster) error {
		_, _, err := c.fill(ctx, "", keys)
		swept := func(s *wire.ClusterStatus) bool { return len(s.EpochHeldBy) == 0 }
		if err := cmp.Or(err, c.client.Wait(ctx), c.await(ctx, "the first sweeps", swept)); err != nil {
			return err
		}
		_, err = c.miss(ctx, differing)
		if err := cmp.Or(err, c.Nodes[lagging].Restart()); err != nil {
			return err
		}
		err = c.await(ctx, "the node to start", func(s *wire.ClusterStatus) bool {
			return s.AllUp && s.Members[lagging].Counters.GetScrubs() > 0
		})
		if err != nil {
			return err
		}
		before, err := loopbackBytes()
		if err != nil {
			return err
		}
		var last *wire.RepairProgress
		began := time.Now()
		err = c.client.Repair(ctx, func(p *wire.RepairProgress) { last = p })
		took := time.Since(began)
		after, readErr := loopbackBytes()
		if err := cmp.Or(err, readErr, c.awaitKeys(ctx, keys+differing)); err != nil {
			return err
		}
		fmt.Fprintf(b.out, "repair of %d keys among %d: %v, %d records moved, %d KB of messages, %d KB on loopback\n",
			differing, keys, took.Round(time.Millisecond), last.RecordsExchanged, last.ExchangeBytes/1000, (after-before)/1000)
		return nil
	})
}

// loopbackBytes counts all of the machine's loopback traffic, headers included.
func loopbackBytes() (int64, error) {
	text, err := os.ReadFile("/sys/class/net/lo/statistics/tx_bytes")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
}

// catchUp times a node from the start of its process until it holds every write
// that it missed.
func (b bench) catchUp(ctx context.Context) error {
	return b.with(ctx, nil, func(c *cluster) error {
		missed := b.count(missedKeys)
		wrote, err := c.miss(ctx, missed)
		if err != nil {
			return err
		}
		began := time.Now()
		if err := cmp.Or(c.Nodes[lagging].Restart(), c.awaitKeys(ctx, missed)); err != nil {
			return err
		}
		took := time.Since(began)
		fmt.Fprintf(b.out, "catch-up on %d writes: written in %v, caught up in %v, %.2fx as fast\n",
			missed, wrote.Round(time.Millisecond), took.Round(time.Millisecond), wrote.Seconds()/took.Seconds())
		return nil
	})
}

// catchUpUnderLoad compares clients' latency at half of peak load, before and
// while a node catches up.
func (b bench) catchUpUnderLoad(ctx context.Context) error {
	return b.with(ctx, nil, func(c *cluster) error {
		resident, missed := b.count(residentKeys), b.count(missedKeys)
		data, _, err := c.fill(ctx, "", resident)
		if err != nil {
			return err
		}
		half, err := b.halfLoad(ctx, c, data, time.Minute)
		if err != nil {
			return err
		}
		_, err = c.miss(ctx, missed)
		if err := cmp.Or(err, b.settle(ctx)); err != nil {
			return err
		}
		return half.during(ctx, fmt.Sprintf("catch-up on %d writes", missed), func() error {
			return cmp.Or(c.Nodes[lagging].Restart(), c.awaitKeys(ctx, resident+missed))
		})
	})
}
