package chaos_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func TestMembersComeAndGo(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		const keys = 50
		cl := c.Client(0)
		must(t, cl.EnsureBucket(t.Context(), "wide", client.BucketConfig{N: 4}))
		for k := range keys {
			must(t, cl.Bucket("wide").Put(t.Context(), fmt.Sprint(k), []byte("v")))
		}
		want := func(members ...int) {
			t.Helper()
			c.Converge()
			held := c.Replicas("wide")
			if !slices.Equal(c.Members(), members) || len(held) != keys || len(held["0"]) != min(4, len(members)) {
				t.Fatalf("the members are %v with %d keys, and %v hold the first; want %v", c.Members(), len(held), held["0"], members)
			}
		}

		added := c.Add(chaos.Zone("east"), chaos.Weight(2))
		status, err := cl.Status(t.Context())
		if must(t, err); added != 3 || status.Changing || status.Members[3].Zone != "east" || status.Members[3].Weight != 2 {
			t.Fatalf("node %d was added: %v", added, status)
		}
		c.BeginAdd()
		c.BeginAdd()
		want(0, 1, 2, 3, 4, 5)

		c.Remove(0)
		if err := c.Node(0).Err(); !errors.Is(err, node.ErrRemoved) || !c.Removed(0) {
			t.Errorf("the node that left stopped with %v", err)
		}
		c.Crash(1)
		c.Remove(1)
		c.Restart(1)
		want(2, 3, 4, 5)

		c.Replace(2)
		after, err := cl.Status(t.Context())
		if must(t, err); after.Members[0].Name != "n2" || after.Members[0].Id == status.Members[2].Id {
			t.Errorf("n2 is not a new member: %v", after.Members[0])
		}
		c.Reclaim()
		want(2, 3, 4, 5)
	})
}

func TestDifferencesLookAtEveryBucket(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		cl := c.Client(0)
		must(t, cl.EnsureBucket(t.Context(), "other", client.BucketConfig{}))
		c.Converge()
		c.Partition([]int{2})
		must(t, cl.Bucket("other").Put(t.Context(), "k", []byte("v")))
		if lines := c.Differences(); len(lines) != 1 || !strings.HasPrefix(lines[0], `"k" in other: `) {
			t.Errorf("the differences are %q", lines)
		}
	})
}
