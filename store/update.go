package store

import (
	"bytes"
	"fmt"

	"github.com/shoal/shoal/store/internal/disk"
	"github.com/shoal/shoal/vclock"
)

// Entries up to this size are built in a shard's scratch buffer and copied, so
// that they hold no spare capacity.
const scratchBytes = 512

// Update calls fn with k's record, at most once and under k's lock, and makes
// the change that it returns. fn must not wait, nor call the store. Update
// returns the new state without waiting for a sync; after an error, nothing has
// changed. If fn keeps the record as it was, the item has the Seq of that record.
func (s *Store) Update(k Key, fn func(old vclock.Record) (Change, error)) (Item, error) {
	var buf [shortIDBytes]byte
	id := k.appendID(buf[:0])
	at := s.locate(id)
	before, from, err := s.acquire(k, at, id, false)
	if err != nil {
		return Item{}, err
	}
	defer at.mu.Unlock()

	old := before.Record
	next, err := fn(old)
	if err != nil {
		return Item{}, err
	}
	if next.Record.Equal(old) || next.Record.Empty() && old.Empty() {
		if from.slot == nil {
			s.cache(at, from.entry)
		}
		return before, nil
	}
	size := next.Record.MaxEncodedSize()
	if size > MaxRecordBytes {
		return Item{}, fmt.Errorf("a record of %d bytes is %w; the limit is %d, so resolve the key's siblings", size, ErrTooLarge, MaxRecordBytes)
	}
	if err := s.admit(old, next, size); err != nil {
		return Item{}, err
	}
	e := at.encode(id, next.Record)
	stored, err := rebase(next.Record, e.Encoded())
	if err != nil {
		return Item{}, err
	}
	seq, err := s.journal.Append(e)
	if err != nil {
		return Item{}, err
	}
	var digest vclock.Digest // none while it is veiled
	if !next.Veiled {
		digest = stored.Digest(k.Bucket, k.Name)
	}
	s.install(at, from.slot, slot{entry: e, seq: seq, replaces: int32(len(before.Encoded)), veiled: next.Veiled}, digest)
	if s.observer != nil && k.Space == Records {
		s.observer(k, old, stored)
	}
	return Item{k, stored, e.Encoded(), seq}, nil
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
