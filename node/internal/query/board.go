package query

import (
	"slices"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// A board is how far each partition of a query has come, and which owner should
// take it further. It does no I/O and has no clock.
type board struct {
	placement *ring.Placement
	cursors   [ring.Partitions]cursor
	notes     map[ring.ID]*notes
}

type cursor struct {
	// after is the key through which the partition is counted, unless it is done.
	after string
	done  bool
	// steps have counted so far, the last of them from member.
	steps  int
	member ring.ID
	// retried says that the owners have had a second chance since that step.
	retried bool
}

// notes is what a query has learned of one member under one layout.
type notes struct {
	fresh, refused ring.Set
	why            *wire.Failure
	slow           bool
	// given is how many partitions it has been picked for.
	given int
}

// An assignment is partitions that have come equally far, and a member that holds them.
type assignment struct {
	member     ring.ID
	partitions ring.Set
	after      string
	steps      int
	freshen    bool
}

func newBoard(placement *ring.Placement) (b board) {
	b.replan(placement)
	return b
}

func (b *board) replan(placement *ring.Placement) {
	b.placement, b.notes = placement, map[ring.ID]*notes{}
}

func (b *board) note(id ring.ID) *notes {
	if b.notes[id] == nil {
		b.notes[id] = new(notes)
	}
	return b.notes[id]
}

// frontier returns the key through which every partition is counted, or false
// once all are done.
func (b *board) frontier() (key string, more bool) {
	for i := range b.cursors {
		if c := &b.cursors[i]; !c.done && (!more || c.after < key) {
			key, more = c.after, true
		}
	}
	return key, more
}

// advance counts a step. An empty key is the end.
func (b *board) advance(a assignment, through string) {
	for p := range a.partitions.All() {
		b.cursors[p] = cursor{after: through, done: through == "", steps: a.steps + 1, member: a.member}
	}
	n := b.note(a.member)
	n.fresh.AddAll(a.partitions)
	n.slow = false
}

func (b *board) refuse(member ring.ID, partitions ring.Set, why *wire.Failure) {
	n := b.note(member)
	n.refused.AddAll(partitions)
	n.why = why
}

func (b *board) forgive(partitions ring.Set) {
	for _, n := range b.notes {
		for i := range n.refused {
			n.refused[i] &^= partitions[i]
		}
	}
}

// assign picks an owner for each wanted partition, other than those that are busy
// with it. It fails for a partition that every owner has refused.
func (b *board) assign(wanted func(p ring.Partition, after string) bool, busy []assignment, ailing func(ring.ID) bool) (out []assignment, stuck *wire.Failure) {
	for p := range ring.Partition(ring.Partitions) {
		c := b.cursors[p]
		if c.done || !wanted(p, c.after) {
			continue
		}
		working := func(id ring.ID) bool {
			return slices.ContainsFunc(busy, func(a assignment) bool { return a.member == id && a.partitions.Has(p) })
		}
		member := b.pick(p, working, ailing)
		if member == 0 && slices.ContainsFunc(b.placement.Owners(p), working) {
			continue
		}
		if member == 0 && !c.retried { // one that failed some steps ago may be back
			b.cursors[p].retried = true
			b.forgive(ring.Range(p, p+1))
			member = b.pick(p, working, ailing)
		}
		if member == 0 {
			return nil, b.explain(p)
		}
		i := slices.IndexFunc(out, func(a assignment) bool { return a.member == member && a.after == c.after })
		if i < 0 {
			i, out = len(out), append(out, assignment{member: member, after: c.after, steps: c.steps})
		}
		out[i].partitions.Add(p)
		out[i].freshen = out[i].freshen || !b.note(member).fresh.Has(p)
	}
	return out, nil
}

// pick prefers an owner that is well, then the one that has had p so far, and then
// the one with the least to do. It returns zero if none is left.
func (b *board) pick(p ring.Partition, working, ailing func(ring.ID) bool) (best ring.ID) {
	const unwell, stranger = 1 << 40, 1 << 30
	var least int64
	for _, id := range b.placement.Owners(p) {
		n := b.note(id)
		if !b.placement.Holds(id, p) || n.refused.Has(p) || working(id) {
			continue
		}
		cost := int64(n.given)
		if n.slow || ailing(id) {
			cost += unwell
		}
		if id != b.cursors[p].member {
			cost += stranger
		}
		if best == 0 || cost < least {
			best, least = id, cost
		}
	}
	if best != 0 && best != b.cursors[p].member {
		b.note(best).given++
	}
	return best
}

// explain returns the most telling of the reasons for which p's owners refused it.
func (b *board) explain(p ring.Partition) *wire.Failure {
	var worst *wire.Failure
	for _, id := range b.placement.Owners(p) {
		// A missed level names all who did not answer, and so says the most.
		if n := b.note(id); !n.refused.Has(p) {
			continue
		} else if worst = link.Worse(worst, n.why); worst.Code == n.why.Code && n.why.Needed > worst.Needed {
			worst = n.why
		}
	}
	if worst == nil {
		return wire.Fail(wire.Code_UNAVAILABLE, "every owner of some keys is lost; retry once the layout has changed")
	}
	return worst
}
