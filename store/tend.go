package store

import (
	"errors"
	"time"

	"github.com/shoal/shoal/store/internal/disk"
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
	// A value-log file is rewritten when this share of it is garbage, or on a full
	// disk the second.
	collectRatio     = 0.4
	fullCollectRatio = 0.05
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
	garbage, full := s.db.Garbage(), s.full(0)
	if garbage < minGarbageBytes || !full && (busy && garbage < busyGarbageBytes || garbage < s.db.Size()/garbageShare) {
		// Garbage that is too new waits for more to join it, unless the disk is full.
		if err := s.collect(full); !errors.Is(err, disk.ErrUnsettled) {
			return err
		} else if !full {
			return nil
		}
	}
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
	if err := s.collect(full); !errors.Is(err, disk.ErrUnsettled) {
		return err
	}
	return nil
}

func (s *Store) collect(full bool) error {
	ratio := collectRatio
	if full {
		ratio = fullCollectRatio
	}
	for files := s.db.Collector(ratio); ; {
		s.writing.take() // Badger's collection races with commits
		found, err := files.Collect(s.roomWhileOpen)
		s.writing.give()
		if !found {
			return err
		}
	}
}
