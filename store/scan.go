package store

import (
	"errors"
	"fmt"
	"iter"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store/internal/disk"
)

// Badger is read in runs of rows, and nothing of it is held while the caller's
// loop runs. Runs start short, for callers that want little.
const (
	firstRunRows = 8
	maxRunRows   = 256
)

// Scan yields the records of a bucket whose names begin with prefix and are
// greater than after, in byte order. It sees every update that returned before
// the range began. The loop may call the store, and may keep the items.
//
// A damaged record yields ErrCorrupt in its place, and the caller may go on.
// Damage that names no key ends the range, as any other error does.
func (s *Store) Scan(space Space, bucket uint32, prefix, after string) iter.Seq2[Item, error] {
	return s.scan(space, bucket, prefix, after, reach{})
}

// ScanPage is Scan over Records, for a caller that will stop after about rows.
func (s *Store) ScanPage(bucket uint32, prefix, after string, rows int) iter.Seq2[Item, error] {
	return s.scan(Records, bucket, prefix, after, reach{firstRun: min(rows, maxRunRows)})
}

// A reach is what a range wants of Badger.
type reach struct {
	only     *ring.Set // if set, the records of other partitions may be left out
	firstRun int
}

// ScanPartitions is Scan over the Records in some partitions. It passes over the
// others at a fraction of the cost.
func (s *Store) ScanPartitions(bucket uint32, prefix, after string, partitions ring.Set) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for item, err := range s.scan(Records, bucket, prefix, after, reach{only: &partitions}) {
			if p, _ := ring.Locate(item.Key.Name); (err != nil || partitions.Has(p)) && !yield(item, err) {
				return
			}
		}
	}
}

func (s *Store) scan(space Space, bucket uint32, prefix, after string, r reach) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		if err := (Key{Space: space}).check(); err != nil {
			yield(Item{}, err)
			return
		}
		if len(prefix) > MaxNameBytes {
			return
		}
		start := string(Key{space, bucket, prefix}.appendID(nil))
		from := max(start, successor(start[:disk.IDPrefixSize]+after))
		s.walk(start, from, false, r, yield)
	}
}

// Leaf yields the records of every bucket that fall in one leaf, ordered by
// bucket and name. In all else it is like Scan.
func (s *Store) Leaf(p ring.Partition, l ring.Leaf) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		prefix := disk.LeafPrefix(p, l)
		s.walk(prefix, prefix, true, reach{}, yield)
	}
}

// Partition is Leaf for all the leaves of a partition, in order.
func (s *Store) Partition(p ring.Partition) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		prefix := disk.PartitionPrefix(p)
		s.walk(prefix, prefix, true, reach{}, yield)
	}
}

// successor returns the least key that is greater than key.
func successor(key string) string { return key + "\x00" }

// walk yields the records behind the keys that begin with prefix and are not
// below from. Those are index keys if index is set.
func (s *Store) walk(prefix, from string, index bool, r reach, yield func(Item, error) bool) {
	visit := func(row disk.Row) bool {
		item, err := s.resolve(row)
		if err != nil {
			return yield(Item{}, err) && errors.Is(err, ErrCorrupt)
		}
		return item.Encoded == nil || yield(item, nil)
	}
	// Arrivals come first: one that is settled before this is in every run.
	arrived := s.arrivals.sorted(index)
	arrival := arrived.first(prefix, from)
	// visitArrivals visits those below end, or all if end is empty.
	visitArrivals := func(end string) bool {
		for ; arrival != "" && (end == "" || arrival <= end); arrival = arrived.first(prefix, successor(arrival)) {
			if arrival != end && !visit(disk.Row{Key: arrival}) {
				return false
			}
		}
		return true
	}
	for row, err := range s.rows(nil, prefix, from, r) {
		if err != nil {
			yield(Item{}, err)
			return
		}
		if !visitArrivals(row.Key) || !visit(row) {
			return
		}
	}
	visitArrivals("")
}

// rows yields Badger's rows from v or, if v is nil, from the view of the moment.
func (s *Store) rows(v *disk.View, prefix, from string, r reach) iter.Seq2[disk.Row, error] {
	return func(yield func(disk.Row, error) bool) {
		for limit := max(r.firstRun, firstRunRows); ; limit = min(4*limit, maxRunRows) {
			if err := s.usable(); err != nil {
				yield(disk.Row{}, err)
				return
			}
			run, last, err := s.db.List(v, prefix, from, limit, r.only)
			if err != nil {
				yield(disk.Row{}, s.met(err, ""))
				return
			}
			for _, row := range run {
				if !yield(row, nil) {
					return
				}
			}
			if last == "" {
				return
			}
			from = successor(last)
		}
	}
}

// resolve returns the present state of the key in row, leaving the cache as it is.
func (s *Store) resolve(row disk.Row) (Item, error) {
	id := disk.IDOf(row.Key)
	var buf [shortIDBytes]byte
	idBytes := append(buf[:0], id...)
	at := s.locate(idBytes)
	held, err := s.lock(at, idBytes)
	if err != nil {
		return Item{}, err
	}
	// A change leaves the memory table after the version has risen. So while
	// the version stands, a row with no change over it is the key's state.
	current := func() bool { return !held.changed() && row.Version == s.db.Version() }
	e, seq := row.Entry, Seq(0)
	if e == nil || !current() {
		e, seq, err = s.load(held, idBytes)
		if e == nil && err == nil && current() {
			err = missing(row)
		}
	}
	at.mu.Unlock()
	return s.present(keyOf(id), e, seq, err)
}

// missing describes a row that Badger lists, but has no record for.
func missing(row disk.Row) error {
	if id := disk.IDOf(row.Key); id != row.Key {
		return &disk.Fault{ID: id, Cause: fmt.Errorf("the record %q is in the index, but is gone", id)}
	}
	return &disk.Fault{Cause: fmt.Errorf("the record %q is listed, but cannot be found", row.Key)}
}
