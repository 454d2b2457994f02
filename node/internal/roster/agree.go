package roster

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/cluster/paxos"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// An acceptor is the member's stored vote on the next config.
type acceptor struct {
	path  string
	mu    sync.Mutex
	state paxos.Acceptor
}

func (a *acceptor) step(q paxos.Request) (paxos.Acceptor, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.state.Step(q)
	if next.Slot != a.state.Slot || next.Promised != a.state.Promised || next.Accepted != a.state.Accepted {
		if err := statefile.Save(a.path, next); err != nil {
			return paxos.Acceptor{}, err
		}
		a.state = next
	}
	return next, nil
}

func (a *acceptor) get() paxos.Acceptor {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}

// Vote answers a request of the proposer from.
func (r *Roster) Vote(ctx context.Context, from ring.ID, message *peerwire.Paxos) (*peerwire.Paxos, error) {
	var q paxos.Request
	if err := json.Unmarshal(message.Json, &q); err != nil {
		return nil, wire.Malformed(err)
	}
	if f := r.CatchUp(ctx, from, q.Slot-1); f != nil {
		return nil, f
	}
	if own := r.Config(); own.Version >= q.Slot {
		return nil, own.Stale()
	}
	state, err := r.acceptor.step(q)
	if err != nil {
		return nil, err
	}
	reply, err := json.Marshal(state)
	return &peerwire.Paxos{Json: reply}, err
}

// Change has the cluster agree on a change, and returns a config that has it.
// It succeeds once a majority of the new voters has stored that config. If it
// fails with INDETERMINATE, the change may yet be made.
func (r *Roster) Change(ctx context.Context, change cluster.Change) (*cluster.Config, error) {
	if f := r.Refresh(ctx); f != nil {
		return nil, f
	}
	return r.Propose(ctx, change)
}

// Propose is Change for a caller whose own Refresh has succeeded. Without one, a
// config that is out of date could refuse the change, or find it already made.
func (r *Roster) Propose(ctx context.Context, change cluster.Change) (*cluster.Config, error) {
	if r.proposing.Take(ctx) != nil {
		return nil, wire.Fail(wire.Code_BUSY, "%s is busy with other changes to the config", r.opts.Self.Name)
	}
	defer r.proposing.Give()
	request, offered, number := cryptorand.Text(), false, uint64(0)
	for pause := 10 * time.Millisecond; ; {
		v := r.View()
		if slices.Contains(v.Requests, request) {
			return v.Config, r.publish(ctx, v.Config)
		}
		next, err := v.Apply(request, change)
		if errors.Is(err, cluster.ErrUnchanged) {
			return v.Config, nil
		} else if err != nil {
			return nil, err
		}
		round := r.newRound(v, number, next.Encode())
		chosen := r.play(ctx, v, round)
		offered, number = offered || round.Request.Value != nil, round.Highest
		if chosen != nil {
			if err := r.publish(ctx, chosen); slices.Contains(chosen.Requests, request) {
				return chosen, err
			}
		}
		// The pause parts rival proposers.
		if work.Sleep(ctx, rand.N(pause)) != nil || r.stopped.Load() != nil {
			break
		}
		pause = min(2*pause, time.Second)
	}
	if offered {
		return nil, wire.Fail(wire.Code_INDETERMINATE, "the members did not agree on the change in time, and may yet")
	}
	return nil, r.noMajority()
}

func (r *Roster) newRound(v *View, above uint64, value []byte) *paxos.Round {
	if own := r.acceptor.get(); own.Slot == v.Version+1 {
		above = max(above, own.Promised.Number)
	}
	return paxos.NewRound(v.Version+1, paxos.Ballot{Number: above + 1, Nonce: rand.Uint64()}, v.Voters(), value)
}

// play runs a round for the config after v, and returns what it chose, or nil.
func (r *Roster) play(ctx context.Context, v *View, round *paxos.Round) *cluster.Config {
	outcome := paxos.Send
	for outcome == paxos.Send {
		outcome = r.poll(ctx, v, round)
	}
	if outcome != paxos.Chosen {
		return nil
	}
	chosen, err := cluster.Parse(round.Request.Value)
	if err != nil {
		r.opts.Log.Error("the members chose a config that cannot be read", "error", err)
	}
	return chosen
}

