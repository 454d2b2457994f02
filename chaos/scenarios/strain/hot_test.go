package strain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func TestAHotKeyLeavesRoomForTheOthers(t *testing.T) {
	roomy := func(_ int, c *node.Config) { c.MemoryBytes = 0 }
	chaos.Run(t, chaos.Config{Nodes: 1, Configure: roomy}, func(t *testing.T, c *chaos.Cluster) {
		const syncTime = 500 * time.Millisecond
		c.SlowDisk(0, syncTime)
		ctx, b := t.Context(), c.Client(0).Bucket(bucket)
		cold := make([]byte, 2<<10) // large enough that reading it takes room
		must(t, b.Put(ctx, "cold", cold))

		// Together these would hold more than the member has room for.
		value, busy := make([]byte, 256<<10), atomic.Int32{}
		var crowd sync.WaitGroup
		for i := range 200 {
			crowd.Go(func() {
				time.Sleep(time.Duration(i) * time.Microsecond) // one at a time through the client's own queue
				ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
				defer cancel()
				if err := b.Put(ctx, "hot", value); errors.Is(err, client.ErrBusy) && strings.Contains(err.Error(), "for this key") {
					busy.Add(1)
				}
			})
		}
		crowd.Wait()
		if n := busy.Load(); n < 50 || n > 150 {
			t.Errorf("%d of the hot key's 200 writes were refused", n)
		}
		began := time.Now()
		must(t, errorOf(b.Get(ctx, "cold")))
		must(t, b.Put(ctx, "cold", cold, client.NoSync))
		if took := time.Since(began); took > 0 {
			t.Errorf("another key had to wait for %v", took)
		}
		wantText(t, fmt.Sprint(status(t, c.Client(0)).Notes), "n0 is refusing some requests as busy")
	})
}

func TestTheOperatorCanFindAHotKey(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		ctx, cl := t.Context(), routed(t, c)
		b := cl.Bucket(bucket)
		var crowd []*steady
		for range 200 {
			crowd = append(crowd, steadily(t, 100*time.Millisecond, func(int) error { return errorOf(b.Read(ctx, "secret/hot")) }))
		}
		others := steadily(t, 2*time.Millisecond, func(i int) error { return errorOf(b.Read(ctx, fmt.Sprint("k", i))) })
		time.Sleep(2500 * time.Millisecond)

		list, err := cl.HotKeys(ctx)
		must(t, err)
		coordinator := c.Name(c.Owners(bucket, "secret/hot")[0])
		if len(list.Keys) != 1 {
			t.Fatalf("the hot keys are %v", list)
		}
		if k := list.Keys[0]; string(k.Key) != "secret/hot" || k.Bucket != bucket || k.Member != coordinator || !k.SetApart || k.Rate < 700 || k.Rate > 4000 {
			t.Errorf("at 2,000 reads a second through %s, the hot key is %v", coordinator, k)
		}
		s := status(t, cl)
		if wantText(t, fmt.Sprint(s.Notes), coordinator+" gets much of its load", "shoal hot"); strings.Contains(s.String(), "secret") {
			t.Errorf("the status names the key: %v", s)
		}
		others.want(t, "reads of other keys", 1, time.Millisecond)
		for _, caller := range crowd {
			go caller.stop()
		}
		time.Sleep(3 * time.Second)
		if list, err = cl.HotKeys(ctx); err != nil || len(list.Keys) > 0 {
			t.Errorf("after the load, the hot keys are %v, %v", list, err)
		}
	})
}
