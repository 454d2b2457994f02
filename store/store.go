package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/store/journal"
	"github.com/shoal/shoal/vclock"
)

// Below openFreeBytes the store neither opens nor takes any change. Badger dies of
// SIGBUS if it cannot write the first pages of its files.
const openFreeBytes = 16 << 20

// A Store is safe for concurrent use.
type Store struct {
	opts    Options
	limits  limits
	journal *journal.Journal
	db      *disk.DB

	seed     maphash.Seed
	shards   [shardCount]shard
	prints   prints
	arrivals arrivals
	observer func(k Key, old, next vclock.Record)

	backlog                backlog
	free, flushes, damages atomic.Int64

	// Turns are taken in this order.
	tending   turn // long work on Badger's files
	writing   turn // commits to Badger
	reporting turn // calls of Options.Damaged

	flushDue   chan struct{}
	salvageDue chan error

	running context.Context // ends with Close or a failure
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	failure atomic.Pointer[error]
	closed  atomic.Bool
}

// A turn is a lock whose holder may wait. Unlike a mutex, waiting for one lets
// the fake clock of testing/synctest advance.
type turn chan struct{}

func (t turn) take() { t <- struct{}{} }
func (t turn) give() { <-t }

// Open creates or recovers the store in o.Dir.
func Open(o Options) (*Store, error) {
	o.MemoryBytes = cmp.Or(o.MemoryBytes, DefaultMemoryBytes)
	if o.MemoryBytes < MinMemoryBytes {
		return nil, fmt.Errorf("a store cannot run in %d bytes of memory; give it at least %d", o.MemoryBytes, MinMemoryBytes)
	}
	if o.Files == nil {
		o.Files = journal.OS{}
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Store{
		opts: o, limits: limitsFor(o.MemoryBytes), seed: maphash.MakeSeed(),
		tending: make(turn, 1), writing: make(turn, 1), reporting: make(turn, 1),
		flushDue: make(chan struct{}, 1), salvageDue: make(chan error, 1),
	}
	s.prints = newPrints(s.limits.prints)
	s.arrivals.rotate()
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", o.Dir, err)
	}
	s.running, s.stop = context.WithCancelCause(context.Background())
	s.workers.Go(s.flushLoop)
	s.workers.Go(s.tendLoop)
	return s, nil
}

func (s *Store) open() (err error) {
	if err := s.checkDisk(); err != nil {
		return err
	}
	damaged := func(cause error) error { return s.report(Damage{Cause: cause}) }
	s.db, err = disk.Open(disk.Options{
		Dir: s.opts.Dir, Logger: s.opts.Logger, MemTableBytes: s.limits.memTable, Room: s.room, Damaged: damaged,
		Rest: func(worked time.Duration) { s.rest(compactionRestFactor * worked) },
	})
	if err != nil {
		return err
	}
	state := s.db.State()
	s.journal, err = journal.Open(journal.Options{
		Files: s.opts.Files, Dir: s.opts.Dir, SegmentBytes: s.limits.segment,
		Existed: state.Flushed, Applied: state.Applied, Replay: s.replay, Damaged: damaged,
	})
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	// A first flush is Badger's proof that there was a journal, and one after
	// damage puts the gap behind it. On a full disk both can wait.
	if !state.Flushed || s.damages.Load() > 0 {
		if err := s.flush(s.room); err != nil && !errors.Is(err, ErrFull) {
			return errors.Join(err, s.journal.Close(), s.db.Close())
		}
	}
	return nil
}

func (s *Store) checkDisk() error {
	if err := os.MkdirAll(s.opts.Dir, 0o700); err != nil {
		return err
	}
	free, err := s.opts.Files.Free(s.opts.Dir)
	if err != nil {
		return err
	}
	s.free.Store(free)
	if free, err = (journal.OS{}).Free(s.opts.Dir); err == nil && free < openFreeBytes {
		return ErrFull
	}
	return err
}

// replay puts a journal entry back in the memory table.
func (s *Store) replay(seq Seq, b []byte) error {
	e := disk.Entry(bytes.Clone(b))
	if !e.Wellformed() {
		return s.report(Damage{Cause: fmt.Errorf("journal entry %d is malformed", seq)})
	}
	at := s.locate(e.ID())
	// A flush that was cut short may have stored any of these.
	s.install(at, at.find(at.hash, e.ID()), slot{entry: e, seq: seq, replaces: disk.Unknown}, vclock.Digest{})
	return nil
}

// Observe sets the function that is called, under the key's lock, for every
// change in Records. Call it once, before the store is used. Damaged records
// are discarded without a call, since what they held is not known.
func (s *Store) Observe(f func(k Key, old, next vclock.Record)) { s.observer = f }

// Expect sets the function that says how many requests the node has open. While
// they are many, more changes share each sync.
func (s *Store) Expect(requests func() int) { s.journal.Expect(requests) }

// AfterSync tells w when the change seq is durable, or never will be: before it
// returns if that is known, and otherwise from the journal's goroutine.
func (s *Store) AfterSync(seq Seq, w Waiter) { s.journal.AfterSync(seq, w) }

// Sync returns when every update whose function had started is durable.
func (s *Store) Sync() error {
	if err := s.usable(); err != nil {
		return err
	}
	s.eachShard(func(*shard) {})
	return s.journal.Wait(s.journal.Last())
}

// Err returns the failed sync or flush that stopped the store, if any. A
// stopped store answers every call with that error.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return s.journal.Err()
}

func (s *Store) usable() error {
	if s.closed.Load() {
		return ErrClosed
	}
	return s.Err()
}

func (s *Store) fail(err error) {
	if s.Err() == nil {
		err = fmt.Errorf("the store in %s has stopped: %w; check the disk, then restart the node", s.opts.Dir, err)
		s.failure.CompareAndSwap(nil, &err)
	}
	s.opts.Logger.Error("the store has stopped", "error", s.Err())
	s.stop(s.Err())
}

// Stats lists a directory, so it is not for every request.
func (s *Store) Stats() Stats {
	stats := Stats{
		JournalBytes: s.journal.Size(),
		BacklogBytes: s.backlog.memory.Load(),
		FreeBytes:    s.free.Load(),
		Full:         s.full(0),
		Crowded:      s.Crowded(),
		Flushes:      s.flushes.Load(),
		Damages:      s.damages.Load(),
	}
	stats.DiskBytes = stats.JournalBytes + s.db.Size()
	s.eachShard(func(sh *shard) { stats.CacheBytes += sh.cachedBytes })
	return stats
}

// Close syncs and flushes what it can, and answers every waiter. A stopped store
// flushes nothing and returns what stopped it. Later calls return ErrClosed.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return ErrClosed
	}
	s.stop(ErrClosed)
	s.workers.Wait()
	s.tending.take()
	defer s.tending.give()
	s.eachShard(func(*shard) {}) // no update is in progress after this

	// A disk that has gone away is left as it is, even if no sync has met that yet.
	_, gone := s.opts.Files.Free(s.opts.Dir)
	err := cmp.Or(s.Err(), gone)
	if err == nil && s.backlog.journal.Load() > 0 {
		// What finds no room stays in the journal.
		if err = s.flush(s.room); errors.Is(err, ErrFull) {
			err = nil
		}
	}
	err = cmp.Or(err, s.journal.Close(), s.db.Close())
	s.eachShard(func(sh *shard) { sh.table, sh.changedHashes, sh.cachedBytes = table{}, nil, 0 })
	return err
}
