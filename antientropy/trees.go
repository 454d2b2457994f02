package antientropy

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

type leaves = [ring.Leaves]vclock.Digest

// A tree sums up one partition. Sums are commutative, so a tree can also hold
// the difference of two others.
type tree struct {
	root   vclock.Digest
	leaves *leaves // nil while all are zero
}

func (t *tree) change(l ring.Leaf, d vclock.Digest) {
	if d == (vclock.Digest{}) {
		return
	}
	if t.leaves == nil {
		t.leaves = new(leaves)
	}
	t.leaves[l], t.root = t.leaves[l].Xor(d), t.root.Xor(d)
}

// add adds o to t, which is also to take it away.
func (t *tree) add(o *tree) {
	if o.leaves != nil {
		for l, d := range o.leaves {
			t.change(ring.Leaf(l), d)
		}
	}
}

func (t *tree) zero() bool { return t.leaves == nil || *t.leaves == leaves{} }

// A forest is the trees of the buckets that have one N.
type forest [ring.Partitions]tree

// Trees is all of a member's trees.
type Trees struct {
	shape     atomic.Pointer[shape]
	reshaping sync.Mutex
	// locks guard one partition each, in every forest.
	locks   [ring.Partitions]sync.Mutex
	forests [ring.MaxN + 1]forest // by N
	// builtAt is one more than the member's losses when the trees were last
	// known to match its store, or zero.
	builtAt atomic.Uint64
	losses  func() uint64
	due     dueWatch

	siblingsMade, purged atomic.Uint64
}

// NewTrees returns trees for a layout, which are yet to be built. losses counts
// the times that the store has discarded data, which it does unobserved.
func NewTrees(l *ring.Layout, losses func() uint64) *Trees {
	t := &Trees{losses: losses}
	t.shape.Store(&shape{stocks: map[uint32]*stock{}})
	t.Follow(l)
	return t
}

// Observe is for store.Observe.
func (t *Trees) Observe(k store.Key, old, next vclock.Record) {
	t.due.note(next)
	if len(next.Versions) > max(len(old.Versions), 1) {
		t.siblingsMade.Add(1)
	} else if next.Empty() && len(old.Versions) > 0 && !slices.ContainsFunc(old.Versions, lasting) {
		t.purged.Add(1)
	}
	s := t.shape.Load().stocks[k.Bucket]
	if s == nil {
		return
	}
	p, l := ring.Locate(k.Name)
	d := old.Digest(k.Bucket, k.Name).Xor(next.Digest(k.Bucket, k.Name))
	change := censusOf(k.Name, next).add(censusOf(k.Name, old), -1)
	t.locks[p].Lock()
	t.forests[s.n][p].change(l, d)
	s.census[p] = s.census[p].add(change, 1)
	t.locks[p].Unlock()
	if change.Bytes != 0 {
		s.growth.Add(change.Bytes)
	}
}

// lasting reports whether v is a value that no prune removes.
func lasting(v vclock.Version) bool { return v.Kind != vclock.Tombstone && v.Expires == 0 }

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
	for _, n := range t.shape.Load().ns {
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
	t.count(t.shape.Load().live, func(_ uint32, _ ring.Partition, c Census) { s.Census = s.add(c, 1) })
	t.each(func(_ int, _ ring.Partition, tr *tree) {
		if tr.root != (vclock.Digest{}) {
			s.Occupied++
		}
	})
	return s
}
