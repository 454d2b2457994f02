package chaos_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

// onThree calls test with three nodes that all hold "k", and a bucket connected to node 0.
func onThree(t *testing.T, test func(t *testing.T, c *chaos.Cluster, b *client.Bucket)) {
	chaos.Run(t, chaos.Config{Seed: 1}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0).Bucket("default")
		must(t, b.Put(t.Context(), "k", []byte("old"), client.All))
		test(t, c, b)
	})
}

// wantHeld checks the values of "k" on nodes 0, 1 and 2.
func wantHeld(t *testing.T, c *chaos.Cluster, want string) {
	t.Helper()
	var held [][][]byte
	for i := range 3 {
		held = append(held, c.Replica(i, "default", "k").Values)
	}
	if got := fmt.Sprintf("%s", held); got != want {
		t.Errorf("the nodes hold %s, want %s", got, want)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

// timePut returns how long a write to all owners takes.
func timePut(t *testing.T, b *client.Bucket, options ...client.WriteOption) time.Duration {
	t.Helper()
	began := time.Now()
	must(t, b.With(client.All).Put(t.Context(), "k", []byte("new"), options...))
	return time.Since(began)
}

func TestFaultsThatHideAWriteFromOneNode(t *testing.T) {
	for name, f := range map[string]struct{ inflict, mend func(*chaos.Cluster) }{
		"Partition": {func(c *chaos.Cluster) { c.Partition([]int{2}) }, (*chaos.Cluster).Heal},
		"Cut":       {func(c *chaos.Cluster) { c.Cut(0, 2) }, (*chaos.Cluster).Heal},
		"Lose":      {func(c *chaos.Cluster) { c.Lose(0, 2, 1) }, (*chaos.Cluster).Heal},
		"Pause":     {func(c *chaos.Cluster) { c.Pause(2) }, func(c *chaos.Cluster) { c.Resume(2) }},
	} {
		t.Run(name, func(t *testing.T) {
			noRepair := func(_ int, c *node.Config) { c.RepairInterval = -1 } // or node 1 might pass the write on
			chaos.Run(t, chaos.Config{Configure: noRepair}, func(t *testing.T, c *chaos.Cluster) {
				b := c.Client(0).Bucket("default")
				must(t, b.Put(t.Context(), "k", []byte("old"), client.All))
				f.inflict(c)
				must(t, b.Put(t.Context(), "k", []byte("new")))
				time.Sleep(100 * time.Millisecond)
				wantHeld(t, c, "[[new] [new] [old]]")
				f.mend(c)
				time.Sleep(time.Millisecond) // too short for a hint: this is the message that was held back
				wantHeld(t, c, "[[new] [new] [new]]")
			})
		})
	}
}

func TestFaultsThatHideOnlyTheAnswer(t *testing.T) {
	for name, fault := range map[string]func(*chaos.Cluster){
		"Cut":                    func(c *chaos.Cluster) { c.Cut(2, 0) },
		"LoseReplies to a node":  func(c *chaos.Cluster) { c.LoseReplies(0, 2) },
		"LoseReplies to clients": func(c *chaos.Cluster) { c.LoseReplies(0, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			onThree(t, func(t *testing.T, c *chaos.Cluster, b *client.Bucket) {
				fault(c)
				wantError(t, b.Put(t.Context(), "k", []byte("new"), client.All), client.ErrIndeterminate)
				wantHeld(t, c, "[[new] [new] [new]]")
			})
		})
	}
}

func TestDelay(t *testing.T) {
	onThree(t, func(t *testing.T, c *chaos.Cluster, b *client.Bucket) {
		c.Delay(0, 2, 300*time.Millisecond)
		delayed := timePut(t, b)
		c.Heal()
		if healed := timePut(t, b); delayed != 300*time.Millisecond || healed != 0 {
			t.Errorf("a write took %v, and %v after Heal", delayed, healed)
		}
	})
}

func TestLoseStallsSomeRequests(t *testing.T) {
	onThree(t, func(t *testing.T, c *chaos.Cluster, b *client.Bucket) {
		c.Lose(0, 2, 0.1)
		const writes = 200
		stalled := 0
		for range writes {
			began := time.Now()
			if b.Put(t.Context(), "k", nil, client.All) != nil || time.Since(began) > 0 {
				stalled++
			}
		}
		if stalled == 0 || stalled == writes {
			t.Errorf("%d of %d writes stalled", stalled, writes)
		}
	})
}

func TestSlowDisk(t *testing.T) {
	onThree(t, func(t *testing.T, c *chaos.Cluster, b *client.Bucket) {
		c.SlowDisk(2, time.Second)
		synced, unsynced := timePut(t, b), timePut(t, b, client.NoSync)
		c.SlowDisk(2, 0)
		time.Sleep(5 * time.Second)
		if mended := timePut(t, b); synced < time.Second || unsynced != 0 || mended != 0 {
			t.Errorf("a write took %v, %v with NoSync, and %v on a mended disk", synced, unsynced, mended)
		}
	})
}

func TestFillDisk(t *testing.T) {
	onThree(t, func(t *testing.T, c *chaos.Cluster, b *client.Bucket) {
		c.FillDisk(2)
		wantError(t, b.Put(t.Context(), "k", []byte("longer"), client.All), client.ErrIndeterminate)
		time.Sleep(time.Millisecond) // the refusal may come before the other owner has the write
		wantHeld(t, c, "[[longer] [longer] [old]]")
		c.FreeDisk(2)
		c.Converge()
		wantHeld(t, c, "[[longer] [longer] [longer]]")
	})
}

func TestSkew(t *testing.T) {
	// In a larger cluster, the other nodes would overrule the clock.
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		c.Skew(0, -time.Hour)
		e, err := c.Client(0).Bucket("default").Write(t.Context(), "k", nil, "")
		must(t, err)
		if behind := time.Since(e.Info[0].Written); behind.Round(time.Second) != time.Hour {
			t.Errorf("node 0 dates a write %v back", behind)
		}
	})
}

