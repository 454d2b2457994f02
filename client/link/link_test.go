package link

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/client/wire"
)

func TestRepliesFindTheirCallsInAnyOrder(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		bodies := []string{"", "small", strings.Repeat("large", chunkBytes/2), "refused", "last"}
		var endings []*ending
		for _, body := range bodies {
			endings = append(endings, r.start(call(body, time.Second)))
		}
		for _, request := range slices.Backward(r.arrived()) {
			if string(request.Body) == "refused" {
				request.Reply(nil, wire.Fail(wire.Code_BUSY, "not now"))
			} else {
				echo(request)
			}
		}
		for i, body := range bodies {
			if body == "refused" {
				endings[i].wantFailure(t, wire.Code_BUSY, "not now")
			} else {
				endings[i].wantReply(t, body)
			}
		}
	})
}

func TestOnlyACallThatLeftIsIndeterminate(t *testing.T) {
	t.Run("the far end stops", func(t *testing.T) {
		onRig(t, func(t *testing.T, r *rig) {
			time.Sleep(beat)
			sent := r.start(call("sent", time.Minute))
			r.arrived()
			r.server.Stop()
			sent.wantFailure(t, wire.Code_INDETERMINATE, "broke")
			wantFailure(t, r.Start(call("unsent", time.Minute), nil), wire.Code_UNREACHABLE, "refused")
		})
	})
	t.Run("the dial hangs", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.network.Cut(r.near, r.far)
			brief, patient := r.start(call("brief", time.Second)), r.start(call("patient", time.Minute))
			time.Sleep(time.Second + Tick)
			brief.wantFailure(t, wire.Code_UNREACHABLE, "timeout")
			patient.wantOpen(t)
			time.Sleep(connectTimeout)
			patient.wantFailure(t, wire.Code_UNREACHABLE, "no answer")

			r.network.Heal()
			time.Sleep(connectTimeout + maxBackoff)
			if got := r.arrived(); len(got) > 0 || !r.Up() {
				t.Errorf("after the dial, %d calls arrived, and up is %t", len(got), r.Up())
			}
		})
	})
	t.Run("the call times out, or the link is closed", func(t *testing.T) {
		onRig(t, func(t *testing.T, r *rig) {
			brief, patient := r.start(call("brief", time.Second)), r.start(call("patient", time.Minute))
			time.Sleep(time.Second - Tick)
			brief.wantOpen(t)
			time.Sleep(2 * Tick)
			echo(r.arrived()[0])
			brief.wantFailure(t, wire.Code_INDETERMINATE, "timeout")
			r.Close()
			patient.wantFailure(t, wire.Code_INDETERMINATE, "closed")
			wantFailure(t, r.Start(call("unsent", time.Minute), nil), wire.Code_UNREACHABLE, "closed")
		})
	})
}

func TestEveryCallEndsOnceAndNoneThatIsUnreachableArrivesInTime(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(4) {
		onRig(t, func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
			endings, arrivals, timely := map[string]*ending{}, map[string]int{}, map[string]bool{}
			for i := range 600 {
				if body, e := fmt.Sprint(i), new(ending); r.Start(call(body, upTo(2*time.Second)), e) == nil {
					endings[body] = e
				}
				switch random.IntN(60) {
				case 0:
					r.network.Cut(r.near, r.far)
				case 1:
					r.network.Cut(r.far, r.near)
				case 2, 3:
					r.server.Stop()
					r.listen()
				case 4, 5, 6, 7:
					r.network.Heal()
				case 8:
					r.network.Cut(r.near, r.far)
					time.Sleep((deadBeats + 1) * beat)
					r.Revive()
				}
				for _, request := range r.arrived() {
					arrivals[string(request.Body)]++
					timely[string(request.Body)] = time.Now().Before(request.Deadline)
					time.AfterFunc(upTo(time.Second), func() { echo(request) })
				}
				time.Sleep(upTo(100 * time.Millisecond))
			}
			r.Close()
			time.Sleep(time.Second)
			for body, e := range endings {
				outcome := "answered"
				if e.failure != nil {
					outcome = e.failure.Code.String()
				}
				outcomes[outcome]++
				if e.done != 1 || arrivals[body] > 1 || e.failure == nil && e.reply != body || outcome == "UNREACHABLE" && timely[body] {
					t.Errorf("seed %d: call %s arrived %d times and ended %d times: %s, %q", seed, body, arrivals[body], e.done, outcome, e.reply)
				}
			}
		})
	}
	if len(outcomes) != 3 {
		t.Errorf("the calls reached only %v", outcomes)
	}
}

