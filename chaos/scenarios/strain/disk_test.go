package strain

import (
	"fmt"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func TestDeletesReachAFullDiskPastTheWritesThatItRefuses(t *testing.T) {
	for name, configure := range map[string]func(int, *node.Config){
		"in hints":     func(_ int, c *node.Config) { c.RepairInterval = -1 },
		"in exchanges": func(_ int, c *node.Config) { c.HintBytes = -1 },
	} {
		t.Run(name, func(t *testing.T) {
			chaos.Run(t, chaos.Config{Configure: configure}, func(t *testing.T, c *chaos.Cluster) {
				const full = 2
				ctx, b := t.Context(), c.Client(0).Bucket(bucket)
				// More than a batch of the new keys sort before the old.
				old, refused := numbered("old", 40), numbered("new", 300)
				each(t, old, func(key string) error { return b.Put(ctx, key, []byte("v"), client.All) })
				c.FillDisk(full)
				c.Stop(full)
				each(t, refused, func(key string) error { return b.Put(ctx, key, []byte("v")) })
				each(t, old, func(key string) error { return b.Delete(ctx, key) })
				c.Restart(full)
				await(t, "the deletes", 30*time.Second, func() bool { return c.Status(full).Tombstones == int64(len(old)) })
				if s := c.Status(full); s.Keys != 0 {
					t.Errorf("the full member reports %v", s)
				}
				wantError(t, c.Client(0).Repair(ctx, nil), client.ErrUnavailable, "disk is nearly full")

				c.FreeDisk(full)
				await(t, "the writes", 30*time.Second, func() bool { return c.Status(full).Keys == int64(len(refused)) && hints(c) == 0 })
			})
		})
	}
}

func TestABrieflyFullDiskUnderLoadLeavesNothingBehind(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := routed(t, c).Bucket(bucket)
		put := func(prefix string, level client.Level) *steady {
			return steadily(t, 20*time.Millisecond, func(i int) error { return b.Put(t.Context(), fmt.Sprint(prefix, i), []byte("v"), level) })
		}
		load := put("k", client.Quorum)
		c.FillDisk(2)
		time.Sleep(20 * time.Second)
		if held := hints(c); held < 500 {
			t.Fatalf("only %d hints were kept for the full member", held)
		}
		c.FreeDisk(2)
		await(t, "the hints to drain", 5*time.Second, func() bool { return hints(c) == 0 })
		strict := put("all", client.All)
		time.Sleep(5 * time.Second)
		load.want(t, "writes", 1, 10*time.Millisecond)
		strict.want(t, "writes to all owners", 1, 10*time.Millisecond)
		c.Converge()
		if problems := status(t, c.Client(0)).Problems; len(problems) > 0 || hints(c) > 0 {
			t.Errorf("%d hints are left, and the problems %q", hints(c), problems)
		}
	})
}

func TestFullDisksStillAgreeOnConfigsAndAdvanceTheEpoch(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		ctx, cl := t.Context(), routed(t, c)
		must(t, cl.CreateBucket(ctx, "logs", client.BucketConfig{}))
		must(t, cl.Bucket("logs").Put(ctx, "k", []byte("v"), client.All))
		must(t, cl.Bucket(bucket).Put(ctx, "k", []byte("v"), client.All))
		for _, i := range c.Others() {
			c.FillDisk(i)
		}
		wantError(t, cl.Bucket(bucket).Put(ctx, "more", []byte("v")), client.ErrUnavailable, "disk is nearly full")

		must(t, cl.DropBucket(ctx, "logs"))
		must(t, cl.Bucket(bucket).Delete(ctx, "k"))
		c.Reclaim()
		for _, i := range c.Others() {
			if s := c.Status(i); !s.DiskFull || s.Keys+s.Tombstones > 0 || s.Counters.RecordsDropped != 1 {
				t.Errorf("a member reports %v", s)
			}
		}
	})
}
