// Package storetest damages closed stores, for tests of what a node does next.
package storetest

import (
	"errors"
	"log/slog"

	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/store/internal/disk"
)

// Corrupt flips a bit in the stored record of k, in the cleanly closed store in
// dir. The next read of k reports damage to that key alone.
func Corrupt(dir string, k store.Key) error {
	return tamper(dir, k, func(stored []byte) []byte {
		stored[len(stored)/2] ^= 1
		return stored
	})
}

// Lose removes the stored record of k but not its index entry, in the cleanly
// closed store in dir. The next listing of k's leaf reports damage to that key.
func Lose(dir string, k store.Key) error {
	return tamper(dir, k, func([]byte) []byte { return nil })
}

func tamper(dir string, k store.Key, edit func([]byte) []byte) error {
	db, err := disk.Open(disk.Options{
		Dir: dir, Logger: slog.New(slog.DiscardHandler), MemTableBytes: disk.MinMemTableBytes,
		Damaged: func(cause error) error { return cause },
	})
	if err != nil {
		return err
	}
	return errors.Join(db.Tamper(disk.AppendID(nil, k.Space == store.Hints, k.Bucket, k.Name), edit), db.Close())
}
