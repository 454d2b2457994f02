package antientropy

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/ring"
)

// movesAtOnce is how many members a fill or a handover works with at a time.
const movesAtOnce = 3

// Fill takes in, from every settled owner, all that it holds of the partitions
// that this member must fill under a joint layout. progress is told of the
// partitions that have had their first source, and may be called concurrently.
func (h *Healer) Fill(ctx context.Context, l *ring.Layout, progress func(partitions int)) error {
	self := h.opts.Self
	// The first source sends nearly everything, and the others then confirm it.
	// Taking turns to be first spreads the work.
	first := func(pl *ring.Placement, p ring.Partition) ring.ID {
		sources := slices.DeleteFunc(slices.Clone(pl.Owners(p)), func(id ring.ID) bool { return id == self || !pl.Holds(id, p) })
		if len(sources) == 0 {
			return 0
		}
		return sources[int(p)%len(sources)]
	}
	firstErr := h.withEach(ctx, job{layout: l, mode: fill, progress: progress, first: true}, func(other ring.ID, pl *ring.Placement, p ring.Partition) bool {
		return pl.Fills(self, p) && pl.Holds(other, p) && first(pl, p) == other
	})
	// A source that is down need not keep the rest of the data from coming.
	err := h.withEach(ctx, job{layout: l, mode: fill}, func(other ring.ID, pl *ring.Placement, p ring.Partition) bool {
		return pl.Fills(self, p) && pl.Holds(other, p) && first(pl, p) != other
	})
	if firstErr != nil {
		return firstErr
	}
	return err
}

// HandOver gives every owner what it lacks of some partitions that this member
// no longer owns.
func (h *Healer) HandOver(ctx context.Context, l *ring.Layout, former ring.Scope) error {
	return h.withEach(ctx, job{layout: l, mode: handover}, func(other ring.ID, pl *ring.Placement, p ring.Partition) bool {
		return former[pl.N()].Has(p) && pl.Owns(other, p)
	})
}

// withEach runs a job with each other member, over the partitions that pass a test.
func (h *Healer) withEach(ctx context.Context, j job, test func(ring.ID, *ring.Placement, ring.Partition) bool) error {
	var group errgroup.Group
	group.SetLimit(movesAtOnce)
	for other := range h.others(j.layout) {
		theirs := j
		theirs.other = other
		if theirs.scope = j.layout.Select(func(pl *ring.Placement, p ring.Partition) bool { return test(other, pl, p) }); theirs.scope.Len() > 0 {
			group.Go(func() error {
				_, err := h.exchange(ctx, theirs)
				return err
			})
		}
	}
	return group.Wait()
}
