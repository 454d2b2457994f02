package store

import (
	"errors"
	"fmt"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/vclock"
)

func (s *Store) report(d Damage) error {
	s.reporting.take()
	defer s.reporting.give()
	s.damages.Add(1)
	s.opts.Logger.Error("stored data is damaged", "dir", s.opts.Dir, "cause", d.Cause)
	if s.opts.Damaged == nil {
		return nil
	}
	if err := s.opts.Damaged(d); err != nil {
		return fmt.Errorf("record the damage: %w", err)
	}
	return nil
}

// met deals with an error from a read of the key id, or of no one key if id is
// empty, and returns what to tell the caller. No lock may be held.
func (s *Store) met(err error, id string) error {
	if errors.Is(err, disk.ErrSalvaged) {
		return fmt.Errorf("%w; start again", err)
	}
	fault, ok := errors.AsType[*disk.Fault](err)
	if !ok {
		return err
	}
	damage := Damage{Cause: fault.Cause}
	if fault.ID != "" {
		key := keyOf(fault.ID)
		damage.Key = &key
	}
	if err = s.report(damage); err == nil {
		if id != "" {
			err = s.discard([]byte(id))
		}
		if damage.Key == nil {
			s.scheduleSalvage(fault.Cause)
		}
	}
	return errors.Join(fmt.Errorf("%w: %w", ErrCorrupt, fault.Cause), err)
}

// discard deletes the key id and its index entry, unless it holds a sound
// record: another caller may have discarded it and written it anew.
func (s *Store) discard(id []byte) error {
	at := s.locate(id)
	held, err := s.lock(at, id)
	if err != nil {
		return err
	}
	defer at.mu.Unlock()
	e, seq, err := s.load(held, id)
	if item, _ := itemOf(Key{}, e, seq, err); !item.Record.Empty() || held.changed() && e.Deleted() {
		return nil
	}
	deletion := at.encode(id, vclock.Record{})
	seq, err = s.journal.Append(deletion)
	if err == nil {
		s.install(at, held, slot{entry: deletion, seq: seq, replaces: disk.Unknown}, vclock.Digest{})
	}
	return err
}

func (s *Store) scheduleSalvage(cause error) {
	select {
	case s.salvageDue <- cause:
	default:
	}
}

// Verify checks the checksums of Badger's tables. If one fails, it reports the
// damage, salvages the sound records and returns ErrCorrupt.
func (s *Store) Verify() error {
	s.tending.take()
	defer s.tending.give()
	if err := s.usable(); err != nil {
		return err
	}
	err := s.db.Verify(s.running)
	fault, ok := errors.AsType[*disk.Fault](err)
	if !ok {
		return err
	}
	if err = s.report(Damage{Cause: fault.Cause}); err == nil {
		err = s.salvage(fault.Cause)
	}
	return errors.Join(fmt.Errorf("%w: %w", ErrCorrupt, fault.Cause), err)
}

// salvage replaces Badger's files, and needs the tending turn. Flushes wait
// meanwhile, so the memory table keeps every change that the copy lacks.
func (s *Store) salvage(cause error) error {
	s.writing.take()
	defer s.writing.give()
	swapped, err := s.db.Salvage(cause, s.roomWhileOpen)
	if !swapped {
		return fmt.Errorf("salvage the data files: %w", err)
	}
	if err != nil {
		s.fail(err) // a restart could open either set of files
		return err
	}
	s.distrustDisk()
	select {
	case stale := <-s.salvageDue:
		s.opts.Logger.Debug("the salvage also covered other damage", "cause", stale)
	default:
	}
	return nil
}
