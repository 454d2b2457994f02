package chaos_test

import (
	"errors"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBothSidesOfAPartitionEndAsSiblings(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
		owners := c.Owners("default", "ann")
		left, right := c.Client(owners[0]).Bucket("default"), c.Client(owners[1]).Bucket("default")
		c.Partition(owners[:1])
		must(t, left.Put(t.Context(), "ann", []byte("tea"), client.Any))
		must(t, right.Put(t.Context(), "ann", []byte("milk"), client.Any))
		time.Sleep(10 * time.Minute)
		if err := left.Put(t.Context(), "ann", []byte("no")); !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("a quorum write on the small side gave %v", err)
		}
		if len(c.Differences()) != 1 {
			t.Errorf("the differences are %q", c.Differences())
		}
		c.Heal()
		c.Converge()
		for _, i := range owners {
			if held := c.Replica(i, "default", "ann"); len(held.Values) != 2 {
				t.Errorf("node %d has %v", i, held)
			}
		}
	})
}

func TestReclaimForgetsADelete(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0).Bucket("default")
		must(t, b.Put(t.Context(), "k", []byte("v")))
		c.Crash(2)
		must(t, b.Delete(t.Context(), "k"))
		c.Restart(2)
		c.Reclaim()
		if left := c.Replicas("default"); len(left) != 0 {
			t.Errorf("the replicas still hold %v", left)
		}
	})
}

func TestLostDataIsRefilled(t *testing.T) {
	faults := map[string]func(*chaos.Cluster){
		"Wipe":    func(c *chaos.Cluster) { c.Wipe(1) },
		"Corrupt": func(c *chaos.Cluster) { c.Corrupt(1, "default", "k") },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
				must(t, c.Client(0).Bucket("default").Put(t.Context(), "k", []byte("v"), client.All))
				fault(c)
				c.Converge()
				if held := c.Replica(1, "default", "k"); len(held.Values) != 1 || c.Status(1).Counters.DamageFound == 0 {
					t.Errorf("node 1 has %v, and the status %v", held, c.Status(1))
				}
			})
		})
	}
}

func TestOneNodeOnRealTime(t *testing.T) {
	t.Parallel()
	b := chaos.Start(t, chaos.Config{Nodes: 1}).Client(0).Bucket("default")
	must(t, b.Put(t.Context(), "k", []byte("v")))
	if v, err := b.Get(t.Context(), "k", client.All); string(v) != "v" {
		t.Errorf("got %q, %v", v, err)
	}
}
