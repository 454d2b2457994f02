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
	var wrong ring.Set
	trees.each(func(n int, p ring.Partition, t *tree) {
		if d := &drift[n][p]; !d.zero() {
			wrong.Add(p)
			t.add(d, 1)
		}
	})
	h.scrubs.Add(1)
	if wasBuilt && wrong.Len() > 0 {
		h.opts.Log.Error("records have changed or vanished on the disk; refilling them from the other owners", "partitions", wrong.Len())
		return h.opts.Marks.Lose(wrong)
	}
	trees.builtAt.Store(losses + 1)
	return nil
}

// survey returns what a snapshot of the store holds, less what the trees said
// at that instant. Both follow the same changes afterwards, so the difference
// stays true.
func (h *Healer) survey(ctx context.Context) (map[int]*forest, error) {
	trees, drift := h.opts.Trees, map[int]*forest{}
	for n := range trees.forests {
		drift[n] = new(forest)
	}
	snapshot := h.opts.Store.Snapshot(func() {
		trees.due.reset()
		trees.each(func(n int, p ring.Partition, t *tree) { drift[n][p].add(t, -1) })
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
		if f := drift[trees.replicas(k.Bucket)]; f != nil {
			p, l := ring.Locate(k.Name)
			f[p].change(l, item.Record.Digest(k.Bucket, k.Name), censusOf(item.Record))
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
	return drift, nil
}
