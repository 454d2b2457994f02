package requests

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/client"
)

func wantTotal(t *testing.T, b *client.Bucket, key string, n, want int64, options ...client.WriteOption) {
	t.Helper()
	if got, err := b.Incr(t.Context(), key, n, options...); got != want || err != nil {
		t.Errorf("adding %d gave %d, %v; want %d", n, got, err, want)
	}
}

func TestACounterIsOneValueAndNothingElseIsACounter(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 4}, func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), via(t, c, 0)
		for i := range 4 {
			wantTotal(t, via(t, c, i), "n", 5, int64(5*(i+1)))
		}
		wantTotal(t, b, "n", -21, -1)
		wantKeys(t, b, "", []string{"n"})
		for e, err := range b.Scan(ctx, "") {
			if wantValues(t, e.Values, "-1"); err != nil || !e.Info[0].Counter {
				t.Errorf("a scan gave %+v, %v", e, err)
			}
		}

		wantTotal(t, b, "n", math.MinInt64+1, math.MinInt64)
		wantError(t, errorOf(b.Incr(ctx, "n", -1)), client.ErrPrecondition, "overflow")
		wantTotal(t, b, "n", math.MaxInt64, -1)
		must(t, b.Delete(ctx, "n"))
		wantTotal(t, via(t, c, 1), "n", 2, 2)
		wantTotal(t, via(t, c, 2), "n", 2, 4)

		must(t, errorOf(b.Swap(ctx, "n", []byte("7"), wantRead(t, b, "n", "4"))))
		wantError(t, errorOf(b.Incr(ctx, "n", 1)), client.ErrPrecondition, "not a counter")
		wantRead(t, b, "n", "7")
		wantError(t, errorOf(b.Incr(ctx, "n", 1, client.TTL(-1))), client.ErrInvalid)
		wantError(t, errorOf(b.Incr(ctx, "n", 1, client.ExpiresAt(time.Now()))), client.ErrInvalid)

		// An owner that joins in takes on the counter's expiry.
		owners := c.Owners(bucket, "window")
		first, second := via(t, c, owners[0]), via(t, c, owners[1])
		wantTotal(t, first, "window", 1, 1, client.TTL(2*time.Second))
		time.Sleep(time.Second)
		wantTotal(t, first, "window", 1, 2)
		wantTotal(t, second, "window", 1, 3)
		time.Sleep(time.Second)
		wantRead(t, b, "window")
		wantTotal(t, second, "window", 1, 1)
	})
}

func TestIncrementsAddUpAcrossAPartition(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 4}, func(t *testing.T, c *chaos.Cluster) {
		ctx, owners := t.Context(), c.Owners(bucket, "n")
		outsider := c.Others(owners...)[0]
		left, right, outside := via(t, c, owners[0]), via(t, c, owners[1]), via(t, c, outsider)
		wantTotal(t, outside, "n", 1, 1, client.All)
		isolate(c, owners[0], outsider)
		wantError(t, errorOf(left.Incr(ctx, "n", 1)), client.ErrUnavailable)
		wantError(t, errorOf(outside.Incr(ctx, "n", 1, client.Any)), client.ErrUnavailable)
		wantTotal(t, left, "n", math.MaxInt64-1, math.MaxInt64, client.Any)
		wantTotal(t, right, "n", 10, 11)
		c.Heal()
		c.Converge()

		// Each side kept within 64 bits, and together they did not.
		wantRead(t, right, "n", "9223372036854775817")
		wantError(t, errorOf(right.Incr(ctx, "n", 0)), client.ErrPrecondition, "overflow")
		wantTotal(t, right, "n", -math.MaxInt64, 10)
	})
}

func TestAHotCounterSharesSyncsAndHoldsUpNoOtherKey(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		const callers, syncTime = 200, 40 * time.Millisecond
		b := via(t, c, 0)
		for i := range 3 {
			c.SlowDisk(i, syncTime)
		}
		var wg sync.WaitGroup
		var totals [callers + 1]atomic.Bool
		began := time.Now()
		for range callers {
			wg.Go(func() {
				if n, err := b.Incr(t.Context(), "n", 1); err != nil || totals[n].Swap(true) {
					t.Errorf("got %d, which is taken, or %v", n, err)
				}
			})
		}
		time.Sleep(syncTime / 2)
		for range 64 {
			wg.Go(func() { _, _ = b.Read(t.Context(), "n") })
			time.Sleep(time.Microsecond)
		}
		asked := time.Now()
		if wantRead(t, b, "other"); time.Since(asked) > syncTime/10 { // a busy link gathers calls for a moment
			t.Errorf("a read of another key took %v", time.Since(asked))
		}
		if wg.Wait(); time.Since(began) > 10*syncTime {
			t.Errorf("the increments took %v", time.Since(began))
		}
		wantRead(t, b, "n", fmt.Sprint(callers))
	})
}

