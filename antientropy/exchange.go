package antientropy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// Moved is what crossed the network, both ways: records, and the bytes of all
// the messages.
type Moved struct{ Records, Bytes uint64 }

// Exchange makes this member and another equal, in those of the given
// partitions that both own.
func (h *Healer) Exchange(ctx context.Context, other ring.ID, partitions ring.Set) (Moved, error) {
	return h.exchange(ctx, other, partitions, false)
}

func (h *Healer) exchange(ctx context.Context, other ring.ID, partitions ring.Set, routine bool) (Moved, error) {
	p := h.pairs[other]
	if p == nil {
		return Moved{}, errors.New("there is no other member " + other.String())
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return Moved{}, ctx.Err()
	}
	began := time.Now()
	unsure, losses := h.opts.Marks.Unsure()
	w := &walk{Healer: h, other: other, unsure: unsure, routine: routine, pace: h.opts.Pacer()}
	err := h.checkBuilt()
	for _, table := range h.opts.Tables {
		if shared := table.Shared(h.opts.Self, other, partitions); err == nil && shared.Len() > 0 {
			w.n = table.N()
			err = w.trees(ctx, shared)
		}
	}
	if err == nil {
		err = cmp.Or(h.vouch(), h.checkNoLoss(losses))
	}
	if err == nil {
		if h.exchanges.Add(1); partitions == everything {
			p.last.Store(&began)
		}
	}
	return w.moved, err
}

// A walk is one exchange, from the side that began it.
type walk struct {
	*Healer
	other   ring.ID
	unsure  ring.Set
	routine bool
	n       int
	pace    func(context.Context) error
	moved   Moved
}

var errAnswer = errors.New("malformed answer in an exchange")

func (w *walk) call(ctx context.Context, method wire.Method, request, reply wire.Message) error {
	err := w.opts.Peers.Call(ctx, w.other, method, request, reply)
	bytes := uint64(request.SizeVT() + reply.SizeVT())
	w.moved.Bytes += bytes
	w.bytes.Add(bytes)
	if err != nil {
		return err
	}
	return w.pace(ctx)
}

func (w *walk) count(b *peerwire.Batch) {
	w.moved.Records += uint64(len(b.Rows))
	w.records.Add(uint64(len(b.Rows)))
}

func digestAt(b []byte, i int) vclock.Digest {
	return vclock.DigestFrom([vclock.DigestSize]byte(b[i*vclock.DigestSize:]))
}

