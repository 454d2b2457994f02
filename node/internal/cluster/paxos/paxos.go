// Package paxos is single-decree Paxos as two step functions, with no I/O and
// no clock. Each slot chooses one value, and an acceptor keeps only its latest
// slot.
//
// The caller must store an acceptor's new state before it sends the reply, and
// must not let an acceptor move to a slot before it has stored what the last
// one chose.
package paxos

import (
	"cmp"
	"slices"

	"github.com/shoal/shoal/ring"
)

// A Ballot orders the rounds of a slot. The nonce is random, so a proposer
// need store nothing to never use a ballot twice.
type Ballot struct {
	Number uint64 `json:"number"`
	Nonce  uint64 `json:"nonce"`
}

// Compare orders ballots.
func (b Ballot) Compare(o Ballot) int {
	return cmp.Or(cmp.Compare(b.Number, o.Number), cmp.Compare(b.Nonce, o.Nonce))
}

// A Request asks for a promise or, with a value, for its acceptance.
type Request struct {
	Slot   uint64 `json:"slot"`
	Ballot Ballot `json:"ballot"`
	Value  []byte `json:"value,omitempty"`
}

// An Acceptor is what a voter stores. It is also the reply to every request.
type Acceptor struct {
	Slot     uint64 `json:"slot"`
	Promised Ballot `json:"promised"`
	Accepted Ballot `json:"accepted"`
	Value    []byte `json:"value,omitempty"`
}

// Step returns the acceptor after a request.
func (a Acceptor) Step(q Request) Acceptor {
	if q.Slot > a.Slot {
		a = Acceptor{Slot: q.Slot}
	}
	if q.Slot < a.Slot || q.Ballot.Compare(a.Promised) < 0 {
		return a
	}
	if a.Promised = q.Ballot; q.Value != nil {
		a.Accepted, a.Value = q.Ballot, q.Value
	}
	return a
}

// An Outcome is what a proposer must do next.
type Outcome uint8

// The outcomes of a step of a round.
const (
	// Wait for more replies.
	Wait Outcome = iota
	// Send the round's new Request to all the voters.
	Send
	// Chosen: the value of the round's Request is the slot's, for good.
	Chosen
	// Outbid: try again with a higher ballot.
	Outbid
	// Idle: the round had no value of its own, and none can have been chosen.
	Idle
)

// A Round is one proposer's attempt at one ballot.
type Round struct {
	// Request is what the voters are now asked.
	Request Request
	// Highest is the greatest ballot number heard of.
	Highest uint64

	voters []ring.ID
	agreed []ring.ID
	// value is the one accepted under the highest ballot, or else the proposer's.
	value      []byte
	acceptedIn Ballot
}

// NewRound returns a round that proposes value. With a nil value, it only
// finishes what an earlier round began. The ballot must not be zero.
func NewRound(slot uint64, ballot Ballot, voters []ring.ID, value []byte) *Round {
	return &Round{Request: Request{Slot: slot, Ballot: ballot}, Highest: ballot.Number, voters: voters, value: value}
}

// Step takes in a voter's reply. Replies may come late, twice or never.
func (r *Round) Step(from ring.ID, a Acceptor) Outcome {
	q := &r.Request
	if a.Slot != q.Slot || !slices.Contains(r.voters, from) || slices.Contains(r.agreed, from) {
		return Wait
	}
	r.Highest = max(r.Highest, a.Promised.Number)
	switch preparing := q.Value == nil; {
	case !preparing && a.Accepted == q.Ballot:
	case a.Promised.Compare(q.Ballot) > 0:
		return Outbid
	case !preparing || a.Promised != q.Ballot:
		return Wait
	case a.Accepted.Compare(r.acceptedIn) > 0:
		r.value, r.acceptedIn = a.Value, a.Accepted
	}
	switch r.agreed = append(r.agreed, from); {
	case 2*len(r.agreed) <= len(r.voters):
		return Wait
	case q.Value != nil:
		return Chosen
	case r.value == nil:
		return Idle
	}
	q.Value, r.agreed = r.value, nil
	return Send
}
