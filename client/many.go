package client

import (
	"bytes"
	"context"
	"fmt"
	"iter"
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
	for _, v := range r.Values {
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

func (r Row) clone() Row {
	values := make([]Value, len(r.Values))
	for i, v := range r.Values {
		values[i] = Value{bytes.Clone(v.Data), v.ContentType, v.Expires}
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
func (b *Bucket) PutRows(ctx context.Context, rows iter.Seq2[Row, error], progress func(Progress), options ...WriteOption) error {
	s := applyAll(b.defaults, options)
	write := func(ctx context.Context, key string, v Value, overwrite bool) error {
		s := s
		if v.ContentType != "" {
			s.contentType = v.ContentType
		}
		if !v.Expires.IsZero() {
			s.hasTTL, s.expires = false, v.Expires
		}
		var version *string
		if !overwrite {
			version = new("") // it has seen nothing, so it replaces nothing
		}
		_, err := b.write(ctx, "put", b.put(key, v.Data, version, nil, s))
		return err
	}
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
