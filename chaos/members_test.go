package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/nemesis"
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

func TestPlayUndoesEachChangeOfMembers(t *testing.T) {
	for kind, want := range map[nemesis.Kind]chaos.Changes{
		nemesis.Join:    {Joined: 1, Left: 1},
		nemesis.Leave:   {Joined: 1, Left: 1},
		nemesis.Remove:  {Joined: 1, Lost: 1},
		nemesis.Replace: {Replaced: 1},
	} {
		t.Run(string(kind), func(t *testing.T) {
			chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
				r, fault := c.Record(), nemesis.Fault{Kind: kind, End: 6 * time.Second, Nodes: []int{1}}
				if kind == nemesis.Join {
					fault.Nodes[0] = 3
				}
				var during []int
				r.Play(nemesis.Schedule{Faults: []nemesis.Fault{fault}}, func(context.Context) {
					time.Sleep(5 * time.Second)
					during = c.Members()
				})
				wantDuring := map[nemesis.Kind]int{nemesis.Join: 4, nemesis.Leave: 2, nemesis.Remove: 2, nemesis.Replace: 3}[kind]
				if len(during) != wantDuring || !slices.Equal(c.Members(), []int{0, 1, 2}) || r.Changes() != want {
					t.Errorf("the members were %v, and are %v after %+v", during, c.Members(), r.Changes())
				}
			})
		})
	}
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
