package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

func numbersVia(c *chaos.Cluster, i int) *client.TypedBucket[int] {
	return client.Typed[int](c.Client(i).Bucket("default"), nil)
}

// contend makes count increments of one key from 256 goroutines, which share the
// given number of clients. Each client prefers another node, owner or not.
func contend(t testing.TB, c *chaos.Cluster, key string, clients, count int) {
	var handles []*client.TypedBucket[int]
	for i := range clients {
		handles = append(handles, numbersVia(c, i%c.Config().Nodes))
	}
	var wg sync.WaitGroup
	var begun atomic.Int64
	results := make([]atomic.Bool, count+1)
	for i := range 256 {
		wg.Go(func() {
			for begun.Add(1) <= int64(count) {
				if n, err := handles[i%clients].Update(t.Context(), key, increment); err != nil || results[n].Swap(true) {
					t.Errorf("with %d clients, an update gave %d, which is taken, or %v", clients, n, err)
					return
				}
			}
		})
	}
	wg.Wait()
	if n, err := handles[0].Get(t.Context(), key); n != count || err != nil {
		t.Errorf("with %d clients, the result is %d, %v; want %d", clients, n, err, count)
	}
}

func TestContendedUpdatesLoseNothing(t *testing.T) {
	count, lone := 10_000, 100
	if testing.Short() {
		count, lone = 2000, 30
	} else if os.Getenv("SHOAL_FULL_SCALE") != "" {
		lone = count
	}
	chaos.Run(t, chaos.Config{Nodes: 4}, func(t *testing.T, c *chaos.Cluster) {
		for i := range 4 {
			c.SlowDisk(i, time.Millisecond) // or no write would take any time
		}
		contend(t, c, "one", 1, count)
		contend(t, c, "several", 8, count)
		contend(t, c, "each its own", min(lone, 256), lone)
	})
}

func BenchmarkContendedUpdate(b *testing.B) {
	for _, clients := range []int{1, 8, 256} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			c := chaos.Start(b, chaos.Config{})
			b.ResetTimer()
			contend(b, c, "k", clients, b.N)
		})
	}
}

func TestUpdateStartsAgainOnlyIfTheKeyChanged(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		ctx, first := t.Context(), c.Owners("default", "k")[0]
		numbers, other := numbersVia(c, first), numbersVia(c, first)
		var saw []int
		n, err := numbers.Update(ctx, "k", func(n *int) error {
			switch saw = append(saw, *n); len(saw) {
			case 1:
				must(t, other.Put(ctx, "k", 10))
			case 2:
				must(t, errorOf(numbers.Update(ctx, "k", increment))) // it is in the same line
			case 3:
				must(t, other.Delete(ctx, "k"))
			}
			return increment(n)
		})
		if n != 1 || err != nil || !slices.Equal(saw, []int{0, 10, 11, 0}) {
			t.Errorf("got %d, %v, having seen %v", n, err, saw)
		}

		refusal := errors.New("no")
		wantIs(t, errorOf(numbers.Update(ctx, "k", func(n *int) error { *n = 99; return refusal })), refusal)
		cancelled, cancel := context.WithCancel(ctx)
		wantIs(t, errorOf(numbers.Update(cancelled, "k", func(n *int) error { cancel(); return increment(n) })), context.Canceled)
		func() {
			defer func() { _ = recover() }()
			_, _ = numbers.Update(ctx, "k", func(*int) error { panic("a bug") })
		}()
		wantNumber(t, numbers, "k", 1)

		began := time.Now()
		_, err = numbers.Update(ctx, "k", func(*int) error { return other.Put(ctx, "k", 1) })
		if wantIs(t, err, client.ErrBusy); time.Since(began).Round(time.Second) != 5*time.Second {
			t.Errorf("it gave up after %v", time.Since(began))
		}

		wantIs(t, errorOf(numbers.Update(ctx, "k", nil, client.W(9))), client.ErrInvalid)

		calls := 0
		_, err = numbers.Update(ctx, "k", func(n *int) error {
			calls++
			c.LoseReplies(first, first)
			return increment(n)
		})
		if wantIs(t, err, client.ErrIndeterminate); calls != 1 {
			t.Errorf("after a write in doubt, the function had run %d times", calls)
		}
		c.Heal()
		wantNumber(t, other, "k", 2)
	})
}

// A line starts updates of the key "k" one behind the other, while the first is still reading.
type line struct {
	numbers *client.TypedBucket[int]
	errs    []*error
	wg      sync.WaitGroup
}

func (l *line) add(ctx context.Context, change func(*int) error) {
	err := new(error)
	l.errs = append(l.errs, err)
	l.wg.Go(func() { _, *err = l.numbers.Update(ctx, "k", change) })
	synctest.Wait()
}

func (l *line) want(t *testing.T, result int, classes ...error) {
	t.Helper()
	l.wg.Wait()
	for i, err := range l.errs {
		wantIs(t, *err, classes[i])
	}
	l.errs = nil
	wantNumber(t, l.numbers, "k", result)
}

