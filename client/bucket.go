package client

import (
	"context"
	"fmt"

	"github.com/shoal/shoal/client/wire"
)

// A Bucket is a handle on one bucket, with default options. Making one does no
// I/O, and it is safe for concurrent use.
type Bucket struct {
	client   *Client
	name     string
	defaults settings
}

// Bucket returns a handle on the named bucket. Every cluster has "default".
func (c *Client) Bucket(name string) *Bucket { return &Bucket{client: c, name: name} }

// With returns a handle whose requests start from the given options.
func (b *Bucket) With(options ...Option) *Bucket {
	return &Bucket{b.client, b.name, applyAll(b.defaults, options)}
}

// Get returns the value of key. It fails with ErrNotFound if there is none,
// and with ErrConflict if there are siblings that differ.
func (b *Bucket) Get(ctx context.Context, key string, options ...ReadOption) (value []byte, err error) {
	defer b.begin(ctx, "get", key).end(&err)
	values, err := b.values(ctx, key, applyAll(b.defaults, options))
	if err != nil {
		return nil, err
	}
	if wire.Differ(values) {
		return nil, fmt.Errorf("get %q: %w: it has %d siblings; read them, and write with their version", key, ErrConflict, len(values))
	}
	return valueOf(values[0]), nil
}

// values returns at least one value, or an error.
func (b *Bucket) values(ctx context.Context, key string, s settings) ([]*wire.Value, error) {
	var e wire.Entry
	f := b.read(ctx, key, s, true, &e)
	if f == nil && len(e.Values) == 0 && e.NoOwner {
		f = wire.Fail(wire.Code_UNAVAILABLE, "no owner answered, and no stand-in has the key")
	}
	if f != nil {
		return nil, b.client.explain(ctx, "get", key, f)
	}
	if len(e.Values) == 0 {
		return nil, fmt.Errorf("get %q: %w", key, ErrNotFound)
	}
	return e.Values, nil
}

// Read returns every live value of key, and the version with which to replace
// them. An absent key is no error: its entry has no values.
func (b *Bucket) Read(ctx context.Context, key string, options ...ReadOption) (_ Entry, err error) {
	defer b.begin(ctx, "read", key).end(&err)
	var e wire.Entry
	if f := b.read(ctx, key, applyAll(b.defaults, options), false, &e); f != nil {
		return Entry{}, b.client.explain(ctx, "read", key, f)
	}
	return entryOf(key, &e), nil
}

func (b *Bucket) read(ctx context.Context, key string, s settings, omitVersion bool, e *wire.Entry) *wire.Failure {
	if f := wire.CheckKey(key); f != nil {
		return f
	}
	consistency, f := s.consistency(s.read)
	if f != nil {
		return f
	}
	body := &wire.GetRequest{Bucket: b.name, Key: []byte(key), Consistency: consistency, OmitVersion: omitVersion}
	reply, f := b.client.send(ctx, request{method: wire.MethodGet, body: body, bucket: b.name, key: key, repeatable: true, anywhere: s.sloppy})
	if f != nil {
		return f
	}
	if err := e.UnmarshalVTUnsafe(reply); err != nil {
		return wire.Fail(wire.Code_UNAVAILABLE, "malformed reply: %v", err)
	}
	return nil
}
