package store

import (
	"hash/maphash"
	"iter"
	"math/rand/v2"
	"sync"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/vclock"
)

const shardCount = 256

// A shard is the lock, the memory table and the cache for a share of the keys.
type shard struct {
	mu sync.Mutex
	table
	// changedHashes has each hash of a change once, so that finding the changes
	// takes no walk through the cache.
	changedHashes []uint64
	cachedBytes   int64
	scratch       []byte
}

// changes yields the slots that are changes.
func (sh *shard) changes() iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		for _, hash := range sh.changedHashes {
			for i := range sh.alike(hash) {
				if s := &sh.slots[i]; s.changed() && !yield(s) {
					return
				}
			}
		}
	}
}

// These are the memory that a slot takes beyond its entry. A change also has a
// place among the arrivals, and in a flush.
const (
	cachedOverhead = 80
	changeOverhead = 128
)

func cachedCost(e disk.Entry) int64 { return int64(cap(e) + cachedOverhead) }
func changeCost(e disk.Entry) int64 { return int64(cap(e) + len(e.ID()) + changeOverhead) }

// A place is where one key belongs.
type place struct {
	*shard
	hash uint64
}

func (s *Store) locate(id []byte) place {
	hash := maphash.Bytes(s.seed, id)
	return place{&s.shards[hash%shardCount], hash}
}

// eachShard calls f under each shard's lock in turn.
func (s *Store) eachShard(f func(*shard)) {
	for i := range s.shards {
		sh := &s.shards[i]
		sh.mu.Lock()
		f(sh)
		sh.mu.Unlock()
	}
}

// lock takes the lock of the key id at a moment when the key is not veiled, and
// returns its slot, if it has one.
func (s *Store) lock(at place, id []byte) (*slot, error) {
	for {
		at.mu.Lock()
		if err := s.usable(); err != nil {
			at.mu.Unlock()
			return nil, err
		}
		held := at.find(at.hash, id)
		if held == nil || !held.veiled || held.seq <= s.journal.Synced() {
			return held, nil
		}
		seq := held.seq
		at.mu.Unlock()
		if err := s.journal.Wait(seq); err != nil {
			return nil, err
		}
	}
}

// install makes a change, which the journal has, the state of a locked key. The
// key's slot is held, or nil. next.replaces describes the state just before.
// digest may be zero.
func (s *Store) install(at place, held *slot, next slot, digest vclock.Digest) {
	next.hash = at.hash
	if next.replaces <= 0 && !next.entry.Deleted() && (!held.changed() || held.entry.Deleted()) {
		s.arrivals.add(string(next.entry.ID()))
	}
	if !held.changed() && at.search(at.hash, (*slot).changed) < 0 {
		at.changedHashes = append(at.changedHashes, at.hash)
	}
	grown := changeCost(next.entry)
	switch {
	case held == nil:
		at.add(next)
	case held.changed():
		if !held.taken && next.replaces != disk.Unknown {
			next.replaces = held.replaces
		}
		grown -= changeCost(held.entry)
		*held = next
	default:
		at.cachedBytes -= cachedCost(held.entry)
		*held = next
	}
	s.prints.note(at, digest)
	if grown != 0 {
		s.backlog.memory.Add(grown)
		at.evict(s.cacheShare())
	}
	s.backlog.journal.Add(int64(len(next.entry)))
	if s.backlog.reaches(s.limits.flush) {
		select {
		case s.flushDue <- struct{}{}:
		default:
		}
	}
}

// cacheShare is the memory that one shard's cache may hold at present.
func (s *Store) cacheShare() int64 {
	return max(s.limits.resident-s.backlog.memory.Load(), 0) / shardCount
}

// cache keeps what Badger gave for a locked key that has no slot, if it is a
// record and fits.
func (s *Store) cache(at place, e disk.Entry) {
	if limit := s.cacheShare(); !e.Deleted() && cachedCost(e) <= limit {
		at.evict(limit - cachedCost(e))
		at.add(slot{entry: e, hash: at.hash})
		at.cachedBytes += cachedCost(e)
	}
}

// evict shrinks the cache to limit. A record that was used is passed over once.
// Each search starts at random: one hand that went round would leave the table
// crowded ahead of itself.
func (sh *shard) evict(limit int64) {
	for sh.cachedBytes > limit {
		i := rand.IntN(len(sh.slots))
		for ; sh.slots[i].entry == nil || sh.slots[i].changed() || sh.slots[i].used; i = sh.after(i) {
			sh.slots[i].used = false
		}
		sh.cachedBytes -= cachedCost(sh.slots[i].entry)
		sh.remove(i)
	}
}
