package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shoal/shoal/store/internal/disk"
)

const (
	// tick is how often free space is measured.
	tick = time.Second
	// A backlog too small to call for a flush gets one after this many ticks.
	flushTicks = 10
	// The journal gives its space back after this many ticks with no change.
	trimTicks = 30
)

func (s *Store) flushLoop() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var waited, idle int
	for {
		select {
		case <-s.running.Done():
			return
		case <-s.flushDue:
		case <-ticker.C:
			s.measureFree()
			if s.backlog.journal.Load() > 0 {
				waited++
			} else if idle++; idle == trimTicks {
				s.journal.Trim()
			}
		}
		if waited < flushTicks && !s.backlog.reaches(s.limits.flush) {
			continue
		}
		if err := s.flush(s.paced()); err != nil {
			if !errors.Is(err, ErrClosed) {
				s.fail(err)
			}
			return
		}
		waited, idle = 0, 0
	}
}

// Flushes and compactions rest between steps, so that requests do not queue
// behind them: for up to this many times as long as the step took. A compaction
// runs on about five goroutines.
const (
	flushRestFactor      = 4
	compactionRestFactor = 20
	longestRest          = 2 * time.Second
)

// rest waits for up to d. The nearer the backlog is to crowding clients out, the
// shorter it waits.
func (s *Store) rest(d time.Duration) {
	const step = 50 * time.Millisecond
	for began := time.Now(); ; {
		left := time.Duration(s.slack()*float64(min(d, longestRest))) - time.Since(began)
		if left <= 0 {
			return
		}
		select {
		case <-s.running.Done():
			return
		case <-time.After(min(left, step)):
		}
	}
}

// paced is awaitRoom, with a rest before each transaction.
func (s *Store) paced() disk.Room {
	began := time.Now()
	return func(bytes int64) error {
		s.rest(flushRestFactor * time.Since(began))
		defer func() { began = time.Now() }()
		return s.awaitRoom(bytes)
	}
}

// awaitRoom holds a flush back while the disk is past the second mark.
func (s *Store) awaitRoom(bytes int64) error {
	for s.room(bytes) != nil {
		select {
		case <-s.running.Done():
			return context.Cause(s.running)
		case <-time.After(tick):
		}
	}
	return nil
}

// flush moves the memory table to Badger.
func (s *Store) flush(room disk.Room) error {
	s.writing.take()
	defer s.writing.give()

	// An entry is appended under its key's lock, so the pass below finds every
	// change through applied, or a later one of the same key.
	journaled, applied := s.backlog.journal.Load(), s.journal.Last()
	s.arrivals.rotate()
	count := 0
	s.eachShard(func(sh *shard) { count += len(sh.changedHashes) })
	writes := make([]disk.Write, 0, count+count/8)
	s.eachShard(func(sh *shard) {
		for c := range sh.changes() {
			c.taken = true
			writes = append(writes, disk.Write{Entry: c.entry, Replaces: int(c.replaces)})
		}
	})
	err := s.journal.Wait(s.journal.Last())
	if err == nil {
		err = s.db.Apply(writes, applied, room)
	}
	if err != nil {
		s.distrustDisk()
		return err
	}
	s.journal.Release(applied)
	s.backlog.journal.Add(-journaled)
	s.arrivals.settle()
	s.eachShard(s.retire)
	s.eachShard(s.trimCache)
	s.flushes.Add(1)
	return nil
}

// retire leaves the changes that were flushed, and still stand, to the cache.
func (s *Store) retire(sh *shard) {
	var freed int64
	taken := func(c *slot) bool { return c.taken }
	sh.changedHashes = slices.DeleteFunc(sh.changedHashes, func(hash uint64) bool {
		for i := sh.search(hash, taken); i >= 0; i = sh.search(hash, taken) {
			c := &sh.slots[i]
			if freed += changeCost(c.entry); c.entry.Deleted() {
				sh.remove(i)
			} else {
				*c = slot{entry: c.entry, hash: hash, used: c.used}
				sh.cachedBytes += cachedCost(c.entry)
			}
		}
		return sh.search(hash, (*slot).changed) < 0
	})
	s.backlog.memory.Add(-freed)
}

// trimCache follows retire on every shard, when the cache's share is known.
func (s *Store) trimCache(sh *shard) {
	sh.evict(s.cacheShare())
	sh.fit()
}

// distrustDisk drops all that memory assumes about what Badger holds.
func (s *Store) distrustDisk() {
	shardIndex := 0
	s.eachShard(func(sh *shard) {
		s.prints.forgetShard(shardIndex)
		shardIndex++
		sh.evict(0)
		for c := range sh.changes() {
			c.replaces, c.taken = disk.Unknown, false
			s.arrivals.add(string(c.entry.ID()))
		}
	})
}
