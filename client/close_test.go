package client_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
)

// clientGoroutines returns the stacks that only a client has: those in this
// package, and the calling ends of gRPC connections.
func clientGoroutines() (stacks []string) {
	synctest.Wait()
	buffer := make([]byte, 8<<20)
	for stack := range strings.SplitSeq(string(buffer[:runtime.Stack(buffer, true)]), "\n\n") {
		if strings.Contains(stack, "synctest bubble") && (strings.Contains(stack, "shoal/client.") || strings.Contains(stack, "shoal/client/link.(*Link)") ||
			strings.Contains(stack, "transport.(*http2Client)") || strings.Contains(stack, "grpcsync.")) {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

func TestAClosedClientLeavesNoGoroutine(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		before := len(clientGoroutines())
		cl := c.Client(0, client.Timeout(time.Hour))
		ctx, b := t.Context(), cl.Bucket("default")
		numbers := client.Typed[int](b, nil)
		must(t, numbers.Put(ctx, "n", 0))
		if len(clientGoroutines()) <= before {
			t.Fatal("an open client has no goroutine that this test can see")
		}

		// Every kind of call is under way, with writes waiting for the disk.
		c.SlowDisk(0, 2*time.Second)
		var wg sync.WaitGroup
		for i, call := range []func(context.Context) error{
			func(ctx context.Context) error { return errorOf(numbers.Update(ctx, "n", increment)) },
			func(ctx context.Context) error { return errorOf(b.Incr(ctx, "counter", 1)) },
			func(ctx context.Context) error {
				return b.PutMany(ctx, func(yield func(string, []byte) bool) { yield("row", nil) })
			},
			func(ctx context.Context) error {
				for _, err := range b.ReadMany(ctx, func(yield func(string) bool) {
					for n := 0; yield(fmt.Sprint(n)); n++ {
						time.Sleep(100 * time.Millisecond)
					}
				}) {
					if err != nil {
						return err
					}
				}
				return nil
			},
		} {
			for range 5 {
				wg.Go(func() {
					if err := call(ctx); !errors.Is(err, client.ErrClosed) {
						t.Errorf("call %d gave %v", i, err)
					}
				})
			}
		}
		time.Sleep(time.Second)
		must(t, cl.Close())
		began := time.Now()
		if wg.Wait(); time.Since(began) > 500*time.Millisecond {
			t.Errorf("the calls ended %v after Close", time.Since(began))
		}
		if left := clientGoroutines(); len(left) != before {
			t.Errorf("there were %d such goroutines before, and now:\n%s", before, strings.Join(left, "\n\n"))
		}
	})
}
