package store

import (
	"errors"
	"time"
)

const (
	// tendInterval is how often disk space is reclaimed, and how soon a failed
	// salvage is tried again.
	tendInterval = 10 * time.Second
	// Compaction is forced when there is this much garbage, and it is also
	// 1/garbageShare of the files. The work is then in proportion to the gain.
	minGarbageBytes = 1 << 20
	garbageShare    = 4
	// That holds requests up. So after an interval with busyChanges changes, it
	// waits for more garbage, unless the disk is full.
	busyChanges      = 10_000
	busyGarbageBytes = 256 << 20
)

// tendLoop does the long work on Badger's files.
func (s *Store) tendLoop() {
	ticker := time.NewTicker(tendInterval)
	defer ticker.Stop()
	salvageDue := s.salvageDue
	for last := s.journal.Last(); ; last = s.journal.Last() {
		var cause error
		select {
		case <-s.running.Done():
			return
		case cause = <-salvageDue:
		case <-ticker.C:
			salvageDue = s.salvageDue
		}
		var err error
		s.tending.take()
		if cause == nil {
			err = s.reclaim(s.journal.Last()-last >= busyChanges)
		} else if err = s.salvage(cause); err != nil {
			s.scheduleSalvage(cause)
			salvageDue = nil
		}
		s.tending.give()
		if err != nil && !errors.Is(err, ErrClosed) {
			s.opts.Logger.Warn("tend the data files", "dir", s.opts.Dir, "error", err)
		}
	}
}

// reclaim gives the space of replaced and deleted records back.
func (s *Store) reclaim(busy bool) error {
	garbage := s.db.Garbage()
	if garbage >= minGarbageBytes && (s.full(0) || (!busy || garbage >= busyGarbageBytes) && garbage >= s.db.Size()/garbageShare) {
		// Rotate makes reads wait while it compacts level 0, so that is emptied first.
		if err := s.db.Compact(s.roomWhileOpen); err != nil {
			return err
		}
		s.writing.take()
		err := s.db.Rotate(s.roomWhileOpen)
		s.writing.give()
		if err != nil {
			return err
		}
		if err := s.db.Compact(s.roomWhileOpen); err != nil {
			return err
		}
	}
	for {
		s.writing.take() // Badger's collection races with commits
		found, err := s.db.Collect(s.roomWhileOpen)
		s.writing.give()
		if !found {
			return err
		}
	}
}
