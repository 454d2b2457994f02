package strain

import (
	"fmt"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestASlowDiskDoesNotSetThePace(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		const normal = 2 * time.Millisecond
		ctx, b := t.Context(), routed(t, c).Bucket(bucket)
		c.SlowDisk(0, normal)
		c.SlowDisk(1, normal)
		c.SlowDisk(2, 500*time.Millisecond)
		key := func(i int) string { return fmt.Sprint("k", i%50) }
		requests := map[string]func(i int) error{
			"puts":       func(i int) error { return b.Put(ctx, key(i), []byte("v")) },
			"reads":      func(i int) error { return errorOf(b.Read(ctx, key(i))) },
			"creates":    func(i int) error { return errorOf(b.Create(ctx, fmt.Sprint("new", i), []byte("v"))) },
			"increments": func(i int) error { return errorOf(b.Incr(ctx, "n"+key(i), 1)) },
		}
		callers := map[string]*steady{}
		for what, request := range requests {
			callers[what] = steadily(t, 20*time.Millisecond, request)
		}
		time.Sleep(15 * time.Second)
		for what, caller := range callers {
			share := 0.99
			if what == "increments" { // each waits for its coordinator's disk, and the client tries the slow one every few seconds
				share = 0.97
			}
			caller.want(t, what, share, 5*normal)
		}
		if s := status(t, c.Client(0)); !s.AllUp {
			t.Errorf("the slow member was taken for dead: %q", s.Problems)
		}
	})
}

func TestLargeValuesOnASlowLinkJamNothing(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		ctx, b := t.Context(), c.Client(0, client.Timeout(time.Minute)).Bucket(bucket)
		c.Stop(2)
		each(t, numbered("hinted", 20), func(key string) error { return b.Put(ctx, key, []byte("v")) })
		// The largest value takes longer to cross than a link may be silent.
		for _, i := range c.Others(0) {
			c.Delay(0, i, 250*time.Millisecond) // with the buffer of a connection, 1 MiB a second
		}
		began := time.Now()
		wantError(t, b.Put(ctx, "over", make([]byte, wire.MaxValueBytes+1)), client.ErrTooLarge)
		if took := time.Since(began); took > 0 {
			t.Errorf("the refusal took %v", took)
		}
		large := make(chan error)
		go func() {
			time.Sleep(time.Second)
			large <- b.Put(ctx, "large", make([]byte, wire.MaxValueBytes), client.All)
		}()
		c.Restart(2)
		small := steadily(t, 100*time.Millisecond, func(i int) error { return b.Put(ctx, fmt.Sprint("small", i), []byte("v"), client.All) })
		// A late answer makes a member suspect for a moment. A death would last.
		inContact := map[int]time.Time{0: time.Now(), 1: time.Now(), 2: time.Now()}
		contact := steadily(t, 250*time.Millisecond, func(int) error {
			for i, last := range inContact {
				if lost := c.Status(i).Unreachable; len(lost) == 0 {
					inContact[i] = time.Now()
				} else if time.Since(last) > 2*time.Second {
					return fmt.Errorf("%s cannot reach %v", c.Name(i), lost)
				}
			}
			return nil
		})
		must(t, <-large)
		if hints(c) > 0 {
			t.Error("the hints are still waiting")
		}
		time.Sleep(time.Second)
		small.want(t, "small writes", 1, time.Second)
		contact.want(t, "looks at the links", 1, 0)
	})
}
