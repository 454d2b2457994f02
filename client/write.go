package client

import (
	"cmp"
	"context"
	"strconv"

	"github.com/shoal/shoal/client/wire"
)

// Put overwrites key with value. It keeps no reference to value.
func (b *Bucket) Put(ctx context.Context, key string, value []byte, options ...WriteOption) error {
	_, err := b.write(ctx, "put", b.put(key, value, nil, nil, applyAll(b.defaults, options)))
	return err
}

// Write stores value in place of exactly the values that came with version.
// Whatever else has arrived since stays, as siblings. It returns the key's new
// entry, siblings included.
func (b *Bucket) Write(ctx context.Context, key string, value []byte, version Version, options ...WriteOption) (Entry, error) {
	return b.write(ctx, "put", b.put(key, value, (*string)(&version), nil, applyAll(b.defaults, options)))
}

// Create stores value if key is absent, and returns the key's new entry. If not,
// it fails with ErrPrecondition. It is no lock: across a failover two callers
// can both succeed, and both values are kept.
func (b *Bucket) Create(ctx context.Context, key string, value []byte, options ...WriteOption) (Entry, error) {
	return b.write(ctx, "create", b.put(key, value, nil, &wire.Condition{Absent: true}, applyAll(b.defaults, options)))
}

// Swap stores value if key still has exactly the values that came with version,
// and returns the key's new entry. If not, it fails with ErrPrecondition. Like
// Create, it is no lock.
func (b *Bucket) Swap(ctx context.Context, key string, value []byte, version Version, options ...WriteOption) (Entry, error) {
	return b.write(ctx, "swap", b.swap(key, value, version, applyAll(b.defaults, options)))
}

// Delete removes key, whatever it holds. An absent key is no error.
func (b *Bucket) Delete(ctx context.Context, key string, options ...WriteOption) error {
	_, err := b.write(ctx, "delete", b.delete(key, nil, applyAll(b.defaults, options)))
	return err
}

// DeleteVersion removes only the values that came with version.
func (b *Bucket) DeleteVersion(ctx context.Context, key string, version Version, options ...WriteOption) error {
	_, err := b.write(ctx, "delete", b.delete(key, (*string)(&version), applyAll(b.defaults, options)))
	return err
}

// Incr adds n, which may be negative, to the counter at key, and returns the
// total. An absent key counts from zero. Concurrent increments add up, also
// across a partition, and Get gives the total in decimal.
//
// It fails with ErrPrecondition if key holds anything but a counter, or if the
// total would not fit an int64. The counter keeps its expiry unless a TTL
// applies. An increment is always synced, and has no content type.
func (b *Bucket) Incr(ctx context.Context, key string, n int64, options ...WriteOption) (total int64, err error) {
	defer b.begin(ctx, "incr", key).end(&err)
	var e wire.Entry
	f := b.submit(ctx, b.incr(key, n, applyAll(b.defaults, options)), &e)
	if f == nil {
		if len(e.Values) == 1 {
			if total, err := strconv.ParseInt(string(e.Values[0].Data), 10, 64); err == nil {
				return total, nil
			}
		}
		f = wire.Fail(wire.Code_INDETERMINATE, "malformed reply: it has no total")
	}
	return 0, b.client.explain(ctx, "incr", key, f)
}

// A writeRequest is a request, or the reason why it cannot be sent.
type writeRequest struct {
	request
	refusal *wire.Failure
}

func (b *Bucket) newWrite(method wire.Method, key string, body wire.Message, refusal *wire.Failure) writeRequest {
	return writeRequest{request{method: method, body: body, bucket: b.name, key: key}, cmp.Or(refusal, wire.CheckKey(key))}
}

func (b *Bucket) put(key string, value []byte, version *string, condition *wire.Condition, s settings) writeRequest {
	consistency, badLevel := s.consistency(s.write)
	ttl, badTTL := s.ttlMs()
	body := &wire.PutRequest{Bucket: b.name, Key: []byte(key), Consistency: consistency, Version: version, Condition: condition,
		NoSync: s.noSync, Value: value, ContentType: s.contentType, TtlMs: ttl, KeepExpiry: s.keepExpiry}
	if !s.hasTTL && !s.expires.IsZero() {
		body.ExpiresMs = max(s.expires.UnixMilli(), 1)
	}
	return b.newWrite(wire.MethodPut, key, body, cmp.Or(badLevel, badTTL, wire.CheckValue(int64(len(value)))))
}

func (b *Bucket) swap(key string, value []byte, version Version, s settings) writeRequest {
	return b.put(key, value, (*string)(&version), &wire.Condition{Unchanged: true}, s)
}

func (b *Bucket) delete(key string, version *string, s settings) writeRequest {
	consistency, f := s.consistency(s.write)
	body := &wire.DeleteRequest{Bucket: b.name, Key: []byte(key), Consistency: consistency, Version: version, NoSync: s.noSync}
	return b.newWrite(wire.MethodDelete, key, body, f)
}

func (b *Bucket) incr(key string, n int64, s settings) writeRequest {
	consistency, badLevel := s.consistency(s.write)
	ttl, badTTL := s.ttlMs()
	if !s.expires.IsZero() {
		badTTL = wire.Fail(wire.Code_INVALID, "a counter takes a TTL, not an expiry time")
	}
	body := &wire.IncrRequest{Bucket: b.name, Key: []byte(key), Consistency: consistency, Delta: n, TtlMs: ttl}
	return b.newWrite(wire.MethodIncr, key, body, cmp.Or(badLevel, badTTL))
}

func (b *Bucket) write(ctx context.Context, op string, r writeRequest) (_ Entry, err error) {
	defer b.begin(ctx, op, r.key).end(&err)
	var e wire.Entry
	if f := b.submit(ctx, r, &e); f != nil {
		return Entry{}, b.client.explain(ctx, op, r.key, f)
	}
	return entryOf(r.key, &e), nil
}

func (b *Bucket) submit(ctx context.Context, r writeRequest, e *wire.Entry) *wire.Failure {
	if r.refusal != nil {
		return r.refusal
	}
	reply, f := b.client.send(ctx, r.request)
	if err := e.UnmarshalVTUnsafe(reply); err != nil {
		return wire.Fail(wire.Code_INDETERMINATE, "malformed reply: %v", err)
	}
	return f
}
