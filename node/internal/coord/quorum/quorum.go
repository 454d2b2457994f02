// Package quorum counts the answers to one request. It does no I/O and has no
// clock: votes go in, and won, lost or pending comes out.
package quorum

import (
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// Need returns how many members a consistency asks for, in a bucket of n
// replicas whose keys have the given number of owners. Levels count the owners
// that there are. An exact count is never lowered.
func Need(c *wire.Consistency, n, owners int) (int, *wire.Failure) {
	switch count := c.GetCount(); {
	case count > uint32(n):
		return 0, wire.Fail(wire.Code_INVALID, "a count of %d is impossible: the bucket has %d replicas", count, n)
	case count > 0:
		return int(count), nil
	}
	if need := c.GetLevel().Of(owners); need > 0 {
		return need, nil
	}
	return 0, wire.Fail(wire.Code_INVALID, "there is no level %d", c.GetLevel())
}

// An Outcome is where a request stands.
type Outcome uint8

// Lost means that those asked so far cannot meet the count; asking more may undo it.
const (
	Pending Outcome = iota
	Won
	Lost
)

// A State is how far one member has got.
type State uint8

// An Overdue member may still answer, but no stand-in's answer waits for it.
const (
	Asked State = iota
	Overdue
	Answered
	Failed
)

// A Role says in which tables a member owns a request's key.
type Role uint8

// Only a key whose owners are changing has a Next table.
const (
	StandIn Role = 0
	Settled Role = 1
	Next    Role = 2
)

// A Vote is one member's part in a request.
type Vote struct {
	Member ring.ID
	Role   Role
	State  State
	// Unsure marks an owner that took an overwrite but cannot say what it replaces.
	// It counts only if every other owner answers too.
	Unsure bool
	// Reason says why a member failed.
	Reason *wire.Failure
}

// A Goal is what a request needs.
type Goal struct {
	// Need is the count in the settled table, and NeedNext that in the next, or zero.
	Need, NeedNext int
	// Sloppy lets each table count, as stand-ins, the members that are not in it.
	Sloppy bool
}

// In returns the count that is needed in one table.
func (g Goal) In(table Role) int {
	if table == Next {
		return g.NeedNext
	}
	return g.Need
}

// A Tally counts distinct members. It must not be copied once used.
type Tally struct {
	Goal
	// OwnersFirst makes stand-ins count only once every owner asked has
	// answered or been given up on. It is for reads, where a stand-in's quick
	// "nothing here" must not beat an owner's value.
	OwnersFirst bool

	votes  []Vote
	inline [3]Vote
}

// Ask adds a member, unless it is there already.
func (t *Tally) Ask(id ring.ID, role Role) bool {
	if t.Has(id) {
		return false
	}
	if t.votes == nil {
		t.votes = t.inline[:0]
	}
	t.votes = append(t.votes, Vote{Member: id, Role: role})
	return true
}

// Has reports whether a member has been asked.
func (t *Tally) Has(id ring.ID) bool {
	return slices.ContainsFunc(t.votes, func(v Vote) bool { return v.Member == id })
}

// End records a member's answer or, if reason is set, its failure.
func (t *Tally) End(id ring.ID, reason *wire.Failure) {
	if reason == nil {
		t.advance(id, Answered, nil)
	} else {
		t.advance(id, Failed, reason)
	}
}

// Doubt marks a member as unsure, before its End.
func (t *Tally) Doubt(id ring.ID) {
	for i := range t.votes {
		t.votes[i].Unsure = t.votes[i].Unsure || t.votes[i].Member == id
	}
}

// GiveUp marks a member as overdue.
func (t *Tally) GiveUp(id ring.ID) { t.advance(id, Overdue, nil) }

// advance ignores a member that was not asked, or that has already ended.
func (t *Tally) advance(id ring.ID, to State, reason *wire.Failure) {
	for i := range t.votes {
		if v := &t.votes[i]; v.Member == id && v.State < Answered {
			v.State, v.Reason = to, reason
		}
	}
}

// Votes returns the members asked, in order.
func (t *Tally) Votes() []Vote { return t.votes }

// A Count sums up a tally for one table.
type Count struct {
	Owners, StandIns int // that answered
	Open             int // that may yet answer
	awaited          int // owners that are neither ended nor overdue
}

// Count returns the present sums.
func (t *Tally) Count(table Role) (c Count) {
	unsure, failed := 0, false
	for _, v := range t.votes {
		switch standIn := v.Role&table == 0; {
		case standIn && !t.Sloppy:
		case v.State == Failed:
			failed = true
		case v.State == Answered && v.Unsure:
			unsure++
		case v.State == Answered && standIn:
			c.StandIns++
		case v.State == Answered:
			c.Owners++
		default:
			c.Open++
			if v.State == Asked && !standIn {
				c.awaited++
			}
		}
	}
	if !failed && c.Open == 0 {
		c.Owners += unsure
	} else if !failed {
		c.Open += unsure
	}
	return c
}

// Outcome judges the votes so far. A request must meet its count in each table.
func (t *Tally) Outcome() Outcome {
	settled := t.OutcomeIn(Settled)
	if t.NeedNext == 0 || settled == Lost {
		return settled
	}
	if next := t.OutcomeIn(Next); next != Won {
		return next
	}
	return settled
}

// OutcomeIn is Outcome for one table.
func (t *Tally) OutcomeIn(table Role) Outcome {
	switch c, need := t.Count(table), t.In(table); {
	case c.Owners >= need, c.Owners+c.StandIns >= need && (!t.OwnersFirst || c.awaited == 0):
		return Won
	case c.Owners+c.StandIns+c.Open < need:
		return Lost
	}
	return Pending
}