// poll sends a round's request to the voters, and returns what follows from
// their replies.
func (r *Roster) poll(ctx context.Context, v *View, round *paxos.Round) (outcome paxos.Outcome) {
	q, voters := round.Request, v.Voters()
	if slices.Contains(voters, r.opts.Self.ID) {
		if own, err := r.acceptor.step(q); err != nil {
			r.opts.Log.Warn("cannot store a vote", "error", err)
		} else if outcome = round.Step(r.opts.Self.ID, own); outcome != paxos.Wait {
			return outcome
		}
	}
	encoded, _ := json.Marshal(q) // every field has an encoding
	ask := func(ctx context.Context, p *peer.Peer) (state paxos.Acceptor, err error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		reply := new(peerwire.Paxos)
		if err = r.Call(ctx, p.ID, peerwire.MethodAgree, &peerwire.Paxos{Json: encoded}, reply); err == nil {
			err = json.Unmarshal(reply.Json, &state)
		}
		return state, err
	}
	others := slices.DeleteFunc(slices.Clone(v.Peers.All()), func(p *peer.Peer) bool { return !slices.Contains(voters, p.ID) })
	askAll(ctx, others, ask, func(a answer[paxos.Acceptor]) bool {
		if a.err == nil {
			outcome = round.Step(a.from, a.reply)
		}
		return outcome != paxos.Wait || r.View() != v
	})
	return outcome
}

// publish adopts a chosen config and gives it to the others. It waits for a
// majority of the voters, and briefly for every member that is in contact.
//
// A member that the config leaves out adopts it last, since it then stops for
// good. Until the others have it, they may need that member's vote to learn it.
func (r *Roster) publish(ctx context.Context, c *cluster.Config) error {
	self := r.opts.Self.ID
	stays := c.Serves(self)
	if stays {
		if err := r.Adopt(ctx, c); err != nil {
			return wire.Fail(wire.Code_INDETERMINATE, "the change is agreed, but %s cannot store it: %v", r.opts.Self.Name, err)
		}
	}
	stored := map[ring.ID]bool{self: true}
	enough := func() bool { return c.Majority(func(id ring.ID) bool { return stored[id] }) }
	tell := func(ctx context.Context, p *peer.Peer) (*cluster.Config, error) {
		return swap(ctx, p, &peerwire.Config{Version: c.Version, Json: c.Encode()})
	}
	for {
		peers, ended := r.View().Peers.All(), map[ring.ID]bool{}
		askAll(ctx, peers, tell, func(a answer[*cluster.Config]) bool {
			ended[a.from], stored[a.from] = true, stored[a.from] || a.err == nil
			return enough() && !slices.ContainsFunc(peers, func(p *peer.Peer) bool { return !ended[p.ID] && !p.Suspect() })
		})
		if enough() || r.View().Version > c.Version { // a majority has voted on top of it
			if !stays {
				_ = r.Adopt(context.WithoutCancel(ctx), c)
			}
			return nil
		}
		if work.Sleep(ctx, 100*time.Millisecond) != nil {
			return wire.Fail(wire.Code_INDETERMINATE, "the change is agreed, but too few members have stored it yet")
		}
	}
}

// Overrule makes a change without agreement, and gives it to the members that
// it keeps. The change must begin a new generation.
func (r *Roster) Overrule(ctx context.Context, change cluster.Change) (*cluster.Config, error) {
	if err := r.proposing.Take(ctx); err != nil {
		return nil, err
	}
	defer r.proposing.Give()
	for {
		v := r.View()
		next, err := v.Apply(cryptorand.Text(), change)
		if err != nil {
			return nil, err
		}
		// It builds on the newest config that is left, or a survivor would refuse it.
		for _, p := range v.Peers.All() {
			if !next.Serves(p.ID) {
				continue
			} else if err := r.fetch(ctx, p, v.Version); err != nil {
				return nil, wire.Fail(wire.Code_UNAVAILABLE, "every member that stays must answer: %v", err)
			}
		}
		if r.View() == v {
			return next, r.publish(ctx, next)
		}
	}
}

// finishRounds decides a value that this acceptor has been left holding, so
// that a change whose proposer died does not happen much later, by surprise.
func (r *Roster) finishRounds(ctx context.Context) {
	const patience = 3 * time.Second
	var last paxos.Ballot
	for number := uint64(0); work.Sleep(ctx, patience+rand.N(patience)) == nil; {
		v, own := r.View(), r.acceptor.get()
		if own.Slot == v.Version+1 && own.Value != nil && own.Accepted == last {
			round := r.newRound(v, number, nil)
			if chosen := r.play(ctx, v, round); chosen != nil {
				telling, cancel := context.WithTimeout(ctx, patience)
				_ = r.publish(telling, chosen) // pulses tell the rest
				cancel()
			}
			number = round.Highest
		}
		last = own.Accepted
	}
}
