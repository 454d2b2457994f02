package store

import (
	"hash/maphash"
	"sync"

	"github.com/shoal/shoal/store/internal/disk"
)

const shardCount = 256

// A shard is the lock, the memory table and the cache for a share of the keys.
// A key is in the memory table or the cache, never both.
type shard struct {
	mu      sync.Mutex
	changes map[string]*change // by ID
	cache   cache
	scratch []byte
}

// A change is a key's newest state, which reads of Badger cannot see yet.
type change struct {
	disk.Write
	seq    Seq
	veiled bool
	// taken says that a flush has this very state.
	taken bool
}

// changeOverhead is the memory that a change takes beyond its entry and ID.
const changeOverhead = 112

func (c *change) memory() int64 { return int64(cap(c.Entry) + len(c.Entry.ID()) + changeOverhead) }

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
// returns its change, if it has one.
func (s *Store) lock(at place, id []byte) (*change, error) {
	for {
		at.mu.Lock()
		if err := s.usable(); err != nil {
			at.mu.Unlock()
			return nil, err
		}
		c := at.changes[string(id)]
		if c == nil || !c.veiled || c.seq <= s.journal.Synced() {
			return c, nil
		}
		seq := c.seq
		at.mu.Unlock()
		if err := s.journal.Wait(seq); err != nil {
			return nil, err
		}
	}
}

// install makes w, which the journal has as seq, the state of a locked key. The
// key's present change is c, or nil. w.Replaces describes the state just before.
func (s *Store) install(at place, c *change, w disk.Write, seq Seq) *change {
	var before int64
	var id string
	arrives := w.Replaces <= 0 && !w.Entry.Deleted() && (c == nil || c.Entry.Deleted())
	if c == nil || arrives {
		id = string(w.Entry.ID())
	}
	if c == nil {
		if at.changes == nil {
			at.changes = make(map[string]*change)
		}
		c = new(change)
		at.changes[id] = c
		at.cache.remove(at.hash)
	} else {
		before = c.memory()
		if !c.taken && w.Replaces != disk.Unknown {
			w.Replaces = c.Replaces
		}
	}
	*c = change{Write: w, seq: seq}
	if arrives {
		s.arrivals.add(id)
	}
	if grown := c.memory() - before; grown != 0 {
		s.backlog.memory.Add(grown)
		at.cache.shrink(s.cacheShare())
	}
	s.backlog.journal.Add(int64(len(w.Entry)))
	if s.backlog.reaches(s.limits.flush) {
		select {
		case s.flushDue <- struct{}{}:
		default:
		}
	}
	return c
}

// cacheShare is the memory that one shard's cache may hold at present.
func (s *Store) cacheShare() int64 {
	return (s.limits.resident - s.backlog.memory.Load()) / shardCount
}
