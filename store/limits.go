package store

import (
	"context"
	"sync/atomic"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/vclock"
)

// The default and the least for Options.MemoryBytes.
const (
	DefaultMemoryBytes = 80 << 20
	MinMemoryBytes     = 64 << 10
)

// The free-space marks. The gap between them lets the backlog drain and deletes
// go on; the space below the second is for compactions already under way.
const (
	// FullMarkBytes is the free space below which a record may not grow.
	FullMarkBytes = 384 << 20
	// ReserveMarkBytes is the same for changes that are vital: those without which
	// a full member could never give up data to a new one.
	ReserveMarkBytes = 192 << 20
	// HaltMarkBytes is the free space below which Badger is not written to.
	HaltMarkBytes = 128 << 20
)

// A load is an amount of unflushed change. Overwrites of a hot key add to the
// journal only.
type load struct{ memory, journal int64 }

// limits is how a store divides its memory.
type limits struct {
	flush, crowded, busy load
	// resident is what the cache may fill, less what the backlog holds.
	resident int64
	prints   int64
	// segment is capped so that a full journal is replayed within a second or so.
	segment  int64
	memTable int64
}

func limitsFor(memory int64) limits {
	segment := min(memory/5, 16<<20)
	return limits{
		flush:    load{memory / 4, 4 * segment},
		crowded:  load{memory * 5 / 8, 7 * segment},
		busy:     load{memory * 7 / 8, 8 * segment},
		resident: memory * 5 / 8,
		prints:   memory / 8,
		segment:  segment,
		memTable: min(max(memory/10, disk.MinMemTableBytes), disk.MaxMemTableBytes),
	}
}

// A backlog measures what has not been flushed.
type backlog struct{ memory, journal atomic.Int64 }

func (b *backlog) reaches(l load) bool {
	return b.memory.Load() >= l.memory || b.journal.Load() >= l.journal
}

// Crowded reports whether the backlog is high. The node then refuses clients'
// writes, which leaves the rest of the room to those of other replicas.
func (s *Store) Crowded() bool { return s.backlog.reaches(s.limits.crowded) }

// slack falls from 1, while the backlog is no more than calls for a flush, to 0
// halfway from there to crowded.
func (s *Store) slack() float64 {
	left := func(now, flush, crowded int64) float64 { return 1 - 2*float64(now-flush)/float64(crowded-flush) }
	l := s.limits
	return max(0, min(1, left(s.backlog.memory.Load(), l.flush.memory, l.crowded.memory), left(s.backlog.journal.Load(), l.flush.journal, l.crowded.journal)))
}

// full reports whether extra bytes would pass the first mark. The backlog is
// counted as spent, once in the journal and once in Badger, which covers what
// was written since free space was measured.
func (s *Store) full(extra int) bool { return s.passes(FullMarkBytes, extra) }

func (s *Store) passes(mark int64, extra int) bool {
	return s.free.Load()-s.backlog.journal.Load()-s.backlog.memory.Load()-2*int64(extra) < mark
}

// admit decides whether there is room to replace old with next, of the given size.
func (s *Store) admit(old vclock.Record, next Change, size int) error {
	busy := s.backlog.reaches(s.limits.busy)
	switch {
	case s.full(size) && grows(old, next.Record) && (!next.Vital || s.passes(ReserveMarkBytes, size)), busy && s.free.Load() < HaltMarkBytes:
		return ErrFull
	case s.free.Load()-int64(size) < openFreeBytes: // a journal that fails to grow would stop the store
		return ErrFull
	case busy:
		return ErrBusy
	}
	return nil
}

// grows leaves clocks and tombstones out, so that a delete never counts.
func grows(old, next vclock.Record) bool {
	return next.Size() > old.Size() || next.Values() > old.Values()
}

// measureFree keeps the last figure if the disk gives none.
func (s *Store) measureFree() int64 {
	free, err := s.opts.Files.Free(s.opts.Dir)
	if err != nil {
		return s.free.Load()
	}
	s.free.Store(free)
	return free
}

// room returns ErrFull if writing bytes to Badger would pass the second mark.
// Badger writes through mapped files, so a full disk would kill the process.
func (s *Store) room(bytes int64) error {
	if s.measureFree()-bytes < HaltMarkBytes {
		return ErrFull
	}
	return nil
}

// roomWhileOpen is room for work that gives way to Close.
func (s *Store) roomWhileOpen(bytes int64) error {
	if err := context.Cause(s.running); err != nil {
		return err
	}
	return s.room(bytes)
}
