package store

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"github.com/shoal/shoal/store/internal/disk"
)

// Snapshot yields all of Records as they were at one instant, ordered by bucket
// and name. It calls at in that instant, with no update in progress, so the
// snapshot and the changes observed since add up to the present. at must not
// wait, nor call the store. In all else it is like Scan.
func (s *Store) Snapshot(at func()) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		view, changes, veil, err := s.freeze(at)
		if err == nil {
			defer s.db.Unpin(view)
			err = s.journal.Wait(veil)
		}
		if err != nil {
			yield(Item{}, err)
			return
		}
		slices.SortFunc(changes, func(a, b frozen) int { return bytes.Compare(a.entry.ID(), b.entry.ID()) })

		visit := func(id string, f frozen, err error) bool {
			item, err := s.present(keyOf(id), f.entry, s.unsynced(f.seq), err)
			if err != nil {
				return yield(Item{}, err) && errors.Is(err, ErrCorrupt)
			}
			return item.Encoded == nil || yield(item, nil)
		}
		// visitChanges visits those through end, or all if end is empty.
		visitChanges := func(end string) (replaced, more bool) {
			for ; len(changes) > 0 && (end == "" || string(changes[0].entry.ID()) <= end); changes = changes[1:] {
				id := string(changes[0].entry.ID())
				if replaced = id == end; !visit(id, changes[0], nil) {
					return false, false
				}
			}
			return replaced, true
		}
		prefix := string(rune(disk.RecordTag))
		for row, err := range s.rows(view, prefix, prefix, reach{}) {
			if err != nil {
				yield(Item{}, err)
				return
			}
			if replaced, more := visitChanges(row.Key); !more {
				return
			} else if replaced {
				continue
			}
			if row.Entry == nil {
				if row.Entry, err = s.db.Get(view, []byte(row.Key)); row.Entry == nil && err == nil {
					err = missing(row)
				}
			}
			if !visit(row.Key, frozen{entry: row.Entry}, err) {
				return
			}
		}
		visitChanges("")
	}
}

// A frozen is a change as it was when a snapshot was taken.
type frozen struct {
	entry disk.Entry
	seq   Seq
}

// freeze holds every lock at once. It returns Badger's view, the changes to
// Records that lie over it, and the newest of those that is veiled.
func (s *Store) freeze(at func()) (view *disk.View, changes []frozen, veil Seq, err error) {
	for i := range s.shards {
		s.shards[i].mu.Lock()
	}
	defer func() {
		for i := range s.shards {
			s.shards[i].mu.Unlock()
		}
	}()
	if err := s.usable(); err != nil {
		return nil, nil, 0, err
	}
	for i := range s.shards {
		for c := range s.shards[i].changes() {
			if c.entry.ID()[0] != disk.RecordTag {
				continue
			}
			changes = append(changes, frozen{c.entry, c.seq})
			if c.veiled {
				veil = max(veil, c.seq)
			}
		}
	}
	at()
	return s.db.Pin(), changes, veil, nil
}
