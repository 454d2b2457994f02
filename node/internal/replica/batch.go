package replica

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// withRoom runs a background change once the store has room for client writes
// too, so that healing never crowds them out.
func (r *Replica) withRoom(ctx context.Context, change func() error) error {
	for {
		if !r.store.Crowded() {
			if err := change(); !errors.Is(err, store.ErrBusy) {
				return err
			}
		}
		if err := work.Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
}

// Push merges a batch of records from another member, and syncs. On a full disk
// it takes the rows that need no room, such as deletes, before it fails.
func (r *Replica) Push(ctx context.Context, b *peerwire.Batch) (*peerwire.Empty, error) {
	var full error
	for _, row := range b.Rows {
		rec, err := vclock.Decode(row.Record)
		if err != nil {
			return nil, err
		}
		err = r.withRoom(ctx, func() error {
			_, err := r.merge(Key(row.Bucket, string(row.Key)), rec, vclock.Epoch(b.Epoch), b.Config, row.Standing, b.Fill)
			return err
		})
		if errors.Is(err, store.ErrFull) {
			full = Failure(err)
		} else if err != nil && !errors.Is(err, errDropped) {
			return nil, err
		}
	}
	return new(peerwire.Empty), cmp.Or(r.store.Sync(), full)
}

// Tidy prunes one record, and returns what is left of it.
func (r *Replica) Tidy(ctx context.Context, k store.Key) (store.Item, error) {
	item, _, err := r.Get(k)
	if err != nil || r.prune(k, item.Record).Equal(item.Record) {
		return item, err
	}
	err = r.withRoom(ctx, func() (err error) {
		item, err = r.Merge(k, vclock.Record{}, r.epochs.Entered(), math.MaxUint64) // right under any layout
		return err
	})
	if errors.Is(err, errDropped) {
		err = nil
	}
	return item, err
}

// Drop deletes a record that this member did not own, or whose bucket was gone,
// in the given version of the config. It refuses if the tables have changed since.
func (r *Replica) Drop(ctx context.Context, k store.Key, planned uint64) error {
	return r.withRoom(ctx, func() error {
		err := r.drop(k, planned)
		if errors.Is(err, errHasTotal) {
			if err = r.marks.counters.forget(); err == nil {
				err = r.drop(k, planned)
			}
		}
		return err
	})
}

// errHasTotal means that the counter actor has written the record, and so must
// go first. Should the member own the key again, it would count on from nothing.
var errHasTotal = errors.New("the record has a running total of this member's")

func (r *Replica) drop(k store.Key, planned uint64) error {
	actor, err := r.marks.counters.current()
	if err != nil {
		return err
	}
	_, err = r.update(k, func(held vclock.Record) (store.Change, error) {
		c := r.config()
		if f := c.Gate(planned); f != nil {
			return store.Change{}, f
		}
		if c.Layout().Buckets[k.Bucket] != nil && held.Clock.Covers(vclock.Dot{Actor: actor}) {
			return store.Change{}, errHasTotal
		}
		return store.Change{}, nil
	})
	return err
}

// Scan returns the records that the member self owns, in key order, tombstones
// included.
func (r *Replica) Scan(ctx context.Context, self ring.ID, q *peerwire.Scan) (*peerwire.Scanned, error) {
	placement := r.config().Layout().Buckets[q.Bucket]
	if placement == nil {
		return nil, errDropped
	}
	out := &peerwire.Scanned{Batch: &peerwire.Batch{Epoch: uint64(r.epochs.Current())}}
	before, _ := r.marks.Unsure()
	bytes := 0
	for item, err := range r.store.ScanPage(q.Bucket, string(q.Prefix), string(q.After), int(q.MaxRows)+1) {
		if err != nil {
			return nil, err
		}
		if p, _ := ring.Locate(item.Key.Name); !placement.Owns(self, p) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			continue
		}
		if n := len(out.Batch.Rows); n > 0 && (n >= int(q.MaxRows) || bytes >= int(q.MaxBytes)) {
			out.More = true
			break
		}
		if q.KeysOnly {
			rec := vclock.Record{Clock: item.Record.Clock, Versions: slices.Clone(item.Record.Versions)}
			for i := range rec.Versions {
				rec.Versions[i].Value = nil
			}
			item.Encoded = rec.Append(nil)
		}
		out.Batch.Rows = append(out.Batch.Rows, &peerwire.Row{Key: []byte(item.Key.Name), Record: item.Encoded})
		bytes += len(item.Key.Name) + len(item.Encoded)
	}
	if f := r.gate(Key(q.Bucket, ""), q.Config); f != nil {
		return nil, f // records may have been dropped meanwhile
	}
	// A mark that was set or cleared meanwhile counts too.
	after, _ := r.marks.Unsure()
	after.AddAll(before)
	for p := range after.All() {
		out.Unsure = append(out.Unsure, uint32(p))
	}
	return out, nil
}
