package workload

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/client"
)

// DefaultTimeout is the deadline of a call whose context has none.
const DefaultTimeout = 5 * time.Second

// NewRecorder starts a history that knows the client's errors.
func NewRecorder() *history.Recorder { return history.NewRecorder(client.ErrIndeterminate) }

// A Bucket is a client.Bucket that records every call. It is safe for concurrent
// use. The versions that it returns also name the call that they came from, so
// they are good only with a Bucket that has the same recorder.
type Bucket struct {
	bucket   *client.Bucket
	recorder *history.Recorder
	name     string
	owners   func() int
}

// Record wraps bucket, whose keys each have the given number of owners: its N,
// or the number of members if that is less. The history calls the client name.
func Record(bucket *client.Bucket, recorder *history.Recorder, name string, owners int) *Bucket {
	return RecordGrowing(bucket, recorder, name, func() int { return owners })
}

// RecordGrowing is Record for a cluster whose members change. owners returns the
// most that a key has had or is about to have, so it never falls. While a key has
// fewer, a level is recorded with more than it counted. That claims nothing false
// of what a read sees: the levels that overlap among many owners do so among few,
// and a change gives every new owner all that the old ones had.
func RecordGrowing(bucket *client.Bucket, recorder *history.Recorder, name string, owners func() int) *Bucket {
	return &Bucket{bucket, recorder, name, owners}
}

// With is client.Bucket.With.
func (b *Bucket) With(options ...client.Option) *Bucket {
	return RecordGrowing(b.bucket.With(options...), b.recorder, b.name, b.owners)
}

// begin records the start of op, and returns the context to send it with.
func begin[O client.Option](ctx context.Context, b *Bucket, op history.Op, options []O) (context.Context, history.Call, context.CancelFunc) {
	bucket := b.bucket
	for _, o := range options {
		bucket = bucket.With(o)
	}
	owners := b.owners()
	s := bucket.Settings(owners)
	op.Client, op.Level = b.name, history.Level{N: owners, Sloppy: s.Sloppy}
	// An impossible count fails the call, and must not make the history invalid.
	if op.Kind.Writes() {
		op.Level.W, op.Level.NoSync = min(max(s.W, 0), owners), s.NoSync
	} else {
		op.Level.R = min(max(s.R, 0), owners)
	}
	if op.Kind.Writes() && !op.Kind.Deletes() {
		if op.TTL = max(s.TTL, 0); !s.Expires.IsZero() {
			// A history wants the least lifetime, counted from a moment still to come.
			op.TTL = max(time.Until(s.Expires)-time.Second, 1)
		}
	}
	cancel := func() {}
	if _, ok := ctx.Deadline(); !ok {
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
	}
	return ctx, b.recorder.Begin(ctx, op), cancel
}

// end records a reply that is an entry.
func end(call history.Call, e client.Entry, err error) (client.Entry, error) {
	call.Degraded(e.Degraded)
	if id := call.End(err, e.Values...); err == nil {
		e.Version = label(id, e.Version)
	}
	return e, err
}

const labelEnd = "@"

func label(basis history.ID, v client.Version) client.Version {
	return client.Version(strconv.Itoa(int(basis))+labelEnd) + v
}

func unlabel(key string, v client.Version) (history.ID, client.Version, error) {
	if v == "" {
		return 0, "", nil
	}
	number, rest, found := strings.Cut(string(v), labelEnd)
	basis, err := strconv.Atoi(number)
	if !found || err != nil {
		return 0, "", fmt.Errorf("write %q: %w: the version is not from a recorded call; read the key through a recording bucket", key, client.ErrInvalid)
	}
	return history.ID(basis), client.Version(rest), nil
}

