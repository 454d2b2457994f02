// Package shoalstore lets package load drive a Shoal bucket. It reads and writes
// with the bucket's own options. Of siblings it gives the newest, which is what a
// store without siblings would have kept.
package shoalstore

import (
	"context"
	"errors"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/cmd/internal/load"
)

// Store is a load.Store and a load.Scanner.
type Store struct{ Bucket *client.Bucket }

// Put overwrites key.
func (s Store) Put(ctx context.Context, key string, value []byte) error {
	return s.Bucket.Put(ctx, key, value)
}

// Get reads key.
func (s Store) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := s.Bucket.Get(ctx, key)
	switch {
	case errors.Is(err, client.ErrNotFound):
		return nil, load.ErrNoKey
	case errors.Is(err, client.ErrConflict):
		entry, err := s.Bucket.Read(ctx, key)
		return newest(entry), err
	}
	return value, err
}

// Scan reads the entries of span.
func (s Store) Scan(ctx context.Context, span load.Span, each func(string, []byte)) error {
	for entry, err := range s.Bucket.ScanAfter(ctx, load.KeyPrefix, span.After, client.Limit(span.Limit)) {
		if err != nil {
			return err
		}
		each(entry.Key, newest(entry))
	}
	return nil
}

func newest(entry client.Entry) []byte {
	if len(entry.Values) == 0 {
		return nil
	}
	return entry.Values[len(entry.Values)-1]
}
