package coord

import (
	"cmp"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/vclock"
)

// entry returns what a client sees of a record: the values that are alive,
// oldest first. A value beats a concurrent tombstone.
func (c *Coordinator) entry(bucket *cluster.Bucket, key string, r vclock.Record, withVersion bool) *wire.Entry {
	e := new(wire.Entry)
	var now vclock.Time
	for _, v := range r.Versions {
		if v.Expires != 0 && now == 0 {
			now = c.Clock.Now()
		}
		if v.Visible(now) {
			e.Values = append(e.Values, &wire.Value{Data: v.Value, ContentType: v.ContentType, WrittenMs: int64(v.Written), ExpiresMs: int64(v.Expires)})
		}
	}
	slices.SortStableFunc(e.Values, func(a, b *wire.Value) int { return cmp.Compare(a.WrittenMs, b.WrittenMs) })
	if bucket.Newest && len(e.Values) > 1 {
		e.Values = e.Values[len(e.Values)-1:]
	}
	if withVersion {
		e.Version = c.signer.Context(bucket.ID, key, r.Clock)
	}
	return e
}

// checkExpiry refuses to read a record if there is no telling whether one of its
// values has expired.
func (c *Coordinator) checkExpiry(r vclock.Record) *wire.Failure {
	if slices.ContainsFunc(r.Versions, func(v vclock.Version) bool { return v.Expires != 0 && c.Clock.Disputes(v.Expires) }) {
		return c.clockInDoubt()
	}
	return nil
}

func (c *Coordinator) clockInDoubt() *wire.Failure {
	return wire.Fail(wire.Code_UNAVAILABLE, "a TTL cannot be honoured: the clock of %s is %v from the only other one that it has heard; set the clocks right",
		c.Self.Name, c.Clock.Skew().Round(time.Second))
}