func TestAnIncrementIsSeenNowhereBeforeItIsSynced(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b, other := via(t, c, 0), via(t, c, 1, client.Timeout(time.Second))
		wantTotal(t, b, "n", 1, 1, client.All)
		c.SlowDisk(0, 3*time.Second)
		done := make(chan error)
		go func() { done <- errorOf(b.Incr(t.Context(), "n", 10)) }()
		time.Sleep(100 * time.Millisecond)
		if e, err := other.Read(t.Context(), "n", client.All); err == nil {
			t.Errorf("a read of all owners gave %q", e.Values)
		}
		wantValues(t, c.Replica(1, bucket, "n").Values, "1")
		must(t, <-done)
		wantRead(t, other, "n", "11")
	})
}

func TestACountersRecordStaysSmallOverRestarts(t *testing.T) {
	restarts := int64(scaled(20))
	if os.Getenv("SHOAL_FULL_SCALE") != "" {
		restarts = 200
	}
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		for n := range restarts {
			i := int(n % 3)
			wantTotal(t, via(t, c, i), "n", 1, n+1)
			if n%2 == 0 {
				c.Crash(i)
			}
			c.Restart(i)
		}
		c.Converge()
		if r := c.Replica(0, bucket, "n").Record; len(r.Versions) != 3 || len(r.Clock) != 3 {
			t.Errorf("after %d restarts the record is %+v", restarts, r)
		}
	})
}

func TestAnOwnerThatLosesItsTotalDoesNotCountOverIt(t *testing.T) {
	chaos.Run(t, unhealed(3), func(t *testing.T, c *chaos.Cluster) {
		for i, lose := range []func(){func() { c.Corrupt(0, bucket, "n") }, func() { c.Wipe(0) }} {
			must(t, errorOf(via(t, c, 0).Incr(t.Context(), "n", 100, client.W(3))))
			isolate(c, 0)
			lose()
			// It is unsure, and so counts for no read.
			_, err := via(t, c, 0).Incr(t.Context(), "n", 1, client.Any)
			if !errors.Is(err, client.ErrUnavailable) {
				t.Errorf("an owner that knows nothing of the key gave %v", err)
			}
			mend(c)
			wantTotal(t, via(t, c, 0), "n", 1, int64(101*(i+1)))
			synctest.Wait()
			if totals := len(c.Replica(1, bucket, "n").Values); totals != i+2 {
				t.Errorf("after loss %d there are %d running totals, want one under a fresh actor", i, totals)
			}
			must(t, c.Client(1).Repair(t.Context(), nil))
		}
	})
}

// A ledger keeps account of increments, whatever becomes of them.
type ledger struct{ acknowledged, inDoubt atomic.Int64 }

func (l *ledger) workload(b *client.Bucket, key string, pause time.Duration) chaos.Workload {
	return func(ctx context.Context) {
		for ; ctx.Err() == nil; time.Sleep(pause) {
			if _, err := b.Incr(ctx, key, 1); err == nil {
				l.acknowledged.Add(1)
			} else if errors.Is(err, client.ErrIndeterminate) {
				l.inDoubt.Add(1)
			}
		}
	}
}

func (l *ledger) check(t *testing.T, b *client.Bucket, key string) {
	t.Helper()
	value, err := b.Get(t.Context(), key, client.All)
	must(t, err)
	least, most := l.acknowledged.Load(), l.acknowledged.Load()+l.inDoubt.Load()
	t.Logf("%q is %s, and must be from %d to %d", key, value, least, most)
	if n, err := strconv.ParseInt(string(value), 10, 64); err != nil || least == 0 || n < least || n > most {
		t.Fail()
	}
}

func TestUnderTheNemesisACounterHasEveryAcknowledgedIncrementOnce(t *testing.T) {
	// What one owner has acknowledged alone goes with its disk.
	lossless := slices.DeleteFunc(nemesis.Kinds(), func(k nemesis.Kind) bool { return k == nemesis.Wipe || k == nemesis.Corrupt })
	for level, kinds := range map[client.Level][]nemesis.Kind{client.Quorum: nemesis.Kinds(), client.Any: lossless} {
		t.Run(level.String(), func(t *testing.T) {
			chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
				var l ledger
				var workloads []chaos.Workload
				for i := range 5 {
					w := l.workload(via(t, c, i, client.Timeout(time.Second)).With(level), "n", 150*time.Millisecond)
					workloads = append(workloads, w, w)
				}
				c.Unleash(nemesis.Config{Duration: time.Duration(15+scaled(40)) * time.Second, Kinds: kinds, Calm: 3 * time.Second}, workloads...)
				c.Converge()
				l.check(t, via(t, c, 0), "n")
			})
		})
	}
}
