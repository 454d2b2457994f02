package client

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"sync"
	"time"
)

// of returns the settings with which to write v.
func (s settings) of(v Value) settings {
	if v.ContentType != "" {
		s.contentType = v.ContentType
	}
	if !v.Expires.IsZero() {
		s.hasTTL, s.expires = false, v.Expires
	}
	return s
}

// storeValue writes v in place of the key's values, or beside them.
func (b *Bucket) storeValue(ctx context.Context, key string, v Value, overwrite bool, s settings) error {
	if v.Counter {
		// An increment from an earlier attempt, or an earlier run, may be on one
		// owner alone. Unless it is deleted there too, it would count twice.
		if _, err := b.write(ctx, "reset counter", b.delete(key, nil, All.apply(s))); err != nil {
			return err
		}
		return b.startCounter(ctx, key, v, s)
	}
	var version *string
	if !overwrite {
		version = new("") // it has seen nothing, so it replaces nothing
	}
	_, err := b.write(ctx, "put", b.put(key, v.Data, version, nil, s))
	return err
}

// startCounter is for a key that every owner is known not to have.
func (b *Bucket) startCounter(ctx context.Context, key string, v Value, s settings) error {
	total, err := v.total()
	if err != nil {
		return err
	}
	if !s.expires.IsZero() {
		s = TTL(max(time.Until(s.expires), time.Millisecond)).apply(s)
	}
	_, err = b.write(ctx, "incr", b.incr(key, total, s))
	return err
}

// Merging says how MergeRows treats a key that holds other values.
type Merging struct {
	// NoSiblings leaves such a key alone. Set it for a bucket that shows only the
	// newest sibling, where one more would hide the present value.
	NoSiblings bool
	// Differs, if set, is told of each value that met others, and whether it was
	// added beside them. It is called one call at a time, and must be quick.
	Differs func(key string, v Value, added bool)
}

// MergeRows is PutRows, but replaces nothing. A value that its key already has,
// for at least as long, is not written again. Any other becomes a sibling.
//
// Two totals cannot be merged, since there is no telling which increments they
// share. So a counter is written only to a key that is absent, and nothing is
// added to a key that is a counter, unless the row has that counter too.
func (b *Bucket) MergeRows(ctx context.Context, rows iter.Seq2[Row, error], m Merging, progress func(Progress), options ...WriteOption) error {
	var mu sync.Mutex
	s := applyAll(b.defaults, options)
	return b.load(ctx, rows, progress, func(ctx context.Context, row Row, i int) error {
		v, level := row.Values[i], Quorum
		if v.Counter {
			level = All // for the reason in storeValue
		}
		e, err := b.Read(ctx, row.Key, level)
		if err != nil {
			return err
		}
		present := e.Row().Values
		if slices.ContainsFunc(present, v.isIn) {
			return nil
		}
		others := slices.DeleteFunc(slices.Clone(present), func(p Value) bool { return slices.ContainsFunc(row.Values, p.equals) })
		add := len(others) == 0 || !v.Counter && !m.NoSiblings && !slices.ContainsFunc(others, func(p Value) bool { return p.Counter })
		switch {
		case v.Counter && len(present) == 0:
			err = b.startCounter(ctx, row.Key, v, s.of(v))
		case v.Counter:
			add = false
		case add:
			err = b.storeValue(ctx, row.Key, v, false, s.of(v))
		}
		if err == nil && (!add || len(others) > 0) && m.Differs != nil {
			mu.Lock()
			defer mu.Unlock()
			m.Differs(row.Key, v, add)
		}
		return err
	})
}

func (v Value) equals(other Value) bool {
	return v.Counter == other.Counter && v.ContentType == other.ContentType && bytes.Equal(v.Data, other.Data)
}

// isIn reports whether present makes writing v needless. The expiry of a
// counter is not compared, since it is set only to within a request's time.
func (v Value) isIn(present Value) bool {
	return v.equals(present) && (v.Counter || present.Expires.IsZero() || !v.Expires.IsZero() && !v.Expires.After(present.Expires))
}
