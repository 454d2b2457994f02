package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"
)

// A TypedBucket is a Bucket whose values are T, stored as JSON. Like a Bucket,
// it does no I/O until it is used, and is safe for concurrent use.
type TypedBucket[T any] struct {
	bucket *Bucket
	merge  func(a, b T) T
	unfit  error // why T cannot be stored
}

// Typed returns b with values of type T. merge combines siblings; it should be
// commutative, associative and idempotent, which chaos.CheckMerge tests. With a
// nil merge, siblings are an ErrConflict.
//
// If JSON would keep nothing of a T, as with a struct that has no exported
// field, every call fails with ErrInvalid.
func Typed[T any](b *Bucket, merge func(a, b T) T) *TypedBucket[T] {
	t := &TypedBucket[T]{bucket: b, merge: merge}
	if b.defaults.contentType == "" {
		t.bucket = b.With(ContentType("application/json"))
	}
	if typ := reflect.TypeFor[T](); encodesAsNothing(typ, nil) {
		t.unfit = fmt.Errorf("%w: JSON would keep nothing of a %v; export its fields, or give it a MarshalJSON method", ErrInvalid, typ)
	}
	return t
}

// With returns a handle whose requests start from the given options.
func (t *TypedBucket[T]) With(options ...Option) *TypedBucket[T] {
	return &TypedBucket[T]{t.bucket.With(options...), t.merge, t.unfit}
}

// Get returns the value of key, or the merge of its siblings. It fails with
// ErrNotFound if there is none.
func (t *TypedBucket[T]) Get(ctx context.Context, key string, options ...ReadOption) (value T, err error) {
	if t.unfit != nil {
		return value, t.unfit
	}
	defer t.bucket.begin(ctx, "get", key).end(&err)
	found, err := t.bucket.values(ctx, key, applyAll(t.bucket.defaults, options))
	if err != nil {
		return value, err
	}
	values := make([][]byte, len(found))
	for i, v := range found {
		values[i] = v.Data
	}
	return t.decode("get", key, t.collapse(values))
}

// Put overwrites key with value.
func (t *TypedBucket[T]) Put(ctx context.Context, key string, value T, options ...WriteOption) error {
	if t.unfit != nil {
		return t.unfit
	}
	encoded, err := encode("put", key, &value)
	if err != nil {
		return err
	}
	return t.bucket.Put(ctx, key, encoded, options...)
}

// Delete removes key, whatever it holds. An absent key is no error.
func (t *TypedBucket[T]) Delete(ctx context.Context, key string, options ...WriteOption) error {
	return t.bucket.Delete(ctx, key, options...)
}

// Update reads key, merges its siblings, calls change, and writes the result if
// the key is unchanged. Otherwise it backs off and starts again, until the
// deadline, and then fails with ErrBusy. It returns the value as change left it.
// An absent key starts as the zero T. The value keeps its expiry unless a TTL
// applies. If change returns an error, Update writes nothing and returns it.
//
// change runs on the caller's goroutine. It may run several times, and on values
// that are never stored, so it should have no other effect. After a write that
// may have been applied it does not run again: the error is ErrIndeterminate.
//
// Updates of one key through one Client take turns, and share reads and writes.
func (t *TypedBucket[T]) Update(ctx context.Context, key string, change func(*T) error, options ...Option) (T, error) {
	var value, zero T
	if t.unfit != nil {
		return zero, t.unfit
	}
	err := t.bucket.update(ctx, key, applyAll(t.bucket.defaults, options), func(values [][]byte) (_ []byte, err error) {
		if value, err = t.decode("update", key, values); err != nil {
			return nil, err
		}
		if err := change(&value); err != nil {
			return nil, err
		}
		return encode("update", key, &value)
	})
	if err != nil {
		return zero, err
	}
	return value, nil
}

// An Item is a key of a TypedBucket, with the merge of its values.
type Item[T any] struct {
	Key   string
	Value T
	// Expires is zero if the value never does.
	Expires time.Time
}

// Scan is Bucket.Scan with decoded values. A key that cannot be decoded or merged
// ends it: the last item has that key, from which ScanAfter can go on.
func (t *TypedBucket[T]) Scan(ctx context.Context, prefix string, options ...ReadOption) iter.Seq2[Item[T], error] {
	return t.ScanAfter(ctx, prefix, "", options...)
}

// ScanAfter is Scan from just after the given key.
func (t *TypedBucket[T]) ScanAfter(ctx context.Context, prefix, after string, options ...ReadOption) iter.Seq2[Item[T], error] {
	return func(yield func(Item[T], error) bool) {
		if t.unfit != nil {
			yield(Item[T]{}, t.unfit)
			return
		}
		for e, err := range t.bucket.ScanAfter(ctx, prefix, after, options...) {
			item := Item[T]{Key: e.Key, Expires: e.Expires}
			if err == nil {
				item.Value, err = t.decode("scan", e.Key, t.collapse(e.Values))
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// collapse spares a reader with no merge the conflict between equal values.
// Update does without it: two equal siblings may be two increments.
func (t *TypedBucket[T]) collapse(values [][]byte) [][]byte {
	if t.merge == nil && !slices.ContainsFunc(values, func(v []byte) bool { return !bytes.Equal(v, values[0]) }) {
		return values[:min(1, len(values))]
	}
	return values
}

// decode returns the merge of values, or the zero T if there are none.
func (t *TypedBucket[T]) decode(op, key string, values [][]byte) (T, error) {
	var merged, zero T
	if len(values) > 1 && t.merge == nil {
		return zero, fmt.Errorf("%s %.80q: %w: it has %d siblings; give Typed a merge function, or overwrite them", op, key, ErrConflict, len(values))
	}
	for i, encoded := range values {
		var v T
		if err := json.Unmarshal(encoded, &v); err != nil {
			return zero, fmt.Errorf("%s %.80q: the stored value is not the JSON of a %v: %w", op, key, reflect.TypeFor[T](), err)
		}
		if i > 0 {
			v = t.merge(merged, v)
		}
		merged = v
	}
	return merged, nil
}

// encode takes a pointer, so that a MarshalJSON on one is found.
func encode[T any](op, key string, value *T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("%s %.80q: %w: %w", op, key, ErrInvalid, err)
	}
	return encoded, nil
}
