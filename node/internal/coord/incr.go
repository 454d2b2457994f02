package coord

import (
	"math/big"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/vclock"
)

// A counter is the live versions of kind Counter. Each is one owner's running
// total, in decimal, and their sum is the value.

// An increment is one client's request to add to a counter.
type increment struct {
	plan
	delta int64
	ttlMs *int64 // nil keeps the expiry

	// Its round sets one of these, under the key's lock.
	reply   *wire.Entry
	refusal *wire.Failure
}

func (c call) incr() *wire.Failure {
	var q wire.IncrRequest
	if err := q.UnmarshalVTUnsafe(c.request.Body); err != nil {
		return wire.Malformed(err)
	}
	p, f := c.plan(q.Bucket, q.Key, q.Consistency)
	if f != nil {
		return f
	}
	in := &increment{plan: p, delta: q.Delta, ttlMs: q.TtlMs}
	if in.ttlMs == nil && p.bucket.TTLMs > 0 {
		in.ttlMs = &p.bucket.TTLMs
	}
	if _, f := c.expiry(in.ttlMs, 0, c.Clock.Now()); f != nil {
		return f
	}
	if !p.owner {
		return in.forward(nil) // a stand-in would leave a sibling that nothing replaces
	}
	return c.enqueue(in)
}

// add makes the increments of one round, in order, and completes its intent: one
// new running total, in place of this member's last.
func (r *round) add(known vclock.Record, dot vclock.Dot, intent *replica.Intent) *wire.Failure {
	now := r.Clock.Now()
	live := visible(known, now)
	if slices.ContainsFunc(live, func(v vclock.Version) bool { return v.Kind != vclock.Counter }) {
		return wire.Fail(wire.Code_PRECONDITION, "the key has a value that is not a counter; delete it to start one")
	}
	total, expires := sum(live), lastExpiry(live)
	others := sum(slices.DeleteFunc(live, func(v vclock.Version) bool { return v.Dot.Actor == dot.Actor }))

	var last *increment
	for _, in := range r.increments {
		next := new(big.Int).Add(total, big.NewInt(in.delta))
		switch {
		case time.Until(in.request.Deadline) <= 0:
			in.refusal = replica.ErrLate
		case !next.IsInt64():
			in.refusal = wire.Fail(wire.Code_PRECONDITION, "adding %d to %v would overflow 64 bits", in.delta, total)
		default:
			if in.ttlMs != nil {
				expires = expiryAfter(*in.ttlMs, now)
			}
			total, last = next, in
			in.reply = &wire.Entry{Values: []*wire.Value{counterValue(total, now, expires)}}
		}
	}
	if last == nil {
		return r.increments[0].refusal
	}
	intent.Seen = vclock.Clock{{Actor: dot.Actor, Counter: dot.Counter}}
	intent.Version = vclock.Version{Dot: dot, Kind: vclock.Counter, Written: now, Expires: expires, Value: new(big.Int).Sub(total, others).Append(nil, 10)}
	// The earlier totals were never a state of the key, so they have no tag.
	last.reply.Tag = tagOf(r.key.Bucket, r.key.Name, visible(known.Write(intent.Seen, intent.Version, 0), now))
	return nil
}

// sum adds up running totals. Owners that did not hear from each other may have
// taken the sum past 64 bits, and it is still exact.
func sum(totals []vclock.Version) *big.Int {
	sum := new(big.Int)
	for _, v := range totals {
		// A scan of keys leaves the values out.
		if n, ok := new(big.Int).SetString(string(v.Value), 10); ok {
			sum.Add(sum, n)
		}
	}
	return sum
}

func counterValue(total *big.Int, written, expires vclock.Time) *wire.Value {
	return &wire.Value{Data: total.Append(nil, 10), Counter: true, WrittenMs: int64(written), ExpiresMs: int64(expires)}
}