func TestUpdatesThatShareAWriteKeepTheirOwnFates(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 2}, func(t *testing.T, c *chaos.Cluster) {
		const trip = 10 * time.Millisecond
		ctx, owners := t.Context(), c.Owners("default", "k")
		l, other := &line{numbers: numbersVia(c, owners[0])}, numbersVia(c, owners[0])
		must(t, l.numbers.Put(ctx, "k", 0))
		c.Delay(owners[0], owners[1], trip)

		refusal, began := errors.New("no"), time.Now()
		l.add(ctx, increment)
		l.add(ctx, func(n *int) error { *n = 99; return refusal })
		l.add(ctx, increment)
		if l.wg.Wait(); time.Since(began) != 3*trip {
			t.Errorf("three updates took %v, want one read and one conditional write", time.Since(began))
		}
		l.want(t, 2, nil, refusal, nil)

		// An error that rests on a change which is never stored does not count.
		var interfere sync.Once
		l.add(ctx, func(n *int) error {
			interfere.Do(func() { must(t, other.Put(ctx, "k", 10)) })
			return increment(n)
		})
		l.add(ctx, func(n *int) error {
			if *n == 3 {
				return refusal
			}
			return increment(n)
		})
		l.want(t, 12, nil, nil)

		// One that gives up before the write is taken out of it.
		early, cancel := context.WithCancel(ctx)
		l.add(ctx, increment)
		l.add(early, increment)
		l.add(ctx, func(n *int) error { cancel(); time.Sleep(time.Millisecond); return increment(n) })
		l.want(t, 14, nil, context.Canceled, nil)

		// One that gives up during the write is alone in its doubt.
		late, cancel := context.WithCancel(ctx)
		l.add(late, increment)
		l.add(ctx, increment)
		time.Sleep(2 * trip)
		cancel()
		l.want(t, 16, client.ErrIndeterminate, nil)

		// One that is short of time does not cut the others' write short.
		short, cancel := context.WithTimeout(ctx, trip*3/2)
		defer cancel()
		l.add(ctx, increment)
		l.add(short, increment)
		l.want(t, 17, nil, context.DeadlineExceeded)
	})
}

func TestUpdateKeepsTheExpiryUnlessATTLApplies(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), c.Client(0).Bucket("default")
		numbers := client.Typed[int](b, nil)
		want := func(n int, life time.Duration) {
			t.Helper()
			e, err := b.Read(ctx, "k")
			if wantNumber(t, numbers, "k", n); err != nil || e.Expires.IsZero() != (life == 0) || life > 0 && time.Until(e.Expires).Round(time.Second) != life {
				t.Errorf("it expires at %v, want in %v; error %v", e.Expires, life, err)
			}
		}
		must(t, numbers.Put(ctx, "k", 1, client.TTL(3*time.Second)))
		time.Sleep(time.Second)
		must(t, errorOf(numbers.Update(ctx, "k", increment)))
		want(2, 2*time.Second)
		must(t, errorOf(numbers.With(client.TTL(time.Second)).Update(ctx, "k", increment)))
		want(3, time.Second)

		// A value that expires between the read and the write is not brought back.
		must(t, errorOf(numbers.Update(ctx, "k", func(n *int) error { time.Sleep(time.Second); return increment(n) })))
		want(1, 0)
		must(t, numbers.Put(ctx, "k", 1, client.TTL(time.Hour)))
		must(t, errorOf(numbers.Update(ctx, "k", increment, client.TTL(0))))
		want(2, 0)
	})
}

func TestASloppyUpdateGoesAheadWithNoOwner(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 4}, func(t *testing.T, c *chaos.Cluster) {
		ctx, outsider := t.Context(), c.Others(c.Owners("default", "k")...)
		sums := client.Typed(c.Client(outsider[0]).Bucket("default"), func(a, b int) int { return a + b })
		must(t, sums.Put(ctx, "k", 10))
		c.Partition(outsider)
		time.Sleep(8 * time.Second)
		wantIs(t, errorOf(sums.Update(ctx, "k", increment)), client.ErrUnavailable)
		wantIs(t, errorOf(sums.Get(ctx, "k", client.Any)), client.ErrUnavailable)
		for want := range 2 {
			if n, err := sums.Update(ctx, "k", increment, client.Any); n != want+1 || err != nil {
				t.Errorf("got %d, %v", n, err)
			}
		}
		c.Heal()
		c.Converge()
		wantNumber(t, sums, "k", 12)
	})
}

func BenchmarkHotCounter(b *testing.B) {
	bucket := chaos.Start(b, chaos.Config{}).Client(0, client.Prefer("")).Bucket("default")
	b.SetParallelism(max(1, 256/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := bucket.Incr(b.Context(), "n", 1); err != nil {
				b.Error(err)
			}
		}
	})
}
