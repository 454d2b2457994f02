package requests

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestEachLevelNeedsItsCountOfOwners(t *testing.T) {
	type options = []client.Option
	levels := map[string]struct {
		options       options
		reads, writes int
	}{
		"default":          {nil, 2, 2},
		"One":              {options{client.One}, 1, 1},
		"Quorum":           {options{client.Quorum}, 2, 2},
		"All":              {options{client.All}, 3, 3},
		"R1 W3":            {options{client.R(1), client.W(3)}, 1, 3},
		"R3 W1":            {options{client.R(3), client.W(1)}, 3, 1},
		"NoSync":           {options{client.NoSync}, 2, 2},
		"count over level": {options{client.All, client.W(2)}, 3, 2},
		"level over count": {options{client.R(3), client.W(3), client.One}, 1, 1},
		"Sloppy cleared":   {options{client.Sloppy, client.All}, 3, 3},
		"Any cleared":      {options{client.Any, client.Quorum}, 2, 2},
	}
	// Hints are on, and two members are free to stand in: they must never count.
	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
		ctx, owners := t.Context(), c.Owners(bucket, "k")
		keys := slices.DeleteFunc(numbered("k", 4000), func(key string) bool {
			return !slices.Equal(c.Others(c.Owners(bucket, key)...), c.Others(owners...))
		})
		var refused []string
		for up := 3; up >= 1; up-- {
			isolate(c, owners[up:]...)
			for _, coordinator := range []int{owners[0], c.Others(owners...)[0]} {
				base := via(t, c, coordinator)
				for name, level := range levels {
					b, key := base.With(level.options...), keys[0]
					keys = keys[1:]
					if _, err := b.Get(ctx, key); level.reads <= up {
						wantError(t, err, client.ErrNotFound)
					} else {
						wantError(t, err, client.ErrUnavailable, key)
						wantLevel(t, c, err, level.reads, up, owners[up:]...)
					}
					if err := b.Put(ctx, key, []byte(name)); level.writes <= up {
						must(t, err)
						wantRead(t, b.With(client.R(up)), key, name)
					} else {
						wantError(t, err, client.ErrUnavailable, key)
						wantLevel(t, c, err, level.writes, up, owners[up:]...)
						wantError(t, b.Delete(ctx, key), client.ErrUnavailable)
						refused = append(refused, key)
					}
					if t.Failed() {
						t.Fatalf("at %s, through node %d, with the owners %v up", name, coordinator, owners[:up])
					}
				}
			}
		}
		strict := via(t, c, owners[0]).With(client.All)
		must(t, strict.Put(ctx, "k", nil, client.One)) // the call's option beats the handle's
		must(t, strict.Put(ctx, "k", nil, client.Sloppy))
		wantError(t, strict.Put(ctx, "k", nil), client.ErrUnavailable)

		c.Heal()
		c.Converge()
		for _, key := range refused {
			wantNowhere(t, c, key)
		}
	})
}

func TestLevelsCountTheMembersThatThereAre(t *testing.T) {
	chaos.Run(t, unhealed(2), func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), via(t, c, 0)
		must(t, b.Put(ctx, "k", []byte("v"), client.All))
		wantRead(t, b.With(client.All), "k", "v")
		wantKeys(t, b.With(client.All), "", []string{"k"})

		// An exact count is never lowered.
		wantError(t, b.Put(ctx, "k", []byte("three"), client.W(3)), client.ErrUnavailable, "cluster of 2")
		wantError(t, errorOf(b.Get(ctx, "k", client.R(3))), client.ErrUnavailable, "cluster of 2")
		wantError(t, errorOf(scanKeys(ctx, b.With(client.R(3)), "")), client.ErrUnavailable)

		isolate(c, 1)
		wantLevel(t, c, b.Put(ctx, "k", []byte("half")), 2, 1, 1)
		wantRead(t, b.With(client.One), "k", "v")
	})
}

func TestAStrictWriteInASilentSplitFails(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
		owners := c.Owners(bucket, "k")
		b := via(t, c, owners[0])
		c.Partition(owners[1:]) // one owner is left with both stand-ins
		err := b.Put(within(t, time.Second), "k", []byte("v"))
		wantError(t, err, client.ErrIndeterminate, "may have been applied")
		wantLevel(t, c, err, 2, 1, owners[1:]...)
		for _, i := range c.Others(owners...) {
			if hints := c.Status(i).Counters.HintsStored; hints != 0 {
				t.Errorf("%s stood in for a strict write", c.Name(i))
			}
		}
	})
}

func TestAReadThatMissesItsLevelNeverSaysNotFound(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		isolate(c, 0)
		must(t, via(t, c, 1).Put(t.Context(), "k", []byte("v")))
		mend(c)
		b := via(t, c, 0)
		wantError(t, errorOf(b.Get(t.Context(), "k", client.One)), client.ErrNotFound)

		// The first reads meet silence, and the last ones links known to be dead.
		c.Partition([]int{0})
		for range 8 {
			_, err := b.Get(within(t, 995*time.Millisecond), "k")
			wantError(t, err, client.ErrUnavailable)
			wantLevel(t, c, err, 2, 1, 1, 2)
		}
		wantError(t, errorOf(b.Read(t.Context(), "k")), client.ErrUnavailable)
	})
}

