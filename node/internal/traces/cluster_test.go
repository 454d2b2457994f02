package traces

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func expectEverywhere(t *testing.T, c *chaos.Cluster, values ...string) {
	t.Helper()
	for _, i := range c.Owners(wire.DefaultBucket, key) {
		if held := c.Replica(i, wire.DefaultBucket, key); !slices.Equal(valuesOf(held.Record), values) {
			t.Errorf("%s holds %v, want %q", c.Name(i), held, values)
		}
	}
}

// If the client tried another owner, the Put would end while its first copy
// could still land, and replace a write that began later.
func TestAPutThatMayHaveLandedIsNotSentAgain(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0).Bucket(wire.DefaultBucket)
		must(t, b.Put(t.Context(), key, []byte("first"), client.All))
		c.Pause(0)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
		defer cancel()
		if err := b.Put(ctx, key, []byte("stuck")); !errors.Is(err, client.ErrIndeterminate) || ctx.Err() != nil {
			t.Errorf("the put gave %v, want an indeterminate end with time left for another try", err)
		}
		expectEverywhere(t, c, "first")
	})
}

func TestAPutThatLandsAfterItsDeadlineReplacesNothing(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		slow, other := c.Client(0).Bucket(wire.DefaultBucket), c.Client(1).Bucket(wire.DefaultBucket)
		must(t, slow.Put(t.Context(), key, []byte("first"), client.All))
		must(t, other.Put(t.Context(), key, []byte("second"), client.All))
		c.Pause(0)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := slow.Put(ctx, key, []byte("stuck")); !errors.Is(err, client.ErrIndeterminate) {
			t.Fatalf("the put gave %v", err)
		}
		must(t, other.Put(t.Context(), key, []byte("newer")))
		c.Resume(0)
		c.Converge()
		expectEverywhere(t, c, "newer")
	})
}

// If node 0 pruned the value, its next write would still cover that value's
// dot, and so remove it from the others.
func TestAFastClockRemovesNoLiveValue(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0).Bucket(wire.DefaultBucket)
		must(t, b.Put(t.Context(), key, []byte("expiring"), client.TTL(time.Hour), client.All))
		c.Skew(0, 24*time.Hour)
		c.Reclaim()
		_, err := b.Write(t.Context(), key, []byte("sibling"), "", client.All)
		must(t, err)
		expectEverywhere(t, c, "expiring", "sibling")
		e, err := b.Read(t.Context(), key)
		if must(t, err); len(e.Values) != 2 {
			t.Errorf("the node with the fast clock reads %v", e.Values)
		}
	})
}

// The value is on nodes 0 and 1. With 0 wiped and 1 cut off, no owner in reach
// can tell the delete what it must replace.
func TestAWipedOwnerDoesNotCompleteTheQuorumOfADelete(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		c.Stop(2)
		must(t, c.Client(0).Bucket(wire.DefaultBucket).Put(t.Context(), key, []byte("v")))
		c.Partition([]int{1})
		c.Wipe(0)
		c.Restart(2)
		time.Sleep(time.Minute)
		b := c.Client(2).Bucket(wire.DefaultBucket)
		must(t, b.Put(t.Context(), "another key", nil, client.W(2), client.Sloppy))
		for _, i := range []int{0, 2} {
			if c.Client(i).Bucket(wire.DefaultBucket).Delete(t.Context(), key) == nil {
				t.Errorf("%s acknowledged a delete that cannot replace the value", c.Name(i))
			}
		}
		c.Heal()
		c.Converge()
		must(t, b.Delete(t.Context(), key))
		c.Converge()
		expectEverywhere(t, c)
	})
}
