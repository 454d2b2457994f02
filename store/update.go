package store

import (
	"bytes"
	"fmt"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/vclock"
)

const (
	// IDs up to this size are built on the stack.
	shortIDBytes = 128
	// Entries up to this size are built in a shard's scratch buffer and copied,
	// so that they hold no spare capacity.
	scratchBytes = 512
)

// Get returns the state of k. If k is absent, the record is empty.
func (s *Store) Get(k Key) (Item, error) {
	if err := k.check(); err != nil {
		return Item{}, err
	}
	var buf [shortIDBytes]byte
	id := k.appendID(buf[:0])
	at := s.locate(id)
	c, err := s.lock(at, id)
	if err != nil {
		return Item{}, err
	}
	e, seq, err := s.load(at, c, id, true)
	at.mu.Unlock()
	return s.present(k, e, seq, err)
}

// load returns the state of a locked key whose change is c. With keep, the read
// counts as a use for the cache.
func (s *Store) load(at place, c *change, id []byte, keep bool) (disk.Entry, Seq, error) {
	if c != nil {
		return c.Entry, s.unsynced(c.seq), nil
	}
	if e := at.cache.get(at.hash, id, keep); e != nil {
		return e, 0, nil
	}
	e, err := s.db.Get(nil, id)
	if keep {
		at.cache.put(at.hash, e, s.cacheShare())
	}
	return e, 0, err
}

func (s *Store) unsynced(seq Seq) Seq {
	if seq <= s.journal.Synced() {
		return 0
	}
	return seq
}

// present turns the outcome of a read into an item, and deals with any damage.
// No lock may be held.
func (s *Store) present(k Key, e disk.Entry, seq Seq, err error) (Item, error) {
	if err == nil {
		var r vclock.Record
		if r, err = decode(e); err == nil {
			return Item{k, r, e.Encoded(), seq}, nil
		}
	}
	return Item{}, s.met(err, string(k.appendID(nil)))
}

func decode(e disk.Entry) (vclock.Record, error) {
	if e.Deleted() {
		return vclock.Record{}, nil
	}
	r, err := vclock.Decode(e.Encoded())
	if err != nil {
		return r, &disk.Fault{ID: string(e.ID()), Cause: fmt.Errorf("the record %q: %w", e.ID(), err)}
	}
	return r, nil
}

// Update calls fn with k's record, at most once and under k's lock, and makes
// the change that it returns. fn must not wait, nor call the store. Update
// returns the new state without waiting for a sync; after an error, nothing has
// changed. If fn keeps the record as it was, the item has the Seq of that record.
func (s *Store) Update(k Key, fn func(old vclock.Record) (Change, error)) (Item, error) {
	if err := k.check(); err != nil {
		return Item{}, err
	}
	var buf [shortIDBytes]byte
	id := k.appendID(buf[:0])
	at := s.locate(id)
	c, err := s.lock(at, id)
	if err != nil {
		return Item{}, err
	}
	var old vclock.Record
	e, seq, err := s.load(at, c, id, false)
	if err == nil {
		old, err = decode(e)
	}
	if err != nil {
		at.mu.Unlock()
		return Item{}, s.met(err, string(id))
	}
	defer at.mu.Unlock()

	next, err := fn(old)
	if err != nil {
		return Item{}, err
	}
	if next.Record.Equal(old) || next.Record.Empty() && old.Empty() {
		if c == nil {
			at.cache.put(at.hash, e, s.cacheShare())
		}
		return Item{k, old, e.Encoded(), seq}, nil
	}
	size := next.Record.MaxEncodedSize()
	if size > MaxRecordBytes {
		return Item{}, fmt.Errorf("a record of %d bytes is %w; the limit is %d, so resolve the key's siblings", size, ErrTooLarge, MaxRecordBytes)
	}
	if err := s.admit(old, next, size); err != nil {
		return Item{}, err
	}
	w := disk.Write{Entry: at.encode(id, next.Record), Replaces: len(e.Encoded())}
	stored, err := rebase(next.Record, w.Entry.Encoded())
	if err != nil {
		return Item{}, err
	}
	if seq, err = s.journal.Append(w.Entry); err != nil {
		return Item{}, err
	}
	s.install(at, c, w, seq).veiled = next.Veiled
	if s.observer != nil && k.Space == Records {
		s.observer(k, old, stored)
	}
	return Item{k, stored, w.Entry.Encoded(), seq}, nil
}

func (sh *shard) encode(id []byte, r vclock.Record) disk.Entry {
	if size := disk.MaxEntrySize(id, r); size > scratchBytes {
		return disk.AppendEntry(make([]byte, 0, size), id, r)
	}
	sh.scratch = disk.AppendEntry(sh.scratch[:0], id, r)
	return bytes.Clone(sh.scratch)
}

// rebase returns r with its values in encoded, its encoding, so that the result
// does not hold on to the caller's buffers.
func rebase(r vclock.Record, encoded []byte) (vclock.Record, error) {
	if r.Empty() {
		return vclock.Record{}, nil
	}
	if len(r.Versions) != 1 || !r.Clock.Covers(r.Versions[0].Dot) {
		return vclock.Decode(encoded)
	}
	// The usual record has one version, whose value ends the encoding.
	v := r.Versions[0]
	v.Value = encoded[len(encoded)-len(v.Value):]
	return vclock.Record{Clock: r.Clock, Versions: []vclock.Version{v}}, nil
}