func TestCrashLosesOnlyWhatWasNotSynced(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1, Seed: 1}, func(t *testing.T, c *chaos.Cluster) {
		lost := 0
		for i := range 8 { // a power cut may spare what was not synced
			b, key := c.Client(0).Bucket("default"), fmt.Sprint(i)
			must(t, b.Put(t.Context(), key, []byte("synced")))
			c.SlowDisk(0, time.Second)
			must(t, b.Put(t.Context(), key, []byte("not synced"), client.NoSync))
			if c.Crash(0); c.Node(0) != nil {
				t.Fatal("the node still runs")
			}
			c.SlowDisk(0, 0)
			c.Restart(0)
			switch held := c.Replica(0, "default", key); {
			case len(held.Values) != 1:
				t.Errorf("after a crash the node has %v", held)
			case string(held.Values[0]) == "synced":
				lost++
			}
		}
		if lost == 0 {
			t.Error("no crash lost an unsynced write")
		}
	})
}

func TestStopAndRestartLoseNothing(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		b, first := c.Client(0).Bucket("default"), c.Node(0)
		c.SlowDisk(0, time.Second)
		must(t, b.Put(t.Context(), "k", []byte("v"), client.NoSync))
		c.Stop(0)
		_, err := b.Get(t.Context(), "k")
		wantError(t, err, client.ErrUnavailable)
		c.Crash(0)
		c.Restart(0)
		second := c.Node(0)
		c.Restart(0)
		if held := c.Replica(0, "default", "k"); len(held.Values) != 1 || second == first || c.Node(0) == second {
			t.Errorf("the node has %v, or was not started anew", held)
		}
	})
}

func TestFaultsThatDestroyData(t *testing.T) {
	for name, f := range map[string]struct {
		inflict    func(*chaos.Cluster)
		othersKept int
	}{
		"Wipe":    {func(c *chaos.Cluster) { c.Wipe(1) }, 0},
		"Corrupt": {func(c *chaos.Cluster) { c.Corrupt(1, "default", "k") }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onThree(t, func(t *testing.T, c *chaos.Cluster, b *client.Bucket) {
				must(t, b.Put(t.Context(), "other", []byte("v"), client.All))
				c.Partition([]int{1})
				f.inflict(c)
				wantHeld(t, c, "[[old] [] [old]]")
				if other := c.Replica(1, "default", "other"); len(other.Values) != f.othersKept {
					t.Errorf("of another key, node 1 has %v", other)
				}
				c.Heal()
				c.Converge()
				wantHeld(t, c, "[[old] [old] [old]]")
				if status := c.Status(1); status.Counters.DamageFound == 0 {
					t.Errorf("node 1 counts no damage: %v", status)
				}
			})
		})
	}
}
