package coord

import (
	"cmp"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// entry returns what a client sees of a record: the values that are alive,
// oldest first. A value beats a concurrent tombstone.
func (c *Coordinator) entry(k store.Key, r vclock.Record, withVersion bool) *wire.Entry {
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
	if withVersion {
		e.Version = c.signer.Context(k.Bucket, k.Name, r.Clock)
	}
	return e
}
