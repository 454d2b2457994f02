package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/node"
)

// join imports keys into three nodes, adds a fourth at rest, and then a fifth
// under load. A fill under load mostly rests, so the fifth has half the others'
// weight, which keeps the run within four minutes.
func (b bench) join(ctx context.Context) error {
	keys := b.count(1_000_000)
	data, err := load.NewDataset(keys, valueBytes)
	if err != nil {
		return err
	}
	return b.with(ctx, []string{"--weight=2"}, func(c *cluster) error {
		began := time.Now()
		err := c.client.Bucket(wire.DefaultBucket).PutMany(ctx, data.All())
		imported := time.Since(began)
		if err := cmp.Or(err, c.client.Wait(ctx), sleep(ctx, b.time(5*time.Second))); err != nil {
			return err
		}
		importRate := float64(keys) / imported.Seconds()
		fmt.Fprintf(b.out, "import of %d keys into three nodes: %v, %.0f keys/s\n", keys, imported.Round(time.Millisecond), importRate)

		idle, err := c.grow(ctx, "d")
		if err != nil {
			return err
		}
		if idle.copies != int64(keys)*node.DefaultN {
			return fmt.Errorf("after the join the members hold %d copies of %d keys", idle.copies, keys)
		}
		// No join can do with less than the newcomer's even share of the copies.
		share := float64(node.DefaultN) / float64(len(c.Nodes))
		rate := float64(idle.records) / idle.took.Seconds()
		fmt.Fprintf(b.out, "join of a fourth, at rest: %v\n", idle)
		fmt.Fprintf(b.out, "  %d records moved, %.2fx the least possible\n", idle.records, float64(idle.records)/(share*float64(keys)))
		fmt.Fprintf(b.out, "  %.1f MB of messages, %.2fx the bare keys and values of that least\n", float64(idle.bytes)/1e6, float64(idle.bytes)/(share*float64(data.Bytes())))
		fmt.Fprintf(b.out, "  %.0f records/s over the whole change, %.2fx the import rate\n", rate, rate/importRate)

		if err := sleep(ctx, b.time(5*time.Second)); err != nil {
			return err
		}
		half, err := b.halfLoad(ctx, c, data, 20*time.Second)
		if err != nil {
			return err
		}
		var loaded growth
		err = half.during(ctx, "join of a fifth, of half the weight,", func() (err error) {
			loaded, err = c.grow(ctx, "e", "--weight=1")
			return err
		})
		if err == nil {
			fmt.Fprintf(b.out, "  %v; %d records moved\n", loaded, loaded.records-idle.records)
		}
		return err
	})
}

// A growth is the outcome of a join. Its times count from the start of the process.
type growth struct {
	// filled is when the newcomer became a full owner, and took when the former
	// owners had handed over and dropped their copies.
	filled, took time.Duration
	// records and bytes are all that the members have ever moved.
	records, bytes uint64
	copies         int64
}

func (g growth) String() string {
	return fmt.Sprintf("filled in %v, handed over and dropped in %v more", g.filled.Round(time.Millisecond), (g.took - g.filled).Round(time.Millisecond))
}

// grow adds a node, and waits until no member has anything left to do for it.
func (c *cluster) grow(ctx context.Context, name string, flags ...string) (g growth, err error) {
	began := time.Now()
	if _, err := c.Join(name, flags...); err != nil {
		return g, err
	}
	err = c.await(ctx, name+" to join", func(s *wire.ClusterStatus) bool {
		if !slices.ContainsFunc(s.Members, func(m *wire.MemberStatus) bool { return m.Name == name && m.State == wire.MemberStatus_ACTIVE }) {
			return false
		}
		g = growth{filled: cmp.Or(g.filled, time.Since(began)), took: time.Since(began)}
		for _, m := range s.Members {
			g.records, g.bytes, g.copies = g.records+m.Counters.GetRecordsMoved(), g.bytes+m.Counters.GetMoveBytes(), g.copies+m.Keys
		}
		return !s.Changing && !slices.ContainsFunc(s.Members, func(m *wire.MemberStatus) bool { return !m.Settled })
	})
	return g, err
}
