package antientropy

import (
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// A Census counts records.
type Census struct {
	// Keys hold a value, which may have expired. Tombstones hold only deletes.
	Keys, Tombstones int64
}

func censusOf(r vclock.Record) Census {
	for _, v := range r.Versions {
		if v.Kind != vclock.Tombstone {
			return Census{Keys: 1}
		}
	}
	return Census{Tombstones: int64(min(len(r.Versions), 1))}
}

func (c Census) add(o Census, sign int64) Census {
	return Census{c.Keys + sign*o.Keys, c.Tombstones + sign*o.Tombstones}
}

type leaves = [ring.Leaves]vclock.Digest

// A tree sums up one partition. Sums are commutative, so a tree can also hold
// the difference of two others.
type tree struct {
	root   vclock.Digest
	leaves *leaves // nil while all are zero
	census Census
}

func (t *tree) change(l ring.Leaf, d vclock.Digest, c Census) {
	t.census = t.census.add(c, 1)
	if d == (vclock.Digest{}) {
		return
	}
	if t.leaves == nil {
		t.leaves = new(leaves)
	}
	t.leaves[l], t.root = t.leaves[l].Xor(d), t.root.Xor(d)
}

// add adds o to t or, with a sign of -1, takes it away.
func (t *tree) add(o *tree, sign int64) {
	t.census = t.census.add(o.census, sign)
	if o.leaves != nil {
		for l, d := range o.leaves {
			t.change(ring.Leaf(l), d, Census{})
		}
	}
}

func (t *tree) zero() bool {
	return t.census == Census{} && (t.leaves == nil || *t.leaves == leaves{})
}

// A forest is the trees of the buckets that have one N.
type forest [ring.Partitions]tree

// Trees is all of a member's trees.
type Trees struct {
	replicas func(bucket uint32) int
	// locks guard one partition each, in every forest.
	locks   [ring.Partitions]sync.Mutex
	forests map[int]*forest // by N
	// builtAt is one more than the member's losses when the trees were last
	// known to match its store, or zero.
	builtAt atomic.Uint64
	losses  func() uint64
	due     dueWatch

	siblingsMade, purged atomic.Uint64
}

// NewTrees returns trees that are yet to be built, for each N in ns. replicas
// gives a bucket's N. losses counts the times that the store has discarded
// data, which it does unobserved.
func NewTrees(ns []int, replicas func(bucket uint32) int, losses func() uint64) *Trees {
	t := &Trees{replicas: replicas, losses: losses, forests: map[int]*forest{}}
	for _, n := range ns {
		t.forests[n] = new(forest)
	}
	return t
}

// Observe is for store.Observe.
func (t *Trees) Observe(k store.Key, old, next vclock.Record) {
	t.due.note(next)
	if len(next.Versions) > max(len(old.Versions), 1) {
		t.siblingsMade.Add(1)
	} else if next.Empty() && len(old.Versions) > 0 {
		t.purged.Add(1)
	}
	f := t.forests[t.replicas(k.Bucket)]
	if f == nil {
		return
	}
	p, l := ring.Locate(k.Name)
	d := old.Digest(k.Bucket, k.Name).Xor(next.Digest(k.Bucket, k.Name))
	t.locks[p].Lock()
	f[p].change(l, d, censusOf(next).add(censusOf(old), -1))
	t.locks[p].Unlock()
}

// Built reports whether the trees are known to match the store.
func (t *Trees) Built() bool { return t.builtAt.Load() == t.losses()+1 }

// with calls use on one tree, under its lock.
func (t *Trees) with(n int, p ring.Partition, use func(*tree)) {
	t.locks[p].Lock()
	defer t.locks[p].Unlock()
	use(&t.forests[n][p])
}

// each calls use on every tree, under its lock.
func (t *Trees) each(use func(n int, p ring.Partition, t *tree)) {
	for n := range t.forests {
		for p := range ring.Partition(ring.Partitions) {
			t.with(n, p, func(tr *tree) { use(n, p, tr) })
		}
	}
}

// roots returns the roots of some partitions in order, and their XOR.
func (t *Trees) roots(n int, partitions ring.Set) (roots []vclock.Digest, sum vclock.Digest) {
	for p := range partitions.All() {
		t.with(n, p, func(tr *tree) { roots, sum = append(roots, tr.root), sum.Xor(tr.root) })
	}
	return roots, sum
}

func (t *Trees) leaves(n int, p ring.Partition) (out leaves) {
	t.with(n, p, func(tr *tree) {
		if tr.leaves != nil {
			out = *tr.leaves
		}
	})
	return out
}

// TreeStats describes the trees, and the changes that they have seen.
type TreeStats struct {
	Census
	// Occupied is the number of trees that are not empty.
	Occupied             int
	SiblingsMade, Purged uint64
}

// Stats returns the present figures.
func (t *Trees) Stats() TreeStats {
	s := TreeStats{SiblingsMade: t.siblingsMade.Load(), Purged: t.purged.Load()}
	t.each(func(_ int, _ ring.Partition, tr *tree) {
		if s.Census = s.add(tr.census, 1); tr.root != (vclock.Digest{}) {
			s.Occupied++
		}
	})
	return s
}
