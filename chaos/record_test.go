package chaos_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

// Every kind must be felt by a client that needs all three nodes, and no longer
// once it is mended.
func TestPlayInflictsAndMendsEachKind(t *testing.T) {
	for _, kind := range nemesis.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			onThree(t, func(t *testing.T, c *chaos.Cluster, b *client.Bucket) {
				r, troubled := c.Record(), false
				trouble := func() bool {
					began := time.Now()
					e, err := b.Write(t.Context(), fmt.Sprint("probe/", began), []byte("v"), "", client.All)
					return err != nil || time.Since(began) > 0 || e.Info[0].Written.After(began)
				}
				fault := nemesis.Fault{Kind: kind, End: 4 * time.Second, Nodes: []int{1}, Peers: []int{0}, Amount: time.Second, Share: 0.99}
				if kind == nemesis.Skew {
					fault.Nodes = []int{0, 1, 2} // the others would overrule one wrong clock
				}
				r.Play(nemesis.Schedule{Faults: []nemesis.Fault{fault}}, func(context.Context) {
					time.Sleep(2 * time.Second)
					troubled = trouble()
				})
				if damaged := r.Counters().DamageFound > 0; damaged != kind.Destroys() || !damaged && !troubled {
					t.Errorf("damage was found: %t; a write was troubled: %t", damaged, troubled)
				}
				if unsure := c.Status(1).UnsurePartitions; unsure > 0 {
					t.Errorf("node 1 is left unsure of %d partitions", unsure)
				}
				time.Sleep(15 * time.Second)
				if trouble() {
					t.Error("the trouble goes on")
				}
			})
		})
	}
}

func TestUnleashWaitsForItsWorkloads(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		var ended atomic.Int32
		slow := func(ctx context.Context) {
			<-ctx.Done()
			time.Sleep(time.Second)
			ended.Add(1)
		}
		began, first := time.Now(), []*node.Node{c.Node(0), c.Node(1), c.Node(2)}
		c.Unleash(nemesis.Config{Duration: 10 * time.Second, Kinds: []nemesis.Kind{nemesis.Crash}}, slow, slow)
		if took := time.Since(began); ended.Load() != 2 || took < 11*time.Second {
			t.Errorf("Unleash returned after %v, when %d workloads had ended", took, ended.Load())
		}
		if first[0] == c.Node(0) && first[1] == c.Node(1) && first[2] == c.Node(2) {
			t.Error("no node has crashed")
		}
	})
}

func TestCountersOutlastARestart(t *testing.T) {
	onThree(t, func(t *testing.T, c *chaos.Cluster, b *client.Bucket) {
		r := c.Record()
		_, err := b.Write(t.Context(), "k", []byte("sibling"), "", client.All)
		must(t, err)
		r.Play(nemesis.Schedule{Faults: []nemesis.Fault{{Kind: nemesis.Crash, End: time.Second, Nodes: []int{0, 1}}}})
		if own, all := c.Status(0).Counters.SiblingsMade, r.Counters().SiblingsMade; own != 0 || all != 3 {
			t.Errorf("node 0 counts %d siblings made and the recording %d, want 0 and 3", own, all)
		}
	})
}

// blackouts cuts every node's power a few times under the standard workload.
func blackouts(tb chaos.TB, lie bool) {
	c := chaos.Start(tb, chaos.Config{Seed: 1})
	schedule := nemesis.Schedule{Seed: 9}
	for i := range 3 {
		c.Disk(i).LieAboutSync(lie)
		at := time.Duration(3*i+2) * time.Second
		schedule.Faults = append(schedule.Faults, nemesis.Fault{Kind: nemesis.Crash, Start: at, End: at + time.Second, Nodes: []int{0, 1, 2}})
	}
	r := c.Record()
	r.Play(schedule, r.Mix(workload.Config{Pause: 30 * time.Millisecond}))
	r.Check()
}

func TestADiskThatLiesAboutSyncingIsCaught(t *testing.T) {
	if output := outputOf(t, func(tb chaos.TB) { blackouts(tb, false) }); output != "" {
		t.Errorf("on honest disks: %s", output)
	}
	wantOutput(t, outputOf(t, func(tb chaos.TB) { blackouts(tb, true) }),
		string(check.NothingLost), `#\d+ (put|write) ".*acknowledged`, "seed 9: 3 faults", `2.000s to +3.000s  crash n0,n1,n2`)
}

func TestAClusterThatNeverRepairsIsCaught(t *testing.T) {
	output := outputOf(t, func(tb chaos.TB) {
		c := chaos.Start(tb, chaos.Config{Seed: 1, Configure: func(_ int, c *node.Config) { c.RepairInterval, c.HintBytes = -1, -1 }})
		r := c.Record()
		r.Play(nemesis.Schedule{Faults: []nemesis.Fault{{Kind: nemesis.Crash, End: 5 * time.Second, Nodes: []int{2}}}}, r.Mix(workload.Config{}))
		r.Check()
	})
	wantOutput(t, output, "did not converge", "n2 has nothing")
}

func TestCheckHoldsTheCallerToItsRules(t *testing.T) {
	for want, second := range map[string]func(recorded *workload.Bucket, raw *client.Bucket) error{
		string(check.NothingInvented): func(_ *workload.Bucket, raw *client.Bucket) error {
			return raw.Put(context.Background(), "k", []byte("unrecorded"))
		},
		check.ErrNotUnique.Error(): func(recorded *workload.Bucket, _ *client.Bucket) error {
			return recorded.Put(context.Background(), "k", []byte("v"))
		},
	} {
		wantOutput(t, outputOf(t, func(tb chaos.TB) {
			c := chaos.Start(tb, chaos.Config{Nodes: 1})
			r := c.Record()
			b := r.Bucket(0)
			if b.Put(context.Background(), "k", []byte("v")) == nil && second(b, c.Client(0).Bucket("default")) == nil {
				r.Check()
			}
		}), want)
	}
}

func TestCheckWaitsForAWriteInDoubt(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		r := c.Record()
		b := r.Bucket(0)
		must(t, b.Put(t.Context(), "k", []byte("1")))
		c.SlowDisk(0, time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		time.AfterFunc(time.Millisecond, cancel)
		wantError(t, b.Put(ctx, "k", []byte("2")), client.ErrIndeterminate)
		r.Check()
		if deadline, _ := ctx.Deadline(); time.Now().Before(deadline) || r.History().Op(2).Outcome != history.Indeterminate {
			t.Errorf("Check returned %v before the deadline of %v", time.Until(deadline), r.History().Op(2))
		}
	})
}
