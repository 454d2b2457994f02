package coord

import (
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// Latest returns the last of the values that a read of r would give, or nil, and
// whether another of them differs from it.
func (c *Coordinator) Latest(bucket *cluster.Bucket, key string, r vclock.Record) (latest *wire.Value, conflict bool, f *wire.Failure) {
	if f := c.checkExpiry(r); f != nil {
		return nil, false, f
	}
	values := c.entry(bucket, key, r, 0).Values
	if len(values) == 0 {
		return nil, false, nil
	}
	latest = values[len(values)-1]
	return latest, wire.Differ(values), nil
}

// A Standing is what one member's answer is worth to a read of many partitions.
type Standing struct {
	// Unsure is the partitions for which it does not count, and Failure why it
	// counts for none.
	Unsure  ring.Set
	Failure *wire.Failure
}

// Shortfall returns those of some partitions in which the answers do not meet a
// level, counting owners only, and why that is so for the first.
func (c *Coordinator) Shortfall(view *roster.View, placement *ring.Placement, level *wire.Consistency, partitions ring.Set, answers map[ring.ID]Standing) (short ring.Set, why *wire.Failure) {
	var t quorum.Tally
	for p := range partitions.All() {
		goal, f := goalOf(level, placement, p)
		if f != nil {
			return partitions, f
		}
		t = quorum.Tally{Goal: goal}
		t.Sloppy = false
		for _, id := range placement.Owners(p) {
			t.Ask(id, roleOf(id, placement, p))
			if a, answered := answers[id]; a.Unsure.Has(p) {
				t.End(id, errUnsure)
			} else if answered {
				t.End(id, a.Failure)
			}
		}
		if t.Outcome() == quorum.Won {
			continue
		}
		if short.Add(p); why == nil {
			why = call{Coordinator: c, view: view}.missed(wire.Code_UNAVAILABLE, &t, " for some keys; retry, or ask for fewer")
		}
	}
	return short, why
}
