package disk

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/dgraph-io/badger/v4"

	"github.com/shoal/shoal/ring"
)

// Get returns the entry for id in v, or in the present view if v is nil. It is
// nil if there is no such record.
func (db *DB) Get(v *View, id []byte) (e Entry, err error) {
	// Badger keeps its argument; the copy lets the caller's stay on the stack.
	key := bytes.Clone(id)
	err = db.read(v, func(v *View) (err error) {
		if e, err = get(v.txn, key); err != nil {
			// Collect can move a value between the lookup and the read.
			e, err = get(v.txn, key)
		}
		return err
	})
	return e, err
}

func get(txn *badger.Txn, id []byte) (e Entry, err error) {
	item, err := txn.Get(id)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, &Fault{Cause: err}
	}
	var trusted bool
	err = item.Value(func(stored []byte) error {
		e = unseal(id, stored)
		trusted = e == nil && vouches(id, stored)
		return nil
	})
	if e != nil {
		return e, nil
	}
	fault := &Fault{Cause: errors.Join(fmt.Errorf("the record %q fails its checksum", id), err)}
	if trusted || indexed(txn, id) {
		fault.ID = string(id)
	}
	return nil, fault
}

func indexed(txn *badger.Txn, id []byte) bool {
	_, err := txn.Get([]byte(IndexKey(string(id))))
	return err == nil
}

// A Row is one record key or index key.
type Row struct {
	Key string
	// Entry is the record, if it was at hand and is sound. Otherwise use Get.
	Entry Entry
	// Version is that of the view in which the row was found.
	Version uint64
}

// List looks at up to limit keys that begin with prefix and are not below from,
// and returns their rows in order, and the last key unless there are no more.
// They come from v, or from the present view if v is nil. Given some partitions,
// it leaves out the sound records of the others.
func (db *DB) List(v *View, prefix, from string, limit int, only *ring.Set) (rows []Row, last string, err error) {
	err = db.read(v, func(v *View) error {
		it := v.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(prefix)})
		defer it.Close()
		seen, previous := 0, []byte(from)
		for it.Seek([]byte(from)); it.Valid(); it.Next() {
			item := it.Item()
			if order := bytes.Compare(item.Key(), previous); order < 0 || seen > 0 && order == 0 {
				return &Fault{Cause: fmt.Errorf("the key %q is out of order", item.Key())}
			}
			seen, previous = seen+1, append(previous[:0], item.Key()...)
			if only == nil || !isElsewhere(v.txn, item, only) {
				row, err := readRow(item)
				if err != nil {
					return err
				}
				if rows == nil {
					rows = make([]Row, 0, limit)
				}
				row.Version = v.version
				rows = append(rows, row)
			}
			if seen == limit {
				last = string(previous)
				break
			}
		}
		return nil
	})
	return rows, last, err
}

// isElsewhere reports whether a record is certainly outside some partitions. A
// damaged key may have belonged in any.
func isElsewhere(txn *badger.Txn, item *badger.Item, partitions *ring.Set) (sound bool) {
	id := item.Key()
	if len(id) < IDPrefixSize {
		return false
	}
	if p, _ := ring.Locate(string(id[IDPrefixSize:])); partitions.Has(p) {
		return false
	}
	if item.ValueSize() >= valueLogThreshold {
		return indexed(txn, id)
	}
	err := item.Value(func(stored []byte) error {
		sound = vouches(id, stored)
		return nil
	})
	return sound && err == nil
}

// A list reads the records below handyBytes as it passes them. For larger ones a
// second lookup costs little, and the caller may never get to them.
const handyBytes = 8 << 10

func readRow(item *badger.Item) (Row, error) {
	row := Row{Key: string(item.Key())}
	id := IDOf(row.Key)
	sound := isID(id)
	var err error
	if sound && item.ValueSize() < handyBytes {
		err = item.Value(func(value []byte) error {
			if id != row.Key {
				sound = bytes.Equal(value, idChecksum(item.Key()[leafPrefixSize:])) && IndexKey(id) == row.Key
			} else {
				row.Entry = unseal(item.Key(), value)
			}
			return nil
		})
	}
	if !sound || err != nil {
		return Row{}, &Fault{Cause: errors.Join(fmt.Errorf("the key %q fails its checksum", row.Key), err)}
	}
	return row, nil
}
