package coord

import (
	"iter"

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
	latest, conflict = LatestOf(c.entry(bucket, key, r, 0))
	return latest, conflict, nil
}

// LatestOf is Latest for an entry that has been read.
func LatestOf(e *wire.Entry) (latest *wire.Value, conflict bool) {
	if len(e.Values) == 0 {
		return nil, false
	}
	return e.Values[len(e.Values)-1], wire.Differ(e.Values)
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
	if f := checkLevel(level, placement); f != nil {
		return partitions, f
	}
	for p, t := range shortTallies(placement, level, partitions, answers) {
		if short.Add(p); why == nil {
			why = call{Coordinator: c, view: view}.missed(wire.Code_UNAVAILABLE, t, " for some keys; retry, or ask for fewer")
		}
	}
	return short, why
}

// checkLevel refuses a level that some partition cannot have.
func checkLevel(level *wire.Consistency, placement *ring.Placement) *wire.Failure {
	distinct := placement.Distinct()
	for p := range distinct.All() {
		if _, f := goalOf(level, placement, p); f != nil {
			return f
		}
	}
	return nil
}

// shortTallies is Shortfall for a level that has been checked. Each tally is good
// until the next.
func shortTallies(placement *ring.Placement, level *wire.Consistency, partitions ring.Set, answers map[ring.ID]Standing) iter.Seq2[ring.Partition, *quorum.Tally] {
	return func(yield func(ring.Partition, *quorum.Tally) bool) {
		var t quorum.Tally
		for p := range partitions.All() {
			goal, _ := goalOf(level, placement, p)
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
			if t.Outcome() != quorum.Won && !yield(p, &t) {
				return
			}
		}
	}
}
