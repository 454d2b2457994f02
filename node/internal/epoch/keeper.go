package epoch

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/node/internal/walltime"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// Roster is the member's config, and its links to the others.
type Roster interface {
	View() *roster.View
	// Hear takes note of the config that another member has.
	Hear(from ring.ID, version, digest uint64)
}

// A Keeper moves a member's view along. It asks every peer for its pulse now
// and then, which also tells their wall clocks, and spreads the config.
type Keeper struct {
	View   *View
	Roster Roster
	Clock  *walltime.Clock
	Log    *slog.Logger
	// Interval is the least time that an epoch lasts.
	Interval time.Duration
	// Sync syncs the journal.
	Sync func() error
	// Sweep does one whole sweep. If it is nil, the epoch never advances.
	Sweep func(context.Context) error
	// Unsure reports whether the member may have lost data, or has a part left to
	// play in a change of layout.
	Unsure func() bool
}

const (
	longestPause = 5 * time.Second
	pulseTimeout = 2 * time.Second
	// stuckAfter is how long a sweep may fail before an operator is told.
	stuckAfter = 5 * time.Minute
)

// Pulse answers another member's pulse with this one's.
func (k *Keeper) Pulse(from ring.ID, theirs *peerwire.Pulse) *peerwire.Pulse {
	k.hear(from, theirs)
	return k.pulse(k.Roster.View())
}

func (k *Keeper) hear(from ring.ID, theirs *peerwire.Pulse) {
	_ = k.View.Hear(vclock.Epoch(theirs.Epoch))
	k.Roster.Hear(from, theirs.Version, theirs.Digest)
}

func (k *Keeper) pulse(members *roster.View) *peerwire.Pulse {
	e, swept := k.View.Swept()
	adrift := k.View.Refusal() != nil
	return &peerwire.Pulse{
		Epoch: uint64(e), Ready: swept && !k.Unsure() && !adrift && members == k.Roster.View(), Adrift: adrift,
		WallMs: int64(k.Clock.Wall()), Version: members.Version, Digest: members.Digest(),
	}
}

// Run works until ctx ends. It calls heard after each round of pulses.
func (k *Keeper) Run(ctx context.Context, heard func()) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if k.Sweep != nil {
		wg.Go(func() { k.sweep(ctx) })
	}
	since := time.Now()
	reportOldCopy := sync.OnceFunc(func() {
		k.Log.Error("the node serves nothing", "error", errors.Join(k.View.Refusal(), k.View.keepRefusal()))
	})
	// The first pauses are short, because members start at about the same time.
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, longestPause, k.Interval/2) {
		members := k.Roster.View()
		if next, ok := k.next(members, k.askAll(ctx, members), time.Since(since) >= k.Interval); ok {
			if err := k.View.Enter(next, k.Sync); err != nil {
				k.Log.Error("cannot enter the next epoch", "epoch", next, "error", err)
			} else {
				k.Log.Debug("entered epoch", "epoch", next)
				since = time.Now()
				continue // the next round tells the others
			}
		}
		if k.View.outrun.Load() != 0 {
			reportOldCopy()
		}
		heard()
		select {
		case <-ctx.Done():
			return
		case <-k.View.ahead:
		case <-members.Superseded():
		case <-time.After(pause):
		}
	}
}

// askAll returns the pulse of each peer, or nil for one that did not answer.
func (k *Keeper) askAll(ctx context.Context, members *roster.View) []*peerwire.Pulse {
	ctx, cancel := context.WithTimeout(ctx, pulseTimeout)
	defer cancel()
	own, pulses := k.pulse(members), make([]*peerwire.Pulse, len(members.Peers.All()))
	var wg sync.WaitGroup
	for i, p := range members.Peers.All() {
		wg.Go(func() {
			theirs, began := new(peerwire.Pulse), time.Now()
			if p.Call(ctx, peerwire.MethodPulse, own, theirs) == nil {
				k.Clock.Sample(p.ID, vclock.Time(theirs.WallMs), time.Since(began))
				k.hear(p.ID, theirs)
				pulses[i] = theirs
			}
		})
	}
	wg.Wait()
	return pulses
}

// next returns the epoch to enter now, if any.
func (k *Keeper) next(members *roster.View, pulses []*peerwire.Pulse, oldEnough bool) (vclock.Epoch, bool) {
	own := k.pulse(members)
	highest, allReady := own.Epoch, own.Ready
	for _, p := range pulses {
		highest = max(highest, p.GetEpoch())
		allReady = allReady && p.GetReady() && p.GetEpoch() == own.Epoch && p.GetVersion() == own.Version
	}
	switch {
	case k.View.emptied():
		inStep := func(p *peerwire.Pulse) bool { return p != nil && !p.Adrift }
		return vclock.Epoch(highest), slices.ContainsFunc(pulses, inStep) || !slices.Contains(pulses, nil)
	case k.View.Refusal() != nil:
		return 0, false
	}
	// A member that is ahead has seen every member done with this epoch.
	return vclock.Epoch(own.Epoch + 1), highest > own.Epoch || allReady && oldEnough
}

func (k *Keeper) sweep(ctx context.Context) {
	const firstPause = 100 * time.Millisecond
	for pause, began := firstPause, time.Now(); ; {
		var retry <-chan time.Time
		if e, swept := k.View.Swept(); !swept && e == k.View.Entered() && k.View.Refusal() == nil {
			layout := k.View.layout.Load()
			err := k.Sweep(ctx)
			if err == nil {
				err = k.View.MarkSwept(e, layout)
			}
			if err == nil || time.Since(began) > stuckAfter {
				k.View.stuck.Store(&err)
			}
			if err != nil {
				k.Log.Debug("the sweep must wait", "epoch", e, "error", err)
				retry, pause = time.After(pause), min(2*pause, longestPause)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-k.View.due:
			pause, began = firstPause, time.Now()
		case <-retry:
		}
	}
}
