package client

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// A Row is everything that PutRows leaves under one key.
type Row struct {
	Key string
	// Values has at least one element. More are stored as siblings.
	Values []Value
}

// A Value is one value of a Row. ContentType and Expires, if set, take the
// place of the call's options.
type Value struct {
	Data        []byte
	ContentType string
	Expires     time.Time
	// Counter makes the key a counter, with Data as its total, in decimal. A row
	// has at most one, and it has no content type.
	Counter bool
}

func (v Value) total() (int64, error) { return strconv.ParseInt(string(v.Data), 10, 64) }

// Row returns the row that gives a key e's values. It shares their bytes.
// A total that a partition took past 64 bits becomes a plain value, since no
// increment could make it again.
func (e Entry) Row() Row {
	row := Row{e.Key, make([]Value, len(e.Values))}
	for i, info := range e.Info {
		row.Values[i] = Value{e.Values[i], info.ContentType, info.Expires, info.Counter}
		if info.Counter {
			_, err := row.Values[i].total()
			row.Values[i].Counter = err == nil
		}
	}
	return row
}

// Size is the total length of r's values.
func (r Row) Size() (size int64) {
	for _, v := range r.Values {
		size += int64(len(v.Data))
	}
	return size
}

// Check returns the reason why no cluster would take r, or nil.
func (r Row) Check() error {
	f := wire.CheckKey(r.Key)
	counted := false
	for _, v := range r.Values {
		if f == nil && v.Counter {
			if _, err := v.total(); err != nil || counted || v.ContentType != "" {
				f = wire.Fail(wire.Code_INVALID, "a counter must be one whole number of 64 bits, with no content type")
			}
			counted = true
		}
		if f == nil {
			f = wire.CheckValue(int64(len(v.Data)))
		}
		if f == nil && len(v.ContentType) > wire.MaxContentTypeBytes {
			f = wire.Fail(wire.Code_TOO_LARGE, "the content type has %d bytes; the limit is %d", len(v.ContentType), wire.MaxContentTypeBytes)
		}
	}
	switch {
	case f != nil:
	case len(r.Values) == 0:
		f = wire.Fail(wire.Code_INVALID, "the row has no value")
	case len(r.Values) > wire.MaxSiblings:
		f = wire.Fail(wire.Code_TOO_LARGE, "the row has %d siblings; the limit is %d", len(r.Values), wire.MaxSiblings)
	case r.Size() > wire.MaxRecordBytes:
		f = wire.Fail(wire.Code_TOO_LARGE, "the siblings have %d bytes; the limit is %d (32 MiB)", r.Size(), wire.MaxRecordBytes)
	default:
		return nil
	}
	return &opError{text: f.Message, causes: []error{classes[f.Code]}}
}

// clone puts a counter first, since a key that holds bytes cannot become one.
func (r Row) clone() Row {
	values := make([]Value, 0, len(r.Values))
	for _, v := range r.Values {
		if v.Data = bytes.Clone(v.Data); v.Counter {
			values = slices.Insert(values, 0, v)
		} else {
			values = append(values, v)
		}
	}
	return Row{r.Key, values}
}

// Progress counts the rows of a PutRows that have been acknowledged.
type Progress struct {
	Rows, Bytes int64
	// Rewritten counts those that were in doubt, and were written again.
	Rewritten int64
}

// PutMany overwrites each key with its value, many at a time, at the pace that
// the cluster can take. It keeps no reference to a value after yield returns.
// Rows with the same key are written in order.
//
// It is not atomic: it stops at the first row that fails for good, and names
// its key. A row that meets a busy or unavailable cluster, or is in doubt, is
// tried again for up to four times the client's Timeout. The error matches
// ErrIndeterminate if any row was left in doubt.
func (b *Bucket) PutMany(ctx context.Context, rows iter.Seq2[string, []byte], options ...WriteOption) error {
	return b.PutRows(ctx, func(yield func(Row, error) bool) {
		values := make([]Value, 1)
		for key, value := range rows {
			if values[0].Data = value; !yield(Row{key, values}, nil) {
				return
			}
		}
	}, nil, options...)
}

// PutRows is PutMany for rows with siblings, or with their own expiry and
// content type. If rows yields an error, or a row that fails its Check, the
// rows before it are written and that error is returned. progress, if not nil,
// is called after each acknowledged row, one call at a time; it must be quick.
//
// A counter is set to its total, not added to. That needs all the key's owners.
func (b *Bucket) PutRows(ctx context.Context, rows iter.Seq2[Row, error], progress func(Progress), options ...WriteOption) error {
	s := applyAll(b.defaults, options)
	return b.load(ctx, rows, progress, func(ctx context.Context, row Row, i int) error {
		return b.storeValue(ctx, row.Key, row.Values[i], i == 0, s.of(row.Values[i]))
	})
}

func (b *Bucket) load(ctx context.Context, rows iter.Seq2[Row, error], progress func(Progress), write writeFunc) error {
	return newLoader(write, b.client.timeout, progress).load(ctx, func(yield func(Row, error) bool) {
		for row, err := range rows {
			if err == nil {
				if err = row.Check(); err != nil {
					err = fmt.Errorf("put %.80q: %w", row.Key, err)
				}
			}
			if !yield(row, err) {
				return
			}
		}
	})
}
