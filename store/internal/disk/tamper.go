package disk

import (
	"fmt"

	"github.com/dgraph-io/badger/v4"
)

// Tamper replaces the bytes stored for id with what edit makes of them, or
// deletes them if that is nothing. The index is left alone. It is how tests
// damage a record beneath Badger's own checksums.
func (db *DB) Tamper(id []byte, edit func(stored []byte) []byte) error {
	return db.engine.Update(func(txn *badger.Txn) error {
		item, err := txn.Get(id)
		if err != nil {
			return fmt.Errorf("find %q: %w", id, err)
		}
		stored, err := item.ValueCopy(nil)
		if err != nil {
			return err
		}
		return (&writer{txn: txn}).set(id, edit(stored))
	})
}