func TestAcknowledgedWritesSurviveACrashOfEveryNode(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		// An acknowledgement that did not wait is ahead of the slow disks, of which
		// one is the coordinator's.
		c.SlowDisk(1, 50*time.Millisecond)
		c.SlowDisk(2, 50*time.Millisecond)
		b := via(t, c, 1)
		must(t, b.Put(t.Context(), "deleted", nil, client.All))
		keys := numbered("k", scaled(200))
		inParallel(t, append(keys, "deleted"), func(key string) error {
			if key == "deleted" {
				return b.Delete(t.Context(), key)
			}
			return b.Put(t.Context(), key, []byte(key))
		})
		// A Crash takes time, in which the other disks would catch up.
		for i := range 3 {
			c.Disk(i).PowerCut()
		}
		for i := range 3 {
			c.Crash(i)
		}
		// Two copies were synced, so the slow disks between them have every write.
		for i := 1; i < 3; i++ {
			c.SlowDisk(i, 0)
			c.Restart(i)
		}
		b = via(t, c, 1)
		wantKeys(t, b, "", keys)
		for _, key := range keys {
			wantRead(t, b, key, key)
		}
	})
}

func TestAWriteWaitsOnlyForTheDisksThatItCounts(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		const slow = time.Second
		c.SlowDisk(0, slow)
		for coordinator := range 2 {
			for i, test := range []struct {
				options []client.WriteOption
				waits   bool
			}{
				{nil, false},
				{[]client.WriteOption{client.All, client.NoSync}, false},
				{[]client.WriteOption{client.All}, true},
			} {
				b, began := via(t, c, coordinator), time.Now()
				must(t, b.Put(t.Context(), "k", fmt.Append(nil, i), test.options...))
				wantRead(t, b.With(client.All), "k", fmt.Sprint(i))
				if took := time.Since(began); took >= slow != test.waits {
					t.Errorf("write %d through node %d took %v", i, coordinator, took)
				}
			}
		}
	})
}

func TestAReadRepairsTheStaleOwnersThatAnswered(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, fresh := t.Context(), via(t, c, 0).With(client.All)
		for _, key := range []string{"changed", "deleted", "unread", "equal"} {
			must(t, fresh.Put(ctx, key, []byte("old")))
		}
		isolate(c, 2)
		for _, key := range []string{"changed", "added", "own", "unread"} {
			must(t, fresh.Put(ctx, key, []byte("new"), client.Quorum))
		}
		must(t, fresh.Delete(ctx, "deleted", client.Quorum))
		mend(c)

		wantRead(t, fresh, "equal", "old")
		wantRead(t, fresh, "changed", "new")
		wantRead(t, fresh, "added", "new")
		wantRead(t, fresh, "deleted")
		wantRead(t, via(t, c, 2), "own", "new")
		time.Sleep(time.Second)
		for key, want := range map[string][]string{"changed": {"new"}, "added": {"new"}, "own": {"new"}, "deleted": nil, "unread": {"old"}} {
			wantValues(t, c.Replica(2, bucket, key).Values, want...)
		}
		if repairs := total(c, (*wire.Counters).GetReadRepairs); repairs != 4 {
			t.Errorf("%d read repairs, want 4", repairs)
		}
	})
}

func TestAReadIsHedgedPastAPausedMember(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		owners := c.Owners(bucket, "k")
		direct := via(t, c, owners[0])
		must(t, direct.Put(t.Context(), "k", []byte("v"), client.All))
		readWithin := func(b *client.Bucket, limit time.Duration) {
			t.Helper()
			began := time.Now()
			wantRead(t, b, "k", "v")
			if took := time.Since(began); took > limit {
				t.Errorf("the read took %v, want at most %v", took, limit)
			}
		}
		readWithin(direct, 0)
		if hedged := total(c, (*wire.Counters).GetHedgedReads); hedged != 0 {
			t.Errorf("a healthy cluster hedged %d reads", hedged)
		}

		// A read asks only one of the other two.
		var atPaused *client.Bucket
		for _, other := range owners[1:] {
			atPaused = via(t, c, other)
			c.Pause(other)
			if readWithin(direct, 50*time.Millisecond); c.Status(owners[0]).Counters.GetHedgedReads() > 0 {
				break
			}
			c.Resume(other)
		}
		if hedged := total(c, (*wire.Counters).GetHedgedReads); hedged != 1 {
			t.Errorf("%d hedged reads, want 1", hedged)
		}
		readWithin(atPaused, 100*time.Millisecond)

		// Once the silence is known, no read waits for it.
		time.Sleep(time.Second)
		readWithin(direct, 0)
		readWithin(atPaused, 0)
	})
}

func TestAnyMemberForwardsToAnOwner(t *testing.T) {
	chaos.Run(t, unhealed(5), func(t *testing.T, c *chaos.Cluster) {
		ctx, owners := t.Context(), c.Owners(bucket, "k")
		routed := via(t, c, 0, client.Prefer(""))
		for _, key := range numbered("routed", 20) {
			must(t, routed.Put(ctx, key, nil))
			wantRead(t, routed, key, "")
		}
		if forwards := total(c, (*wire.Counters).GetForwards); forwards != 0 {
			t.Errorf("a client that knows the owners caused %d forwards", forwards)
		}

		outsider := c.Others(owners...)[0]
		b := via(t, c, outsider)
		must(t, b.Put(ctx, "k", []byte("first")))
		e, err := b.Write(ctx, "k", []byte("second"), wantRead(t, b, "k", "first"))
		must(t, err)
		must(t, b.DeleteVersion(ctx, "k", e.Version))
		wantRead(t, b, "k")
		if own, all := c.Status(outsider).Counters.Forwards, total(c, (*wire.Counters).GetForwards); own != 5 || all != 5 {
			t.Errorf("%s forwarded %d requests and the cluster %d, want 5", c.Name(outsider), own, all)
		}

		// A write gets one chance, so it must not be spent on a silent owner.
		c.Pause(owners[0])
		must(t, b.Put(ctx, "k", []byte("third")))
		wantRead(t, b, "k", "third")
		if held := c.Replica(outsider, bucket, "k"); !held.Record.Empty() {
			t.Errorf("the forwarder kept %v", held)
		}
	})
}