func (w *walk) trees(ctx context.Context, shared ring.Set) error {
	roots, sum := w.opts.Trees.roots(w.n, shared)
	theirs := new(peerwire.Digests)
	q := &peerwire.Compare{N: uint32(w.n), Partitions: shared[:], Sum: sum.Append(nil), Routine: w.routine}
	if err := w.call(ctx, peerwire.MethodCompare, q, theirs); err != nil || len(theirs.Digests) == 0 {
		return err
	}
	if len(theirs.Digests) != len(roots)*vclock.DigestSize {
		return errAnswer
	}
	// Under load most differences are writes on their way. Those that have since
	// arrived here show as a match with the present roots.
	rootsNow, _ := w.opts.Trees.roots(w.n, shared)
	var differing []uint32
	for i, p := range slices.Collect(shared.All()) {
		if d := digestAt(theirs.Digests, i); d != roots[i] && d != rootsNow[i] {
			differing = append(differing, uint32(p))
		}
	}
	for partitions := range slices.Chunk(differing, stepPartitions) {
		if err := w.partitions(ctx, partitions); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) partitions(ctx context.Context, partitions []uint32) error {
	theirs := new(peerwire.Digests)
	if err := w.call(ctx, peerwire.MethodDescend, &peerwire.Descend{N: uint32(w.n), Partitions: partitions}, theirs); err != nil {
		return err
	}
	if len(theirs.Digests) != len(partitions)*ring.Leaves*vclock.DigestSize {
		return errAnswer
	}
	var differing []uint32
	for i, p := range partitions {
		for l, d := range w.opts.Trees.leaves(w.n, ring.Partition(p)) {
			if d != digestAt(theirs.Digests, i*ring.Leaves+l) {
				differing = append(differing, p*ring.Leaves+uint32(l))
			}
		}
	}
	for len(differing) > 0 {
		done, err := w.leaves(ctx, differing[:min(len(differing), stepLeaves)])
		if err != nil {
			return err
		}
		differing = differing[done:]
	}
	return nil
}

// leaves mends the first few of the given leaves, and returns how many.
func (w *walk) leaves(ctx context.Context, leaves []uint32) (int, error) {
	listing := new(peerwire.Listing)
	if err := w.call(ctx, peerwire.MethodList, &peerwire.List{N: uint32(w.n), Leaves: leaves}, listing); err != nil {
		return 0, err
	}
	if listing.Leaves == 0 || int(listing.Leaves) > len(leaves) {
		return 0, errAnswer
	}
	ours := map[store.Key]vclock.Digest{}
	for _, leaf := range leaves[:listing.Leaves] {
		if err := w.listLeaf(w.n, leaf, func(k store.Key, d vclock.Digest) { ours[k] = d }); err != nil {
			return 0, err
		}
	}
	theirs := map[store.Key]vclock.Digest{}
	for _, k := range listing.Keys {
		if len(k.Digest) != vclock.DigestSize {
			return 0, errAnswer
		}
		theirs[keyOf(&peerwire.Row{Bucket: k.Bucket, Key: k.Key})] = digestAt(k.Digest, 0)
	}
	return int(listing.Leaves), w.keys(ctx, ours, theirs)
}

// keys mends the keys on which two listings differ.
func (w *walk) keys(ctx context.Context, ours, theirs map[store.Key]vclock.Digest) error {
	rowOf := func(k store.Key) *peerwire.Row { return &peerwire.Row{Bucket: k.Bucket, Key: []byte(k.Name)} }
	var fetch, push []*peerwire.Row
	for k := range ours {
		// Where this member is unsure, that the other has nothing is news too.
		if p, _ := ring.Locate(k.Name); w.unsure.Has(p) && theirs[k] == (vclock.Digest{}) {
			fetch = append(fetch, rowOf(k))
		}
	}
	for k, d := range theirs {
		if ours[k] != d {
			fetch = append(fetch, rowOf(k))
		}
	}
	if err := w.fetch(ctx, fetch); err != nil {
		return err
	}
	for k, d := range ours {
		if d == theirs[k] {
			continue
		}
		item, err := w.opts.Store.Get(k)
		if err != nil {
			return err
		}
		if item.Record.Digest(k.Bucket, k.Name) != theirs[k] { // even after the fetch
			push = append(push, rowOf(k))
		}
	}
	return w.push(ctx, push)
}

func (w *walk) fetch(ctx context.Context, keys []*peerwire.Row) error {
	for len(keys) > 0 {
		batch := new(peerwire.Batch)
		if err := w.call(ctx, peerwire.MethodFetch, &peerwire.Fetch{Keys: keys[:min(len(keys), stepKeys)]}, batch); err != nil {
			return err
		}
		if len(batch.Rows) == 0 || len(batch.Rows) > len(keys) {
			return errAnswer
		}
		keys = keys[len(batch.Rows):]
		w.count(batch)
		if _, err := w.opts.Replica.Push(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) push(ctx context.Context, keys []*peerwire.Row) error {
	for len(keys) > 0 {
		batch, err := w.Fetch(ctx, &peerwire.Fetch{Keys: keys})
		if err != nil {
			return err
		}
		keys = keys[len(batch.Rows):]
		w.count(batch)
		if err := w.call(ctx, peerwire.MethodPush, batch, new(peerwire.Empty)); err != nil {
			return err
		}
	}
	return nil
}
