package coord

import (
	"unicode/utf8"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/vclock"
)

func (c call) put() *wire.Failure {
	var q wire.PutRequest
	if err := q.UnmarshalVTUnsafe(c.request.Body); err != nil {
		return wire.Malformed(err)
	}
	p, f := c.plan(q.Bucket, q.Key, q.Consistency)
	if f != nil {
		return f
	}
	if f := wire.CheckValue(int64(len(q.Value))); f != nil {
		return f
	}
	if len(q.ContentType) > wire.MaxContentTypeBytes || !utf8.ValidString(q.ContentType) {
		return wire.Fail(wire.Code_INVALID, "the content type must be text of at most %d bytes", wire.MaxContentTypeBytes)
	}
	v := vclock.Version{Kind: vclock.Bytes, Written: c.Clock.Now(), ContentType: q.ContentType, Value: q.Value}
	g := guard{condition: q.Condition}
	if q.TtlMs == nil && q.ExpiresMs == 0 {
		g.keepExpiry = q.KeepExpiry && p.bucket.TTLMs == 0
		q.TtlMs = &p.bucket.TTLMs
	}
	if v.Expires, f = c.expiry(q.TtlMs, q.ExpiresMs, v.Written); f != nil {
		return f
	}
	return p.write(v, q.Version, g, q.NoSync)
}

func (c *Coordinator) expiry(ttlMs *int64, expiresMs int64, now vclock.Time) (vclock.Time, *wire.Failure) {
	longest := wire.MaxTTL.Milliseconds()
	switch {
	case ttlMs != nil && expiresMs != 0:
		return 0, wire.Fail(wire.Code_INVALID, "give a TTL or an expiry time, not both")
	case expiresMs < 0 || expiresMs > int64(now)+longest:
		return 0, wire.Fail(wire.Code_INVALID, "the expiry time must be after 1970, and within 100 years from now")
	case ttlMs == nil || *ttlMs == 0:
		return vclock.Time(expiresMs), nil
	}
	f := wire.CheckTTL(*ttlMs)
	if f == nil && c.Clock.InDoubt() {
		f = c.clockInDoubt()
	}
	return expiryAfter(*ttlMs, now), f
}

func expiryAfter(ttlMs int64, now vclock.Time) vclock.Time {
	if ttlMs == 0 {
		return 0
	}
	return now + vclock.Time(ttlMs)
}

func (c call) delete() *wire.Failure {
	var q wire.DeleteRequest
	if err := q.UnmarshalVTUnsafe(c.request.Body); err != nil {
		return wire.Malformed(err)
	}
	p, f := c.plan(q.Bucket, q.Key, q.Consistency)
	if f != nil {
		return f
	}
	return p.write(vclock.Version{Kind: vclock.Tombstone, Written: c.Clock.Now()}, q.Version, guard{condition: q.Condition}, q.NoSync)
}

// write writes v over the given context or, if that is nil, over everything.
func (p plan) write(v vclock.Version, context *string, g guard, noSync bool) *wire.Failure {
	w := &write{plan: p, noSync: noSync, wantEntry: context != nil}
	w.intent = replica.Intent{Version: v, Overwrite: context == nil, Config: p.view.Version, Deadline: p.request.Deadline}
	if context != nil && *context != "" {
		var err error
		if w.intent.Seen, g.seenValues, err = p.signer.Clock(p.key.Bucket, p.key.Name, *context); err != nil {
			return wire.Fail(wire.Code_INVALID, "%v", err)
		}
	}
	if g.any() {
		return w.guarded(g)
	}
	if !p.owner {
		return w.forward(w.start)
	}
	return w.start()
}
