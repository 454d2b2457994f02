package antientropy

import (
	"context"
	"errors"
	"time"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
)

// A step of the scrub, after which it may rest.
const (
	scrubStepRecords = 1000
	scrubStepBytes   = 1 << 20
)

// Scrub reads every record. It checks the disk, prunes what is due, and sets
// the trees right. One goroutine calls it at a time.
func (h *Healer) Scrub(ctx context.Context) error {
	trees := h.opts.Trees
	// A damaged table can show old states, which the trees must not vouch for.
	if err := h.opts.Store.Verify(); err != nil && !errors.Is(err, store.ErrCorrupt) {
		return err
	}
	_, losses := h.opts.Marks.Unsure()
	wasBuilt := trees.Built()
	drift, err := h.survey(ctx)
	if err != nil {
		trees.due.epoch.Store(0) // the records that were not reached may be due
		return err
	}
	wrong := drift.mend(trees)
	h.scrubs.Add(1)
	if wasBuilt && wrong.Len() > 0 {
		h.opts.Log.Error("records have changed or vanished on the disk; refilling them from the other owners", "partitions", wrong.Len())
		return h.opts.Marks.Lose(wrong)
	}
	trees.builtAt.Store(losses + 1)
	return nil
}

// A drift is what a snapshot of the store holds, less what the trees said at
// that instant. Both follow the same changes afterwards, so it stays true.
type drift struct {
	forests [ring.MaxN + 1]forest
	stocks  map[uint32]*stock
	of      *shape
}

// mend adds d to the trees, and returns the partitions in which they were wrong.
func (d *drift) mend(trees *Trees) (wrong ring.Set) {
	trees.each(func(n int, p ring.Partition, t *tree) {
		if off := &d.forests[n][p]; !off.zero() {
			wrong.Add(p)
			t.add(off)
		}
		for id, off := range d.stocks {
			if census := &d.of.stocks[id].census[p]; off.n == n && off.census[p] != (Census{}) {
				wrong.Add(p)
				*census = census.add(off.census[p], 1)
			}
		}
	})
	return wrong
}

func (h *Healer) survey(ctx context.Context) (*drift, error) {
	trees, d := h.opts.Trees, &drift{stocks: map[uint32]*stock{}}
	snapshot := h.opts.Store.Snapshot(func() {
		trees.due.reset()
		trees.each(func(n int, p ring.Partition, t *tree) { d.forests[n][p].add(t) })
		d.of = trees.shape.Load()
		for id, s := range d.of.stocks {
			off := &stock{n: s.n}
			for p, c := range s.census { // no update is in progress
				off.census[p] = Census{}.add(c, -1)
			}
			d.stocks[id] = off
		}
	})
	pace, horizon := h.opts.Pacer(), h.opts.Replica.Horizon()
	records, bytes := 0, 0
	for item, err := range snapshot {
		if errors.Is(err, store.ErrCorrupt) {
			continue // a loss, after which the trees are built again
		} else if err != nil {
			return nil, err
		}
		k := item.Key
		if s := d.stocks[k.Bucket]; s != nil {
			p, l := ring.Locate(k.Name)
			d.forests[s.n][p].change(l, item.Record.Digest(k.Bucket, k.Name))
			s.census[p] = s.census[p].add(censusOf(k.Name, item.Record), 1)
		}
		if !item.Record.Prune(horizon).Equal(item.Record) {
			if item, err = h.opts.Replica.Tidy(ctx, k); err != nil {
				return nil, err
			}
		}
		trees.due.note(item.Record)
		if records, bytes = records+1, bytes+len(item.Encoded); records >= scrubStepRecords || bytes >= scrubStepBytes {
			records, bytes = 0, 0
			began := time.Now()
			if err := pace(ctx); err != nil {
				return nil, err
			}
			h.scrubRest += time.Since(began)
		}
	}
	return d, nil
}
