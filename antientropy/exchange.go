package antientropy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shoal/shoal/ring"
)

// Moved is what crossed the network, both ways: records, and the bytes of all
// the messages.
type Moved struct{ Records, Bytes uint64 }

// A mode says which way an exchange moves records.
type mode uint8

const (
	mend     mode = iota // both ways
	routine              // the same, but the other member may put it off
	fill                 // in only
	handover             // out only
)

// A job is an exchange to run.
type job struct {
	layout *ring.Layout
	other  ring.ID
	scope  ring.Scope
	mode   mode
	// first marks the first source of a fill, whose progress is reported.
	first    bool
	progress func(partitions int)
}

// Exchange makes this member and another equal, in those of the given
// partitions that both own in the settled tables.
func (h *Healer) Exchange(ctx context.Context, other ring.ID, partitions ring.Set) (Moved, error) {
	return h.equalize(ctx, other, partitions, mend)
}

func (h *Healer) equalize(ctx context.Context, other ring.ID, partitions ring.Set, mode mode) (Moved, error) {
	l, began := h.opts.Layout(), time.Now()
	if other == h.opts.Self || !slices.Contains(l.Members, other) {
		return Moved{}, errors.New("there is no other member " + other.String())
	}
	shared := l.Select(func(pl *ring.Placement, p ring.Partition) bool {
		return partitions.Has(p) && pl.Holds(h.opts.Self, p) && pl.Holds(other, p)
	})
	moved, err := h.exchange(ctx, job{layout: l, other: other, scope: shared, mode: mode})
	if err == nil && partitions == everything {
		h.pair(other).last.Store(&began)
	}
	return moved, err
}

func (h *Healer) exchange(ctx context.Context, j job) (Moved, error) {
	p := h.pair(j.other)
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return Moved{}, ctx.Err()
	}
	unsure, losses := h.opts.Marks.Unsure()
	w := &walk{Healer: h, job: j, unsure: unsure, pace: h.opts.Pacer(), meter: &h.mended}
	if j.mode == fill || j.mode == handover {
		w.meter = &h.shifted
	}
	err := h.checkBuilt()
	for _, w.placement = range j.layout.Placements {
		if w.n = w.placement.N(); err == nil && j.scope[w.n].Len() > 0 {
			err = w.trees(ctx, j.scope[w.n])
		}
	}
	if err == nil {
		err = cmp.Or(w.ownFull, w.theirsFull, h.vouch(), h.checkNoLoss(losses))
	}
	if err == nil {
		h.exchanges.Add(1)
	}
	return w.moved, err
}
