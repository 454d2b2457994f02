package link

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/wire"
)

func TestCallsGatherOnlyOnABusyLinkAndOnlyBriefly(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		// burst queues its calls at one stroke, so that they would share a frame.
		burst := func(calls int, body string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			for range calls {
				deadline := r.now() + time.Minute
				id := r.calls.add(pending{handler: new(ending), deadline: deadline})
				r.out.add(header{id, byte(wire.MethodPut), uint64(deadline.Microseconds())}, pack(new(wire.Raw(body))))
			}
			r.wake.send()
		}
		want := func(calls int, when string) {
			t.Helper()
			if got := len(r.arrived()); got != calls {
				t.Fatalf("%s: %d calls arrived, want %d", when, got, calls)
			}
		}
		for range 2 * busyMessages {
			r.start(call("", time.Minute))
			want(1, "one at a time")
		}
		burst(busyMessages, "")
		want(busyMessages, "after a small frame")

		burst(busyMessages, "")
		want(0, "on a busy link")
		time.Sleep(gatherTime)
		want(busyMessages, "after the longest wait")

		for range 4*busyMessages - 1 {
			r.start(call("", time.Minute))
		}
		want(0, "while fewer than the open calls")
		r.start(call("", time.Minute))
		want(4*busyMessages, "once as many as the open calls")

		burst(1, string(make([]byte, gatherBytes)))
		want(1, "a large call")
	})
}

func TestCallsKeepTheirIDs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c calls
		var open, ended []uint64
		for _, end := range rapid.SliceOf(rapid.IntRange(-6, 3)).Draw(t, "steps") {
			if last := c.lastID; end < 0 || len(open) == 0 {
				id := c.add(pending{})
				if id <= last {
					t.Fatalf("id %d follows %d", id, last)
				}
				open = append(open, id)
				continue
			}
			i := max(len(open)-1-end, 0)
			c.remove(c.find(open[i]))
			ended, open = append(ended, open[i]), append(open[:i], open[i+1:]...)
			c.fit()
		}
		for _, id := range open {
			if p := c.find(id); p == nil || p.id != id {
				t.Fatalf("the open call %d gives %v", id, p)
			}
		}
		for _, id := range append(ended, 0) {
			if c.find(id) != nil {
				t.Fatalf("the call %d has ended, but is found", id)
			}
		}
	})
}