func TestADeadlineIsTranslatedErringEarly(t *testing.T) {
	for _, delay := range []time.Duration{0, 50 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.network.Delay(r.far, r.near, delay)
			time.Sleep(time.Hour + 999) // the two ends' clocks begin far apart
			r.Connect()
			time.Sleep(beat)
			for _, heldFor := range []time.Duration{0, 3 * time.Second} {
				r.network.Cut(r.near, r.far)
				c := call("", time.Second+777)
				r.start(c)
				time.Sleep(heldFor)
				r.network.Heal()
				if early := c.Deadline.Sub(r.arrived()[0].Deadline); early < 0 || early > delay+5*time.Microsecond {
					t.Errorf("held for %v, with replies taking %v, the deadline came %v early", heldFor, delay, early)
				}
			}
		})
	}
}

func TestACallIsOverdueEachTickUntilItsHandlerHasHadEnough(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		c := call("", time.Second)
		timed := r.start(c)
		background := r.start(Call{Method: c.Method, Deadline: c.Deadline})
		time.Sleep(2 * time.Second)
		synctest.Wait()
		if want := []time.Duration{c.Patience, c.Patience + Tick}; !slices.Equal(timed.overdue, want) || background.overdue != nil {
			t.Errorf("overdue at %v, want %v; background work at %v", timed.overdue, want, background.overdue)
		}
	})
}

func TestSilenceStallsALinkAndThenKillsIt(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		after := func(d time.Duration, want Health) {
			t.Helper()
			time.Sleep(d)
			if synctest.Wait(); r.Health() != want {
				t.Fatalf("after %v more the health is %d, want %d", d, r.Health(), want)
			}
		}
		// A far end that is slow to reply still answers pings.
		slow := r.start(call("slow", time.Minute))
		for range 100 {
			after(100*time.Millisecond, Good)
		}
		r.network.Pause(r.far)
		after((stalledTicks+1)*Tick, Stalled)
		r.network.Resume(r.far)
		after(0, Good)
		echo(r.arrived()[0])
		slow.wantReply(t, "slow")

		// With no call open, only the beats tell.
		r.network.Pause(r.far)
		after(beat, Good)
		after(stalledBeats*beat, Stalled)
		lost := r.start(call("lost", time.Minute))
		after((deadBeats-stalledBeats)*beat, Down)
		lost.wantFailure(t, wire.Code_INDETERMINATE, "no answer")
		wantFailure(t, r.Err(), wire.Code_UNREACHABLE, "no answer")
		after(beat, Down)
		if len(r.ended) != 1 {
			t.Error("the far end kept its session")
		}
		r.network.Resume(r.far)
		after(connectTimeout+maxBackoff, Good)
	})
}

func TestReviveDialsAtOnce(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		r.server.Stop()
		time.Sleep(10*maxBackoff + Tick)
		r.listen()
		r.Revive()
		e := r.start(call("back", time.Second))
		for _, request := range r.arrived() {
			echo(request)
		}
		e.wantReply(t, "back")
	})
}

func TestAFullLinkIsBusy(t *testing.T) {
	const large = 4 << 20
	for size, room := range map[int]int{0: maxCalls, large: queueBytes / large} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.network.Cut(r.near, r.far)
			c := call(strings.Repeat("x", size), time.Minute)
			for range room {
				r.start(c)
			}
			wantFailure(t, r.Start(c, nil), wire.Code_BUSY, "too many")
		})
	}
}

func TestRepliesThatAreNotReadAreDroppedThoseToWritesLast(t *testing.T) {
	for _, c := range []struct {
		method wire.Method
		room   int
		code   wire.Code
	}{{wire.MethodGet, queueBytes, wire.Code_BUSY}, {wire.MethodPut, 3 * queueBytes, wire.Code_INDETERMINATE}} {
		onRig(t, func(t *testing.T, r *rig) {
			const size = 4 << 20
			var endings []*ending
			for range c.room/size + 4 {
				next := call("", time.Minute)
				next.Method = c.method
				endings = append(endings, r.start(next))
			}
			time.Sleep(gatherTime)
			requests := r.arrived()
			r.network.Cut(r.far, r.near)
			reply := make(wire.Raw, size)
			last := len(requests) - 1
			for _, request := range requests[:last] {
				request.Reply(&reply, nil)
			}
			requests[last].Reply(new(wire.Raw("small")), nil)
			r.network.Heal()
			time.Sleep(gatherTime)
			endings[c.room/size-1].wantReply(t, string(reply))
			endings[last-1].wantFailure(t, c.code, "dropped")
			endings[last].wantReply(t, "small")
		})
	}
}

func TestAMessageOverTheLimitEndsTheStreamAndNotTheLink(t *testing.T) {
	onRig(t, func(t *testing.T, r *rig) {
		time.Sleep(beat)
		r.start(call(strings.Repeat("x", farLimit), time.Second)).wantFailure(t, wire.Code_INDETERMINATE, "over the limit")
		body := strings.Repeat("x", farLimit-maxHeaderBytes)
		e := r.start(call(body, time.Second))
		for _, request := range r.arrived() {
			echo(request)
		}
		e.wantReply(t, body)
	})
}
