package requests

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

func TestCreateAndSwapWriteOnlyOverWhatTheyExpect(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), via(t, c, 0)
		created, err := b.Create(ctx, "k", []byte("a"))
		must(t, err)
		wantError(t, errorOf(b.Create(ctx, "k", []byte("x"))), client.ErrPrecondition, `create "k"`, "already")
		wantError(t, errorOf(b.Swap(ctx, "k", []byte("x"), "")), client.ErrPrecondition)
		wantError(t, errorOf(b.Swap(ctx, "other", []byte("x"), created.Version)), client.ErrInvalid)
		swapped, err := b.Swap(ctx, "k", []byte("b"), created.Version)
		must(t, err)
		wantError(t, errorOf(b.Swap(ctx, "k", []byte("x"), created.Version)), client.ErrPrecondition, "changed")

		// A sibling is a change, and a version that saw both replaces both.
		must(t, errorOf(b.Write(ctx, "k", []byte("c"), "")))
		wantError(t, errorOf(b.Swap(ctx, "k", []byte("x"), swapped.Version)), client.ErrPrecondition)
		must(t, errorOf(b.Swap(ctx, "k", []byte("d"), wantRead(t, b, "k", "b", "c"), client.TTL(time.Second))))

		// So are an expiry, and a delete that has since been forgotten.
		version := wantRead(t, b, "k", "d")
		time.Sleep(time.Second)
		wantError(t, errorOf(b.Swap(ctx, "k", []byte("x"), version)), client.ErrPrecondition)
		must(t, errorOf(b.Create(ctx, "k", []byte("e"))))
		version = wantRead(t, b, "k", "e")
		must(t, b.Delete(ctx, "k"))
		absent := wantRead(t, b, "k")
		c.Reclaim()
		wantNowhere(t, c, "k")
		wantError(t, errorOf(b.Swap(ctx, "k", []byte("x"), version)), client.ErrPrecondition)
		must(t, errorOf(b.Swap(ctx, "k", []byte("f"), absent)))
		wantRead(t, b, "k", "f")
	})
}

func TestAStaleCoordinatorJudgesByWhatItsLevelReads(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		ctx, owners := t.Context(), c.Owners(bucket, "k")
		stale, fresh := via(t, c, owners[0]), via(t, c, owners[1])
		missed := func(change func()) {
			isolate(c, owners[0])
			change()
			mend(c)
		}
		missed(func() {
			must(t, errorOf(fresh.Create(ctx, "k", []byte("a"))))
			wantError(t, errorOf(stale.Create(ctx, "k", []byte("x"))), client.ErrUnavailable)
		})
		if !c.Replica(owners[0], bucket, "k").Record.Empty() {
			t.Fatal("the first owner is not stale")
		}
		wantError(t, errorOf(stale.Create(ctx, "k", []byte("x"))), client.ErrPrecondition)
		missed(func() { must(t, fresh.Delete(ctx, "k")) })
		wantError(t, errorOf(stale.Incr(ctx, "k", 0, client.One)), client.ErrPrecondition) // by itself, it still has "a"
		e, err := stale.Create(ctx, "k", []byte("b"))
		must(t, err)
		wantValues(t, e.Values, "b")
	})
}

func TestOneOfManyCreatesWinsThroughWhicheverMembers(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
		owners := c.Owners(bucket, "k")
		race := func(nodes []int) {
			t.Helper()
			var wg sync.WaitGroup
			var winners atomic.Int32
			var buckets []*client.Bucket
			for _, i := range nodes {
				buckets = append(buckets, via(t, c, i))
			}
			for i, b := range buckets {
				wg.Go(func() {
					if _, err := b.Create(t.Context(), "k", fmt.Append(nil, i)); err == nil {
						winners.Add(1)
					} else if !errors.Is(err, client.ErrPrecondition) {
						t.Error(err)
					}
				})
			}
			if wg.Wait(); winners.Load() != 1 {
				t.Errorf("%d callers created the key", winners.Load())
			}
			must(t, buckets[0].Delete(t.Context(), "k"))
		}
		for _, from := range c.Others() {
			for _, to := range c.Others(from) {
				c.Delay(from, to, 15*time.Millisecond) // a round trip is then overdue
			}
		}
		race(c.Others())
		c.Crash(owners[0]) // in silence, so the others have to find out
		race(c.Others(owners[0]))
	})
}

func TestAcrossAPartitionTwoCreatesSucceedAndBothAreKept(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		left, right := via(t, c, 0), via(t, c, 1)
		isolate(c, 0)
		must(t, errorOf(left.Create(t.Context(), "k", []byte("left"), client.Any)))
		must(t, errorOf(right.Create(t.Context(), "k", []byte("right"))))
		c.Heal()
		c.Converge()
		wantRead(t, right, "k", "left", "right")
	})
}
