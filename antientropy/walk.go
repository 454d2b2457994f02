package antientropy

import (
	"context"
	"errors"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// A walk is one exchange, from the side that began it.
type walk struct {
	*Healer
	job
	unsure    ring.Set
	placement *ring.Placement
	n         int
	pace      func(context.Context) error
	moved     Moved
	meter     *meter
	// ownFull and theirsFull are the refusals of a full disk. The walk goes on
	// past one, so that deletes still get through, and fails at its end.
	ownFull, theirsFull error
}

var errAnswer = errors.New("malformed answer in an exchange")

func (w *walk) call(ctx context.Context, method wire.Method, request, reply wire.Message) error {
	err := w.opts.Peers.Call(ctx, w.other, method, request, reply)
	bytes := uint64(request.SizeVT() + reply.SizeVT())
	w.moved.Bytes += bytes
	w.meter.bytes.Add(bytes)
	if err != nil {
		return err
	}
	return w.pace(ctx)
}

func (w *walk) count(b *peerwire.Batch) {
	w.moved.Records += uint64(len(b.Rows))
	w.meter.records.Add(uint64(len(b.Rows)))
}

func digestAt(b []byte, i int) vclock.Digest {
	return vclock.DigestFrom([vclock.DigestSize]byte(b[i*vclock.DigestSize:]))
}

// differ reports whether there may be work beneath two nodes of the trees.
func (w *walk) differ(ours, theirs vclock.Digest) bool {
	return ours != theirs && (w.mode != handover || ours != vclock.Digest{})
}

func (w *walk) done(partitions int) {
	if w.progress != nil {
		w.progress(partitions)
	}
}

func (w *walk) trees(ctx context.Context, shared ring.Set) error {
	roots, sum := w.opts.Trees.roots(w.n, shared)
	theirs := new(peerwire.Digests)
	q := &peerwire.Compare{N: uint32(w.n), Partitions: shared[:], Sum: sum.Append(nil), Routine: w.mode == routine, Config: w.layout.Version, Fill: w.mode == fill}
	if err := w.call(ctx, peerwire.MethodCompare, q, theirs); err != nil {
		return err
	} else if len(theirs.Digests) == 0 {
		w.done(shared.Len())
		return nil
	}
	if len(theirs.Digests) != len(roots)*vclock.DigestSize {
		return errAnswer
	}
	// Under load most differences are writes on their way. Those that have since
	// arrived here show as a match with the present roots.
	rootsNow, _ := w.opts.Trees.roots(w.n, shared)
	var differing []uint32
	for i, p := range slices.Collect(shared.All()) {
		if d := digestAt(theirs.Digests, i); w.differ(roots[i], d) && d != rootsNow[i] {
			differing = append(differing, uint32(p))
		}
	}
	w.done(shared.Len() - len(differing))
	for partitions := range slices.Chunk(differing, stepPartitions) {
		if err := w.partitions(ctx, partitions); err != nil {
			return err
		}
		w.done(len(partitions))
	}
	return nil
}

func (w *walk) partitions(ctx context.Context, partitions []uint32) error {
	theirs := new(peerwire.Digests)
	q := &peerwire.Descend{N: uint32(w.n), Partitions: partitions, Config: w.layout.Version, Fill: w.mode == fill}
	if err := w.call(ctx, peerwire.MethodDescend, q, theirs); err != nil {
		return err
	}
	if len(theirs.Digests) != len(partitions)*ring.Leaves*vclock.DigestSize {
		return errAnswer
	}
	var differing []uint32
	for i, p := range partitions {
		for l, d := range w.opts.Trees.leaves(w.n, ring.Partition(p)) {
			if w.differ(d, digestAt(theirs.Digests, i*ring.Leaves+l)) {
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
	q := &peerwire.List{N: uint32(w.n), Leaves: leaves, Config: w.layout.Version, Fill: w.mode == fill}
	// A newcomer has only the writes since the change began, so it would fetch
	// nearly every key that was listed.
	q.Whole = w.first && w.unsure.Len() == 0 && !w.placement.Holds(w.opts.Self, ring.Partition(leaves[0]/ring.Leaves))
	if err := w.call(ctx, peerwire.MethodList, q, listing); err != nil {
		return 0, err
	}
	if listing.Leaves == 0 || int(listing.Leaves) > len(leaves) {
		return 0, errAnswer
	}
	if len(listing.GetBatch().GetRows()) > 0 {
		if err := w.take(ctx, listing.Batch); err != nil || len(listing.Keys) == 0 {
			return int(listing.Leaves), err
		}
	}
	ours := map[store.Key]vclock.Digest{}
	for _, leaf := range leaves[:listing.Leaves] {
		if err := w.listLeaf(w.n, leaf, func(item store.Item) { ours[item.Key] = digestOf(item) }); err != nil {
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
	if w.mode == handover {
		fetch = nil
	}
	if err := w.fetch(ctx, fetch); err != nil || w.mode == fill {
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
		wanted := w.theirsFull == nil || item.Record.Values() == 0
		if wanted && item.Record.Digest(k.Bucket, k.Name) != theirs[k] { // even after the fetch
			push = append(push, rowOf(k))
		}
	}
	return w.push(ctx, push)
}

func (w *walk) fetch(ctx context.Context, keys []*peerwire.Row) error {
	// There is no telling which records are deletes. The other member pushes those.
	for len(keys) > 0 && w.ownFull == nil {
		batch := new(peerwire.Batch)
		if err := w.call(ctx, peerwire.MethodFetch, &peerwire.Fetch{Keys: keys[:min(len(keys), stepKeys)], Config: w.layout.Version}, batch); err != nil {
			return err
		}
		if len(batch.Rows) == 0 || len(batch.Rows) > len(keys) {
			return errAnswer
		}
		keys = keys[len(batch.Rows):]
		if err := w.take(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// take merges records that the other member sent.
func (w *walk) take(ctx context.Context, batch *peerwire.Batch) error {
	if w.mode == fill && slices.ContainsFunc(batch.Rows, func(row *peerwire.Row) bool { return row.Standing == peerwire.Row_UNSURE }) {
		return errUnsureSource
	}
	w.count(batch)
	batch.Config, batch.Fill = w.layout.Version, w.mode == fill
	_, err := w.opts.Replica.Push(ctx, batch)
	if wire.DiskFull(err) && w.mode != fill {
		w.ownFull, err = err, nil
	}
	return err
}

func (w *walk) push(ctx context.Context, keys []*peerwire.Row) error {
	for len(keys) > 0 {
		batch, err := w.Fetch(ctx, &peerwire.Fetch{Keys: keys, Config: w.layout.Version})
		if err != nil {
			return err
		}
		keys = keys[len(batch.Rows):]
		w.count(batch)
		if err := w.call(ctx, peerwire.MethodPush, batch, new(peerwire.Empty)); wire.DiskFull(err) {
			w.theirsFull = err
		} else if err != nil {
			return err
		}
	}
	return nil
}