// Get is client.Bucket.Get. A conflict shows no values, and is recorded as a
// failed read.
func (b *Bucket) Get(ctx context.Context, key string, options ...client.ReadOption) ([]byte, error) {
	ctx, call, cancel := begin(ctx, b, history.Op{Kind: history.Read, Key: key}, options)
	defer cancel()
	value, err := b.bucket.Get(ctx, key, options...)
	if errors.Is(err, client.ErrNotFound) {
		call.End(nil)
	} else {
		call.End(err, value)
	}
	return value, err
}

// Read is client.Bucket.Read.
func (b *Bucket) Read(ctx context.Context, key string, options ...client.ReadOption) (client.Entry, error) {
	ctx, call, cancel := begin(ctx, b, history.Op{Kind: history.Read, Key: key}, options)
	defer cancel()
	e, err := b.bucket.Read(ctx, key, options...)
	return end(call, e, err)
}

// Put is client.Bucket.Put.
func (b *Bucket) Put(ctx context.Context, key string, value []byte, options ...client.WriteOption) error {
	ctx, call, cancel := begin(ctx, b, history.Op{Kind: history.Put, Key: key, Value: string(value)}, options)
	defer cancel()
	err := b.bucket.Put(ctx, key, value, options...)
	call.End(err)
	return err
}

// Write is client.Bucket.Write.
func (b *Bucket) Write(ctx context.Context, key string, value []byte, version client.Version, options ...client.WriteOption) (client.Entry, error) {
	basis, version, err := unlabel(key, version)
	if err != nil {
		return client.Entry{}, err
	}
	ctx, call, cancel := begin(ctx, b, history.Op{Kind: history.Write, Key: key, Value: string(value), Basis: basis}, options)
	defer cancel()
	e, err := b.bucket.Write(ctx, key, value, version, options...)
	return end(call, e, err)
}

// Delete is client.Bucket.Delete.
func (b *Bucket) Delete(ctx context.Context, key string, options ...client.WriteOption) error {
	ctx, call, cancel := begin(ctx, b, history.Op{Kind: history.Delete, Key: key}, options)
	defer cancel()
	err := b.bucket.Delete(ctx, key, options...)
	call.End(err)
	return err
}

// DeleteVersion is client.Bucket.DeleteVersion.
func (b *Bucket) DeleteVersion(ctx context.Context, key string, version client.Version, options ...client.WriteOption) error {
	basis, version, err := unlabel(key, version)
	if err != nil {
		return err
	}
	ctx, call, cancel := begin(ctx, b, history.Op{Kind: history.DeleteVersion, Key: key, Basis: basis}, options)
	defer cancel()
	err = b.bucket.DeleteVersion(ctx, key, version, options...)
	call.End(err)
	return err
}

// Scan is ScanAfter from the first key.
func (b *Bucket) Scan(ctx context.Context, prefix string, options ...client.ReadOption) iter.Seq2[client.Entry, error] {
	return b.ScanAfter(ctx, prefix, "", options...)
}

// ScanAfter is client.Bucket.ScanAfter, but it reads the whole range before it
// yields, because a write may be based only on a call that has ended.
func (b *Bucket) ScanAfter(ctx context.Context, prefix, after string, options ...client.ReadOption) iter.Seq2[client.Entry, error] {
	return func(yield func(client.Entry, error) bool) {
		entries, id, err := b.scan(ctx, prefix, after, options)
		for _, e := range entries {
			if e.Version = label(id, e.Version); !yield(e, nil) {
				return
			}
		}
		if err != nil {
			yield(client.Entry{}, err)
		}
	}
}

func (b *Bucket) scan(ctx context.Context, prefix, after string, options []client.ReadOption) (entries []client.Entry, _ history.ID, _ error) {
	ctx, call, cancel := begin(ctx, b, history.Op{Kind: history.Scan, Key: prefix, After: after}, options)
	defer cancel()
	for e, err := range b.bucket.ScanAfter(ctx, prefix, after, options...) {
		if err != nil {
			return entries, call.End(err), err
		}
		call.Row(e.Key, e.Values...)
		entries = append(entries, e)
	}
	return entries, call.End(nil), nil
}
