package store

import (
	"fmt"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/vclock"
)

// IDs up to this size are built on the stack.
const shortIDBytes = 128

// Get returns the state of k. If k is absent, the record is empty.
func (s *Store) Get(k Key) (Item, error) {
	var buf [shortIDBytes]byte
	id := k.appendID(buf[:0])
	at := s.locate(id)
	item, _, err := s.acquire(k, at, id, true)
	if err == nil {
		at.mu.Unlock()
	}
	return item, err
}

// GetUnless is Get, unless k's record has the given digest: then it only says so,
// and has mostly not needed to read the record.
func (s *Store) GetUnless(k Key, d vclock.Digest) (item Item, same bool, err error) {
	var buf [shortIDBytes]byte
	id := k.appendID(buf[:0])
	at := s.locate(id)
	at.mu.Lock()
	same = s.prints.confirm(at, d)
	at.mu.Unlock()
	if same {
		return Item{}, true, s.usable()
	}
	if item, _, err = s.acquire(k, at, id, true); err != nil {
		return Item{}, false, err
	}
	own := item.Record.Digest(k.Bucket, k.Name)
	s.prints.note(at, own)
	at.mu.Unlock()
	if own == d {
		return Item{}, true, nil
	}
	return item, false, nil
}

// acquire locks k and returns its state, or else fails with no lock held. With
// keep, the read counts as a use for the cache, and the slot is not returned.
func (s *Store) acquire(k Key, at place, id []byte, keep bool) (Item, found, error) {
	if err := k.check(); err != nil {
		return Item{}, found{}, err
	}
	held, err := s.lock(at, id)
	if err != nil {
		return Item{}, found{}, err
	}
	e, seq, err := s.load(held, id)
	item, err := itemOf(k, e, seq, err)
	if err != nil {
		at.mu.Unlock()
		return Item{}, found{}, s.met(err, string(id))
	}
	switch {
	case !keep:
		return item, found{held, e}, nil
	case held == nil:
		s.cache(at, e)
	case !held.used:
		held.used = true
	}
	return item, found{}, nil
}

// found is where a locked key's state came from.
type found struct {
	slot  *slot // nil if it came from Badger
	entry disk.Entry
}

// load returns the state of a locked key whose slot is held, or nil.
func (s *Store) load(held *slot, id []byte) (disk.Entry, Seq, error) {
	if held != nil {
		return held.entry, s.unsynced(held.seq), nil
	}
	e, err := s.db.Get(nil, id)
	return e, 0, err
}

func (s *Store) unsynced(seq Seq) Seq {
	if seq <= s.journal.Synced() {
		return 0
	}
	return seq
}

// present is itemOf, and deals with any damage. No lock may be held.
func (s *Store) present(k Key, e disk.Entry, seq Seq, err error) (Item, error) {
	item, err := itemOf(k, e, seq, err)
	if err != nil {
		err = s.met(err, string(k.appendID(nil)))
	}
	return item, err
}

// itemOf decodes the outcome of a load.
func itemOf(k Key, e disk.Entry, seq Seq, err error) (Item, error) {
	switch {
	case err != nil:
		return Item{}, err
	case e.Deleted():
		return Item{Key: k, Seq: seq}, nil
	}
	r, err := vclock.Decode(e.Encoded())
	if err != nil {
		return Item{}, &disk.Fault{ID: string(e.ID()), Cause: fmt.Errorf("the record %q: %w", e.ID(), err)}
	}
	return Item{k, r, e.Encoded(), seq}, nil
}
