package paxos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shoal/shoal/ring"
)

// A message is a request to a voter or, with a reply, that voter's answer.
type message struct {
	voter   ring.ID
	round   *Round
	request Request
	reply   *Acceptor
}

// A world has voters, rival proposers, and a network that keeps every message
// and delivers them in any order, any number of times or never.
type world struct {
	t       *testing.T
	random  *rand.Rand
	voters  []ring.ID
	stored  map[ring.ID]Acceptor
	rounds  []*Round // each proposer's present one
	network []message
	// accepted is the oracle's record: who has ever accepted each ballot.
	accepted map[Ballot][]ring.ID
	proposed []string
	chosen   string
	outcomes map[Outcome]int
	// forgetful makes a crash lose what a voter stored.
	forgetful bool
}

const slot = 7

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), stored: map[ring.ID]Acceptor{}, accepted: map[Ballot][]ring.ID{}, outcomes: map[Outcome]int{}}
	for id := range 1 + w.random.IntN(5) {
		w.voters = append(w.voters, ring.ID(id+1))
		w.stored[ring.ID(id+1)] = Acceptor{Slot: slot - 1, Promised: Ballot{9, 9}, Accepted: Ballot{9, 9}, Value: []byte("of the last slot")}
	}
	w.rounds = make([]*Round, 1+w.random.IntN(3))
	return w
}

// propose begins a round. A proposer that has crashed knows no earlier ballot.
func (w *world) propose(proposer int, number uint64, ownValue bool) {
	var value []byte
	if ownValue {
		w.proposed = append(w.proposed, fmt.Sprint("value ", len(w.proposed)))
		value = []byte(w.proposed[len(w.proposed)-1])
	}
	w.rounds[proposer] = NewRound(slot, Ballot{number, w.random.Uint64()}, w.voters, value)
	w.broadcast(w.rounds[proposer])
}

func (w *world) broadcast(r *Round) {
	for _, id := range w.voters {
		w.network = append(w.network, message{voter: id, round: r, request: r.Request})
	}
}

// choose reports whether value can be the slot's one value.
func (w *world) choose(value []byte) bool {
	if w.chosen == "" {
		w.chosen = string(value)
	}
	return w.chosen == string(value) && slices.Contains(w.proposed, w.chosen)
}

// deliver reports whether all is still well.
func (w *world) deliver(m message) bool {
	if m.reply == nil {
		a := w.stored[m.voter].Step(m.request)
		w.stored[m.voter], m.reply = a, &a
		w.network = append(w.network, m)
		if a.Value != nil && !slices.Contains(w.accepted[a.Accepted], m.voter) {
			w.accepted[a.Accepted] = append(w.accepted[a.Accepted], m.voter)
		}
		return 2*len(w.accepted[a.Accepted]) <= len(w.voters) || w.choose(a.Value)
	}
	// A reply reaches whatever round its proposer is in, even one after a crash.
	proposer := slices.Index(w.rounds, m.round)
	if proposer < 0 {
		proposer = w.random.IntN(len(w.rounds))
	}
	r := w.rounds[proposer]
	if r == nil {
		return true
	}
	outcome := r.Step(m.voter, *m.reply)
	switch w.outcomes[outcome]++; outcome {
	case Send:
		w.broadcast(r)
	case Chosen:
		w.rounds[proposer] = nil
		return w.chosen != "" && w.choose(r.Request.Value)
	case Outbid:
		w.propose(proposer, r.Highest+1, true)
	case Idle:
		w.rounds[proposer] = nil
	}
	return true
}

// churn reports whether one value at most was chosen.
func (w *world) churn() bool {
	for range 300 {
		switch dice := w.random.IntN(100); {
		case dice < 8 || len(w.network) == 0: // a proposer starts, or crashes and starts anew
			w.propose(w.random.IntN(len(w.rounds)), 1, dice%4 != 0)
		case dice < 12 && w.forgetful:
			w.stored[w.voters[w.random.IntN(len(w.voters))]] = Acceptor{}
		default:
			// Recent messages are likelier, or little would get far.
			i := len(w.network) - 1 - w.random.IntN(1+w.random.IntN(len(w.network)))
			m := w.network[i]
			if duplicate := dice%5 == 0; !duplicate {
				w.network = slices.Delete(w.network, i, i+1)
			}
			if lost := dice%7 == 0; !lost && !w.deliver(m) {
				return false
			}
		}
	}
	return true
}

func TestOneValueIsChosenUnderLossDuplicatesCrashesAndRivals(t *testing.T) {
	seen := map[Outcome]int{}
	for seed := range uint64(3000) {
		w := newWorld(t, seed)
		if !w.churn() {
			t.Fatalf("seed %d: a second value was chosen after %q", seed, w.chosen)
		}
		for outcome, n := range w.outcomes {
			seen[outcome] += n
		}

		// Once the faults end, one proposer gets through.
		w.network, w.rounds, w.outcomes = nil, []*Round{nil}, map[Outcome]int{}
		w.propose(0, 1, true)
		for steps := 0; w.outcomes[Chosen] == 0; steps++ {
			if len(w.network) == 0 || steps == 1000 {
				t.Fatalf("seed %d: a lone proposer made no end", seed)
			}
			m := w.network[0]
			if w.network = w.network[1:]; !w.deliver(m) {
				t.Fatalf("seed %d: the last round chose another value than %q", seed, w.chosen)
			}
		}
	}
	for outcome := range Idle + 1 {
		if seen[outcome] == 0 {
			t.Errorf("outcome %d never came about", outcome)
		}
	}
}

func TestTheWorldCatchesVotersThatForget(t *testing.T) {
	for seed := range uint64(3000) {
		w := newWorld(t, seed)
		if w.forgetful = true; !w.churn() {
			return
		}
	}
	t.Error("no schedule chose two values")
}

func TestAVoterInALaterSlotCountsForNoEarlierOne(t *testing.T) {
	later := Acceptor{Slot: slot + 1}
	r := NewRound(slot, Ballot{1, 1}, []ring.ID{1}, []byte("v"))
	if reply := later.Step(r.Request); reply.Slot != later.Slot || reply.Promised != (Ballot{}) || r.Step(1, reply) != Wait {
		t.Errorf("it answered %+v", reply)
	}
	if r.Step(2, Acceptor{}.Step(r.Request)) != Wait {
		t.Error("the promise of a member that has no vote counted")
	}
}
