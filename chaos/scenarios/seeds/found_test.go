package seeds

import (
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

// Each test in this file is a random run that once failed, cut down to its cause.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A wiped coordinator knows of the old value only from the version, whose entry
// is old enough to be pruned.
func TestAWipedCoordinatorReplacesAnOldValue(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(1).Bucket("default")
		must(t, b.Put(t.Context(), "k", []byte("old"), client.All))
		c.Reclaim()
		e, err := b.Read(t.Context(), "k")
		must(t, err)

		// With slow links, node 1 learns the epoch well before it is refilled.
		c.Delay(0, 1, 300*time.Millisecond)
		c.Delay(2, 1, 300*time.Millisecond)
		c.Wipe(1)
		for !c.Status(1).Up {
			time.Sleep(10 * time.Millisecond)
		}
		c.Partition([]int{1})
		if held := c.Replica(1, "default", "k"); !held.Record.Empty() {
			t.Fatalf("node 1 already has %v", held)
		}
		_, err = c.Client(1).Bucket("default").Write(t.Context(), "k", []byte("new"), e.Version, client.One)
		must(t, err)
		c.Heal()
		c.Converge()
		if v, err := b.Get(t.Context(), "k"); string(v) != "new" {
			t.Errorf("got %q, %v; node 0 has %v", v, err, c.Replica(0, "default", "k"))
		}
	})
}
