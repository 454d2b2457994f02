package client

import (
	"bytes"
	"context"
	"fmt"
	"time"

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
func (b *Bucket) Get(ctx context.Context, key string, options ...ReadOption) ([]byte, error) {
	var e wire.Entry
	f := b.read(ctx, key, applyAll(b.defaults, options), true, &e)
	if f == nil && len(e.Values) == 0 && e.NoOwner {
		f = wire.Fail(wire.Code_UNAVAILABLE, "no owner answered, and no stand-in has the key")
	}
	if f != nil {
		return nil, b.client.explain(ctx, "get", key, f)
	}
	if len(e.Values) == 0 {
		return nil, fmt.Errorf("get %q: %w", key, ErrNotFound)
	}
	for _, v := range e.Values[1:] {
		if !bytes.Equal(v.Data, e.Values[0].Data) {
			return nil, fmt.Errorf("get %q: %w: it has %d siblings; read them, and write with their version", key, ErrConflict, len(e.Values))
		}
	}
	return valueOf(e.Values[0]), nil
}

// Read returns every live value of key, and the version with which to replace
// them. An absent key is no error: its entry has no values.
func (b *Bucket) Read(ctx context.Context, key string, options ...ReadOption) (Entry, error) {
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

// Put overwrites key with value. It keeps no reference to value.
func (b *Bucket) Put(ctx context.Context, key string, value []byte, options ...WriteOption) error {
	_, err := b.put(ctx, key, value, nil, applyAll(b.defaults, options))
	return err
}

// Write stores value in place of exactly the values that came with version.
// Whatever else has arrived since stays, as siblings. It returns the key's new
// entry, siblings included.
func (b *Bucket) Write(ctx context.Context, key string, value []byte, version Version, options ...WriteOption) (Entry, error) {
	return b.put(ctx, key, value, (*string)(&version), applyAll(b.defaults, options))
}

// Delete removes key, whatever it holds. An absent key is no error.
func (b *Bucket) Delete(ctx context.Context, key string, options ...WriteOption) error {
	_, err := b.delete(ctx, key, nil, applyAll(b.defaults, options))
	return err
}

// DeleteVersion removes only the values that came with version.
func (b *Bucket) DeleteVersion(ctx context.Context, key string, version Version, options ...WriteOption) error {
	_, err := b.delete(ctx, key, (*string)(&version), applyAll(b.defaults, options))
	return err
}

func (b *Bucket) put(ctx context.Context, key string, value []byte, version *string, s settings) (Entry, error) {
	body := &wire.PutRequest{Bucket: b.name, Key: []byte(key), Version: version, NoSync: s.noSync, Value: value, ContentType: s.contentType}
	var f *wire.Failure
	switch body.Consistency, f = s.consistency(s.write); {
	case f != nil:
	case s.hasTTL && (s.ttl < 0 || s.ttl > wire.MaxTTL):
		f = wire.Fail(wire.Code_INVALID, "a TTL of %v is impossible: it must be from 0 (none) to 100 years", s.ttl)
	default:
		f = wire.CheckValue(int64(len(value)))
	}
	if s.hasTTL {
		body.TtlMs = new((s.ttl + time.Millisecond - 1).Milliseconds())
	} else if !s.expires.IsZero() {
		body.ExpiresMs = max(s.expires.UnixMilli(), 1)
	}
	return b.write(ctx, "put", request{method: wire.MethodPut, body: body, bucket: b.name, key: key}, f)
}

func (b *Bucket) delete(ctx context.Context, key string, version *string, s settings) (Entry, error) {
	consistency, f := s.consistency(s.write)
	body := &wire.DeleteRequest{Bucket: b.name, Key: []byte(key), Consistency: consistency, Version: version, NoSync: s.noSync}
	return b.write(ctx, "delete", request{method: wire.MethodDelete, body: body, bucket: b.name, key: key}, f)
}

// write sends r, unless building it met the failure f.
func (b *Bucket) write(ctx context.Context, op string, r request, f *wire.Failure) (Entry, error) {
	if f == nil {
		f = wire.CheckKey(r.key)
	}
	var reply []byte
	if f == nil {
		reply, f = b.client.send(ctx, r)
	}
	var e wire.Entry
	if err := e.UnmarshalVTUnsafe(reply); err != nil {
		f = wire.Fail(wire.Code_INDETERMINATE, "malformed reply: %v", err)
	}
	if f != nil {
		return Entry{}, b.client.explain(ctx, op, r.key, f)
	}
	return entryOf(r.key, &e), nil
}
