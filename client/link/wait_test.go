package link

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// answering returns a link whose far end gives each call the failure, or an
// echo, after the delay.
func answering(t *testing.T, delay time.Duration, failure *wire.Failure) *Link {
	r := newRig(t)
	go func() {
		for {
			select {
			case request := <-r.requests:
				time.AfterFunc(delay, func() { request.Reply(new(wire.Raw(request.Body)), failure) })
			case <-t.Context().Done():
				return
			}
		}
	}()
	return r.Link
}

func TestRaceMovesOnOnlyFromAnOverdueOrTransientCall(t *testing.T) {
	type end struct {
		delay   time.Duration
		failure *wire.Failure
	}
	patience := call("", 0).Patience
	quick, silent := end{}, end{delay: time.Hour}
	unavailable := end{failure: wire.Fail(wire.Code_UNAVAILABLE, "1 of 2 answered")}
	invalid := end{failure: wire.Fail(wire.Code_INVALID, "bad key")}
	for name, test := range map[string]struct {
		ends    []end
		from    int
		took    time.Duration
		failure *wire.Failure
	}{
		"the first answers":          {ends: []end{quick, invalid}},
		"the first is silent":        {ends: []end{silent, quick}, from: 1, took: patience},
		"the overdue one still wins": {ends: []end{{delay: 3 * patience}, silent}, took: 3 * patience},
		"a transient failure":        {ends: []end{unavailable, unavailable, quick}, from: 2},
		"a lasting failure":          {ends: []end{invalid, quick}, failure: invalid.failure},
		"a word beats silence":       {ends: []end{unavailable, silent}, took: time.Second, failure: unavailable.failure},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var links []*Link
				for _, e := range test.ends {
					links = append(links, answering(t, e.delay, e.failure))
				}
				began, c := time.Now(), call("body", time.Second)
				ctx, cancel := context.WithDeadline(t.Context(), c.Deadline.Add(-time.Microsecond))
				defer cancel()
				reply, from, f := Race(ctx, links, c)
				if test.failure != nil {
					wantFailure(t, f, test.failure.Code, test.failure.Message)
				} else if string(reply) != "body" || from != test.from {
					t.Errorf("got %q and %v from link %d, want link %d", reply, f, from, test.from)
				}
				if took := time.Since(began); (took - test.took).Abs() > Tick {
					t.Errorf("it took %v, want %v", took, test.took)
				}
			})
		})
	}
}

func TestReadsLeaveAQuietLinkLongBeforeWritesDo(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		links := []*Link{r.Link, answering(t, 0, nil)}
		r.start(call("", time.Minute))
		echo(r.arrived()[0])
		synctest.Wait()
		r.network.Pause(r.far)
		r.start(call("", time.Minute))
		time.Sleep((quietTicks + 1) * Tick)
		for read, first := range map[bool]int{true: 1, false: 0} {
			order := []int{0, 1}
			if Rank(order, func(i int) *Link { return links[i] }, read); order[0] != first {
				t.Errorf("for a read (%v) the order is %v", read, order)
			}
		}
		r.network.Resume(r.far)
		if synctest.Wait(); r.Quiet() {
			t.Error("the link is still quiet")
		}
	})
}

func TestRankPutsSlowAndDeadLinksLastAndForgetsSlowness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		links := []*Link{answering(t, 0, nil), answering(t, time.Second, nil), answering(t, 20*time.Millisecond, nil), answering(t, 0, nil)}
		for _, l := range links {
			if _, f := l.Do(t.Context(), call("", time.Minute)); f != nil {
				t.Fatal(f)
			}
		}
		links[0].Close()
		for _, want := range [][]int{{2, 3, 1, 0}, {1, 2, 3, 0}} {
			order := []int{0, 1, 2, 3}
			if Rank(order, func(i int) *Link { return links[i] }, false); !slices.Equal(order, want) {
				t.Errorf("the order is %v, want %v", order, want)
			}
			time.Sleep(latencyLifetime)
		}
	})
}
