package antientropy

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// A Census counts records.
type Census struct {
	// Keys hold a value, which may have expired. Tombstones hold only deletes.
	Keys, Tombstones int64
	// Bytes is the size of those keys and their values.
	Bytes int64
}

func censusOf(key string, r vclock.Record) Census {
	if r.Values() > 0 {
		return Census{Keys: 1, Bytes: r.StoredBytes(key)}
	}
	return Census{Tombstones: int64(min(len(r.Versions), 1))}
}

func (c Census) add(o Census, sign int64) Census {
	return Census{c.Keys + sign*o.Keys, c.Tombstones + sign*o.Tombstones, c.Bytes + sign*o.Bytes}
}

// A stock counts one bucket's records, by partition, under the trees' locks.
type stock struct {
	n      int
	census [ring.Partitions]Census
	growth atomic.Int64
}

// A shape says which buckets the trees follow. It never changes once stored.
type shape struct {
	// stocks keeps a dropped bucket until Forget, so that deleting its records
	// takes them out of the trees.
	stocks map[uint32]*stock
	live   map[uint32]*ring.Placement
	ns     []int // every N that has been in use
}

// Follow makes the trees follow a layout's buckets. Call it before any record
// of a new one is stored.
func (t *Trees) Follow(l *ring.Layout) {
	t.reshape(func(s *shape) {
		s.live = l.Buckets
		for id, placement := range l.Buckets {
			if s.stocks[id] == nil {
				s.stocks[id] = &stock{n: placement.N()}
			}
			if !slices.Contains(s.ns, placement.N()) {
				s.ns = append(s.ns, placement.N())
			}
		}
	})
}

// Forget says that the records of a dropped bucket have all been deleted.
func (t *Trees) Forget(bucket uint32) {
	if t.shape.Load().stocks[bucket] != nil {
		t.reshape(func(s *shape) { delete(s.stocks, bucket) })
	}
}

func (t *Trees) reshape(edit func(*shape)) {
	t.reshaping.Lock()
	defer t.reshaping.Unlock()
	old := t.shape.Load()
	next := &shape{maps.Clone(old.stocks), old.live, slices.Clone(old.ns)}
	edit(next)
	t.shape.Store(next)
}

// count calls each with the census of every partition of a layout's buckets.
func (t *Trees) count(buckets map[uint32]*ring.Placement, each func(bucket uint32, p ring.Partition, c Census)) {
	stocks := t.shape.Load().stocks
	for id := range buckets {
		s := stocks[id]
		for p := ring.Partition(0); s != nil && p < ring.Partitions; p++ {
			t.locks[p].Lock()
			c := s.census[p]
			t.locks[p].Unlock()
			if c != (Census{}) {
				each(id, p, c)
			}
		}
	}
}

// Holdings counts, for each bucket, the records in the partitions that self
// owns in the settled table.
func (t *Trees) Holdings(l *ring.Layout, self ring.ID) map[uint32]Census {
	held := map[uint32]Census{}
	t.count(l.Buckets, func(bucket uint32, p ring.Partition, c Census) {
		if l.Buckets[bucket].Holds(self, p) {
			held[bucket] = held[bucket].add(c, 1)
		}
	})
	return held
}

// Growth returns the bytes by which changes have made a bucket grow on this
// member since it started. Unlike Holdings, it is cheap enough for every write.
func (t *Trees) Growth(bucket uint32) int64 {
	if s := t.shape.Load().stocks[bucket]; s != nil {
		return s.growth.Load()
	}
	return 0
}

// Former returns the partitions that self does not own, but has records of. It
// is right only while the trees are built.
func (t *Trees) Former(l *ring.Layout, self ring.ID) (former ring.Scope) {
	t.count(l.Buckets, func(bucket uint32, p ring.Partition, _ Census) {
		if placement := l.Buckets[bucket]; !placement.Owns(self, p) {
			former[placement.N()].Add(p)
		}
	})
	return former
}
