package epoch

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/node/internal/walltime"
	"github.com/shoal/shoal/vclock"
)

// keeperOf returns the keeper of a member that is alone.
func keeperOf(t *testing.T, s state) *Keeper {
	log := slog.New(slog.DiscardHandler)
	self := cluster.Member{ID: 1, Name: "a", Weight: 1}
	config, err := cluster.New([]cluster.Member{self}, 1)
	must(t, err)
	members, err := roster.Open(config, roster.Options{Self: self, VotePath: filepath.Join(t.TempDir(), "vote"), Log: log})
	must(t, err)
	return &Keeper{
		View: viewOf(t, s), Roster: members, Clock: walltime.New(time.Now), Log: log,
		Interval: time.Minute, Sync: synced, Sweep: func(context.Context) error { return nil }, Unsure: func() bool { return false },
	}
}

func TestWhenAMemberMovesOn(t *testing.T) {
	type pulses = []*peerwire.Pulse
	var (
		done    = state{Epoch: 5, Swept: true}
		emptied = state{Emptied: true}
		ready   = &peerwire.Pulse{Epoch: 5, Ready: true, Version: 1}
		ahead   = &peerwire.Pulse{Epoch: 6}
		adrift  = &peerwire.Pulse{Epoch: 2, Adrift: true}
	)
	const stays = 0
	for _, c := range []struct {
		name          string
		own           state
		others        pulses
		early, unsure bool
		want          vclock.Epoch
	}{
		{name: "all are done", own: done, others: pulses{ready, ready}, want: 6},
		{name: "alone", own: done, want: 6},
		{name: "too early", own: done, others: pulses{ready, ready}, early: true, want: stays},
		{name: "not swept", own: state{Epoch: 5}, others: pulses{ready, ready}, want: stays},
		{name: "unsure", own: done, others: pulses{ready, ready}, unsure: true, want: stays},
		{name: "one is not done", own: done, others: pulses{{Epoch: 5}, ready}, want: stays},
		{name: "one has another config", own: done, others: pulses{{Epoch: 5, Ready: true, Version: 2}, ready}, want: stays},
		{name: "swept under another layout", own: state{Epoch: 5, Swept: true, Layout: 7}, others: pulses{ready, ready}, want: stays},
		{name: "one is silent", own: done, others: pulses{nil, ready}, want: stays},
		{name: "one is done with the last epoch", own: done, others: pulses{{Epoch: 4, Ready: true, Version: 1}, ready}, want: stays},
		{name: "one has moved on", own: done, others: pulses{ahead, nil}, early: true, unsure: true, want: 6},
		{name: "an old copy", own: state{Epoch: 3, Swept: true, Outrun: 5}, others: pulses{ready, ready}, want: stays},
		{name: "emptied", own: emptied, others: pulses{ahead, nil, ready}, early: true, want: 6},
		{name: "emptied and cut off", own: emptied, others: pulses{nil, nil}, want: stays},
		{name: "emptied, and hears only one that is adrift", own: emptied, others: pulses{adrift, nil}, want: stays},
		{name: "emptied, and all are adrift", own: emptied, others: pulses{adrift, adrift}, want: 2},
	} {
		k := keeperOf(t, c.own)
		k.Unsure = func() bool { return c.unsure }
		if got, moves := k.next(k.Roster.View(), c.others, !c.early); moves != (c.want != stays) || moves && got != c.want {
			t.Errorf("%s: next gave %d, %t; want %d", c.name, got, moves, c.want)
		}
	}
}

// run starts k, and returns a function that lets time pass.
func run(t *testing.T, k *Keeper) (pass func(time.Duration)) {
	var wg sync.WaitGroup
	wg.Go(func() { k.Run(t.Context(), func() {}) })
	t.Cleanup(wg.Wait)
	return func(d time.Duration) {
		time.Sleep(d)
		synctest.Wait()
	}
}

func TestEachEpochIsSyncedAndSweptAndLastsItsInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := keeperOf(t, state{})
		var syncs, sweeps atomic.Uint64
		k.Sync = func() error { syncs.Add(1); return nil }
		k.Sweep = func(context.Context) error {
			if n := sweeps.Add(1); n != syncs.Load()+1 {
				t.Errorf("sweep %d came after %d syncs", n, syncs.Load())
			}
			return nil
		}
		pass := run(t, k)
		pass(k.Interval - time.Second)
		wantSwept(t, k.View, 0, true)
		pass(2*k.Interval + k.Interval/2)
		wantSwept(t, k.View, 3, true)
	})
}

func TestASweepThatFailsHoldsTheEpochAndIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := keeperOf(t, state{})
		var mended atomic.Bool
		k.Sweep = func(context.Context) error {
			if !mended.Load() {
				return errors.New("an owner is down")
			}
			return nil
		}
		pass := run(t, k)
		pass(time.Hour)
		wantSwept(t, k.View, 0, false)
		mended.Store(true)
		pass(3 * longestPause)
		wantSwept(t, k.View, 1, true)
	})
}

func TestWithoutSweepsTheEpochStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := keeperOf(t, state{})
		k.Sweep = nil
		run(t, k)(time.Hour)
		wantSwept(t, k.View, 0, false)
	})
}

func TestAPulseFromFarAheadStopsAnOldCopyForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := keeperOf(t, state{Epoch: 3, Swept: true})
		pass := run(t, k)
		if own := k.Pulse(2, &peerwire.Pulse{Epoch: 5}); own.Ready || !own.Adrift || own.Epoch != 3 {
			t.Errorf("the answer was %v", own)
		}
		pass(time.Hour)
		if restarted := open(t, k.View.path); restarted.Refusal() == nil || restarted.Current() != 3 {
			t.Errorf("after a restart it is in epoch %d, with the refusal %v", restarted.Current(), restarted.Refusal())
		}
	})
}
