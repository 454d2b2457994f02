package query

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/coord"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/ring"
)

// widenDelay is when freshen gives up on asking only as few as it needs.
const widenDelay = 250 * time.Millisecond

// freshen gives this member all that a read of some partitions would find at a
// level. It asks the healthiest owners until there are enough, and all the rest
// if one fails or is slow. It returns the partitions for which that did not do,
// and why.
func (r *Runner) freshen(ctx context.Context, view *roster.View, placement *ring.Placement, level *wire.Consistency, partitions ring.Set) (ring.Set, *wire.Failure) {
	type answer struct {
		from ring.ID
		coord.Standing
	}
	ctx, cancel := context.WithCancel(ctx)
	results, open := make(chan answer), 0
	defer func() {
		for cancel(); open > 0; open-- {
			<-results
		}
	}()
	answers := map[ring.ID]coord.Standing{r.coord.Self.ID: {}}
	shortfall := func(answers map[ring.ID]coord.Standing) (ring.Set, *wire.Failure) {
		return r.coord.Shortfall(view, placement, level, partitions, answers)
	}
	listed := slices.Collect(partitions.All())
	rest := slices.DeleteFunc(slices.Clone(view.Peers.All()), func(p *peer.Peer) bool {
		return !slices.ContainsFunc(listed, func(partition ring.Partition) bool { return placement.Owns(p.ID, partition) })
	})
	link.Rank(rest, peer.LinkOf, false)
	askNext := func() ring.ID {
		id := rest[0].ID
		rest, open = rest[1:], open+1
		go func() { results <- answer{id, r.hear(ctx, view, id, partitions)} }()
		return id
	}
	for hopes := maps.Clone(answers); len(rest) > 0; hopes[askNext()] = (coord.Standing{}) {
		if _, why := shortfall(hopes); why == nil {
			break
		}
	}
	for slow, widen := time.After(widenDelay), false; ; {
		short, why := shortfall(answers)
		for widen = widen || open == 0; why != nil && widen && len(rest) > 0; {
			askNext()
		}
		if why == nil || open == 0 {
			return short, why
		}
		select {
		case <-slow:
			widen = true
		case a := <-results:
			if open--; a.Failure.GetCode() == wire.Code_STALE {
				_ = r.coord.Roster.CatchUp(ctx, a.from, a.Failure.Version) // if not now, the coordinator will ask again
				return partitions, a.Failure
			}
			answers[a.from], widen = a.Standing, widen || a.Failure != nil
		}
	}
}

// hear takes in what another owner holds of some partitions, and returns what
// that is worth. An exchange also succeeds with a member that has lost data, so
// the member is asked before and after.
//
// An owner that is only in the next table is asked, but has nothing to give: a
// write under this layout is on enough of the settled owners. Its answer shows
// that no write has been acknowledged under a later one.
func (r *Runner) hear(ctx context.Context, view *roster.View, other ring.ID, partitions ring.Set) coord.Standing {
	var before, after peerwire.Vouched
	q := &peerwire.Vouch{Config: view.Version}
	err := r.coord.Roster.Call(ctx, other, peerwire.MethodVouch, q, &before)
	if err == nil {
		_, err = r.healer.Exchange(ctx, other, partitions)
	}
	if err == nil {
		err = r.coord.Roster.Call(ctx, other, peerwire.MethodVouch, q, &after)
	}
	switch {
	case err != nil:
		return coord.Standing{Failure: replica.Failure(err)}
	case before.Actor != after.Actor || len(before.Unsure) != len(ring.Set{}):
		return coord.Standing{Failure: wire.Fail(wire.Code_BUSY, "it restarted or dropped data during the exchange")}
	}
	return coord.Standing{Unsure: ring.Set(before.Unsure)}
}

// Vouch answers another member's hear.
func (r *Runner) Vouch(context.Context, *peerwire.Vouch) (*peerwire.Vouched, error) {
	// In this order, a loss between the two shows in one or the other.
	actor := r.marks.Actor()
	unsure, _ := r.marks.Unsure()
	return &peerwire.Vouched{Unsure: unsure[:], Actor: uint64(actor)}, nil
}
