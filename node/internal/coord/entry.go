package coord

import (
	"cmp"
	"encoding/hex"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/vclock"
)

// A detail is a part of an entry that costs something to make.
type detail uint8

const (
	withVersion detail = 1 << iota
	withTag
)

func (d detail) when(wanted bool) detail {
	if wanted {
		return d
	}
	return 0
}

// entry returns what a client sees of a record: the values that are alive,
// oldest first. A value beats a concurrent tombstone, and a counter is one value.
func (c *Coordinator) entry(bucket *cluster.Bucket, key string, r vclock.Record, details detail) *wire.Entry {
	// The usual entry has one value, and takes one allocation.
	usual := new(struct {
		entry  wire.Entry
		value  wire.Value
		values [1]*wire.Value
	})
	e := &usual.entry
	e.Values = usual.values[:0]
	var now, counted vclock.Time
	var totals []vclock.Version
	for _, v := range r.Versions {
		if v.Expires != 0 && now == 0 {
			now = c.Clock.Now()
		}
		switch {
		case !v.Visible(now):
		case v.Kind == vclock.Counter:
			totals, counted = append(totals, v), max(counted, v.Written)
		default:
			value := &usual.value
			if len(e.Values) > 0 {
				value = new(wire.Value)
			}
			value.Data, value.ContentType, value.WrittenMs, value.ExpiresMs = v.Value, v.ContentType, int64(v.Written), int64(v.Expires)
			e.Values = append(e.Values, value)
		}
	}
	if details&withVersion != 0 {
		e.Version = c.signer.Context(bucket.ID, key, r.Clock, len(e.Values)+len(totals))
	}
	if details&withTag != 0 {
		e.Tag = tagOf(bucket.ID, key, visible(r, now))
	}
	if totals != nil {
		e.Values = append(e.Values, counterValue(sum(totals), counted, lastExpiry(totals)))
	}
	slices.SortStableFunc(e.Values, func(a, b *wire.Value) int { return cmp.Compare(a.WrittenMs, b.WrittenMs) })
	if bucket.Newest && len(e.Values) > 1 {
		e.Values = e.Values[len(e.Values)-1:]
	}
	return e
}

// visible returns a new slice of the versions of r that read as values.
func visible(r vclock.Record, now vclock.Time) []vclock.Version {
	return slices.DeleteFunc(slices.Clone(r.Versions), func(v vclock.Version) bool { return !v.Visible(now) })
}

// tagOf names a key's live values by their dots, which are the same on every
// member. An absent key has no tag.
func tagOf(bucket uint32, key string, live []vclock.Version) string {
	if len(live) == 0 {
		return ""
	}
	return hex.EncodeToString(vclock.Record{Versions: live}.Digest(bucket, key).Append(nil))
}

// lastExpiry returns when the last of versions expires, or zero if one never does.
func lastExpiry(versions []vclock.Version) (last vclock.Time) {
	for _, v := range versions {
		if v.Expires == 0 {
			return 0
		}
		last = max(last, v.Expires)
	}
	return last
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
