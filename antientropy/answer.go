package antientropy

import (
	"cmp"
	"context"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// The limits of one step of an exchange.
const (
	stepPartitions = 32
	stepLeaves     = 512
	stepKeys       = 512
	stepBytes      = 512 << 10
)

func (h *Healer) checkBuilt() error {
	if !h.opts.Trees.Built() {
		return wire.Fail(wire.Code_BUSY, "the node is rebuilding its Merkle trees")
	}
	return nil
}

// vouch ends an answer about what this member holds. The asker will skip what
// matches, so that must be durable here, and the trees must still be good.
func (h *Healer) vouch() error {
	if err := h.opts.Store.Sync(); err != nil {
		return err
	}
	return h.checkBuilt()
}

// A step is a request in the walk down the trees.
type step interface {
	GetN() uint32
	GetFill() bool
}

func (h *Healer) check(q step, wellFormed bool) error {
	if q.GetN() < 1 || q.GetN() > ring.MaxN || !wellFormed {
		return wire.Fail(wire.Code_INVALID, "malformed step of an exchange")
	}
	return h.checkBuilt()
}

// vouchFor is vouch, but a fill must also rest on nothing that may be lost.
func (h *Healer) vouchFor(q step) error {
	if unsure, _ := h.opts.Marks.Unsure(); q.GetFill() && unsure.Len() > 0 {
		held := h.opts.Layout().Select(func(pl *ring.Placement, p ring.Partition) bool { return unsure.Has(p) && pl.Holds(h.opts.Self, p) })
		if held.Len() > 0 {
			return errUnsureSource
		}
	}
	return h.vouch()
}

var errUnsureSource = wire.Fail(wire.Code_BUSY, "the node may have lost data, and is being refilled")

func encodeDigests(b []byte, digests []vclock.Digest) []byte {
	for _, d := range digests {
		b = d.Append(b)
	}
	return b
}

// Compare answers the first step of an exchange that the member from began.
func (h *Healer) Compare(from ring.ID, q *peerwire.Compare) (*peerwire.Digests, error) {
	if err := h.check(q, len(q.Partitions) == len(ring.Set{}) && len(q.Sum) == vclock.DigestSize); err != nil {
		return nil, err
	}
	roots, sum := h.opts.Trees.roots(int(q.N), ring.Set(q.Partitions))
	if sum == vclock.DigestFrom([vclock.DigestSize]byte(q.Sum)) {
		return new(peerwire.Digests), h.vouchFor(q)
	}
	if q.Routine && (len(h.pair(from).turn) > 0 || h.opts.HoldsHints(from)) {
		return nil, wire.Fail(wire.Code_BUSY, "the node is already mending the difference")
	}
	return &peerwire.Digests{Digests: encodeDigests(nil, roots)}, h.vouchFor(q)
}

// Descend answers with the leaves of some trees.
func (h *Healer) Descend(_ context.Context, q *peerwire.Descend) (*peerwire.Digests, error) {
	if err := h.check(q, len(q.Partitions) <= stepPartitions); err != nil {
		return nil, err
	}
	out := make([]byte, 0, len(q.Partitions)*ring.Leaves*vclock.DigestSize)
	for _, p := range q.Partitions {
		leaves := h.opts.Trees.leaves(int(q.N), ring.Partition(p%ring.Partitions))
		out = encodeDigests(out, leaves[:])
	}
	return &peerwire.Digests{Digests: out}, h.vouchFor(q)
}

// List answers with the keys of as many of the leaves as fit in a step.
func (h *Healer) List(_ context.Context, q *peerwire.List) (*peerwire.Listing, error) {
	if err := h.check(q, len(q.Leaves) <= stepLeaves); err != nil {
		return nil, err
	}
	out := &peerwire.Listing{Batch: &peerwire.Batch{Epoch: uint64(h.opts.Replica.Horizon().Epoch)}}
	_, losses := h.opts.Marks.Unsure()
	for bytes := 0; int(out.Leaves) < len(q.Leaves) && len(out.Keys)+len(out.Batch.Rows) < stepKeys && bytes < stepBytes; out.Leaves++ {
		err := h.listLeaf(int(q.N), q.Leaves[out.Leaves], func(item store.Item) {
			k := item.Key
			if q.Whole && q.Fill && bytes < stepBytes {
				row := &peerwire.Row{Bucket: k.Bucket, Key: []byte(k.Name), Record: item.Encoded, Standing: peerwire.Row_SURE}
				out.Batch.Rows, bytes = append(out.Batch.Rows, row), bytes+len(item.Encoded)
			} else {
				out.Keys = append(out.Keys, &peerwire.Listing_Key{Bucket: k.Bucket, Key: []byte(k.Name), Digest: digestOf(item).Append(nil)})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return out, cmp.Or(h.vouchFor(q), h.checkNoLoss(losses))
}

func digestOf(item store.Item) vclock.Digest {
	return item.Record.Digest(item.Key.Bucket, item.Key.Name)
}

func (h *Healer) listLeaf(n int, leaf uint32, each func(store.Item)) error {
	p, l := ring.Partition(leaf/ring.Leaves%ring.Partitions), ring.Leaf(leaf%ring.Leaves)
	empty := false
	h.opts.Trees.with(n, p, func(t *tree) { empty = t.leaves == nil || t.leaves[l] == vclock.Digest{} })
	if empty {
		return nil
	}
	buckets := h.opts.Layout().Buckets
	for item, err := range h.opts.Store.Leaf(p, l) {
		if err != nil {
			return err
		}
		if placement := buckets[item.Key.Bucket]; len(item.Record.Versions) > 0 && placement != nil && placement.N() == n {
			each(item)
		}
	}
	return nil
}

// Fetch answers with one row for each key, for as many as fit in a step. It
// prunes first, so that a tombstone that is due is not sent to an owner that
// has already dropped it.
func (h *Healer) Fetch(ctx context.Context, q *peerwire.Fetch) (*peerwire.Batch, error) {
	out := &peerwire.Batch{Epoch: uint64(h.opts.Replica.Horizon().Epoch), Config: q.Config}
	unsure, losses := h.opts.Marks.Unsure()
	buckets := h.opts.Layout().Buckets
	for bytes := 0; len(out.Rows) < min(len(q.Keys), stepKeys) && bytes < stepBytes; {
		k := q.Keys[len(out.Rows)]
		item, err := h.opts.Replica.Tidy(ctx, keyOf(k))
		if err != nil {
			return nil, err
		}
		if item.Encoded == nil {
			item.Encoded = vclock.Record{}.Append(nil)
		}
		row := &peerwire.Row{Bucket: k.Bucket, Key: k.Key, Record: item.Encoded}
		// What a member lacks says nothing unless it is a settled owner.
		if p, _ := ring.Locate(string(k.Key)); unsure.Has(p) {
			row.Standing = peerwire.Row_UNSURE
		} else if placement := buckets[k.Bucket]; placement != nil && placement.Holds(h.opts.Self, p) {
			row.Standing = peerwire.Row_SURE
		}
		out.Rows, bytes = append(out.Rows, row), bytes+len(item.Encoded)
	}
	return out, h.checkNoLoss(losses)
}

// checkNoLoss fails if the member has lost data since it counted losses.
func (h *Healer) checkNoLoss(losses uint64) error {
	if _, now := h.opts.Marks.Unsure(); now != losses {
		return wire.Fail(wire.Code_BUSY, "the node lost data during an exchange")
	}
	return nil
}

func keyOf(row *peerwire.Row) store.Key {
	return store.Key{Space: store.Records, Bucket: row.Bucket, Name: string(row.Key)}
}
