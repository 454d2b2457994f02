package coord

import (
	"bytes"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// page merges the answers through the last key for which all are complete, and
// only then hides what is deleted.
func (s *scan) page() (*wire.Page, *wire.Failure) {
	page := new(wire.Page)
	var lists rowLists
	for _, a := range s.answers {
		theirs := a.scanned.GetBatch().GetRows()
		lists = append(lists, a.sureRows())
		if len(theirs) > 0 && a.scanned.More {
			if last := theirs[len(theirs)-1].Key; page.Cursor == nil || bytes.Compare(last, page.Cursor) < 0 {
				page.Cursor = last
			}
		}
	}
	for key := lists.firstKey(); key != nil && (page.Cursor == nil || bytes.Compare(key, page.Cursor) <= 0); key = lists.firstKey() {
		if len(page.Entries) == s.limit {
			page.Cursor = page.Entries[s.limit-1].Key
			break
		}
		merged, err := lists.take(key)
		if err != nil {
			return nil, wire.Malformed(err).WithCode(wire.Code_UNAVAILABLE)
		}
		if f := s.checkExpiry(merged); f != nil {
			return nil, f
		}
		if e := s.entry(s.bucket, string(key), merged, withVersion.when(!s.question.KeysOnly)); len(e.Values) > 0 {
			if e.Key = key; s.question.KeysOnly {
				e.Values = nil
			}
			page.Entries = append(page.Entries, e)
		}
	}
	return page, nil
}

// sureRows leaves out the rows of the partitions for which a does not count.
func (a *answer) sureRows() []*peerwire.Row {
	rows := a.scanned.GetBatch().GetRows()
	if a.unsure == (ring.Set{}) {
		return rows
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row *peerwire.Row) bool {
		p, _ := ring.Locate(string(row.Key))
		return a.unsure.Has(p)
	})
}

// rowLists is what is left of each member's rows, which are in key order.
type rowLists [][]*peerwire.Row

// firstKey returns nil if no row is left.
func (lists rowLists) firstKey() (first []byte) {
	for _, rows := range lists {
		if len(rows) > 0 && (first == nil || bytes.Compare(rows[0].Key, first) < 0) {
			first = rows[0].Key
		}
	}
	return first
}

// take removes the rows of the first key, and returns their merge.
func (lists rowLists) take(key []byte) (merged vclock.Record, _ error) {
	var last []byte
	for i, rows := range lists {
		if len(rows) == 0 || !bytes.Equal(rows[0].Key, key) {
			continue
		}
		if lists[i] = rows[1:]; bytes.Equal(rows[0].Record, last) {
			continue
		}
		rec, err := vclock.Decode(rows[0].Record)
		if err != nil {
			return merged, err
		}
		if last = rows[0].Record; merged.Empty() {
			merged = rec
		} else {
			merged = merged.Merge(rec, 0)
		}
	}
	return merged, nil
}
