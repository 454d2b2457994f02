package coord

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/work"
)

// sloppyProbe is how long a sloppy request looks for an owner before this
// member stands in.
const sloppyProbe = 500 * time.Millisecond

// loyalty is how long a request that takes the owners in order waits for one that
// is silent or busy. Passing over one that is at work means two coordinators.
const loyalty = 500 * time.Millisecond

// forward hands a request to an owner or, if this member is one, to an earlier
// owner. If none takes it, and this member may coordinate it, here does so.
func (p *plan) forward(here func() *wire.Failure) *wire.Failure {
	if p.forwarded {
		return p.view.Stale() // one of the two members is behind
	}
	p.forwards.Add(1)
	p.tasks.Go(p.request, 0, func(ctx context.Context) {
		reply, f := p.askOwners(ctx)
		var entry wire.Entry
		switch {
		case f == nil:
			if err := entry.UnmarshalVTUnsafe(reply); err != nil {
				f = wire.Malformed(err).WithCode(wire.Code_INDETERMINATE)
			}
		case here != nil && ctx.Err() == nil && p.takesOver(f):
			if f = here(); f != nil {
				p.refuse(f)
			}
			return
		case f.Code == wire.Code_STALE:
			p.restart()
			return
		}
		p.request.Reply(&entry, f)
	})
	return nil
}

// takesOver reports whether this member coordinates a request after f, the others' refusal.
func (p *plan) takesOver(f *wire.Failure) bool {
	return (p.owner || p.goal.Sloppy) && f.Code == wire.Code_UNAVAILABLE || p.owner && f.Code == wire.Code_BUSY
}

// candidates returns the owners to forward to, best first.
func (p *plan) candidates() (owners []*peer.Peer) {
	if p.inOrder {
		for _, id := range p.owners {
			if id == p.Self.ID {
				break
			}
			owners = append(owners, p.view.Peers.Get(id))
		}
		if owners = slices.DeleteFunc(owners, (*peer.Peer).Suspect); p.owner || len(owners) > 0 {
			return owners
		}
	}
	if owners = p.otherOwners(nil); p.goal.Sloppy {
		return slices.DeleteFunc(owners, (*peer.Peer).Suspect)
	}
	return owners
}

// askOwners gives the request to one owner after another, for as long as it has
// certainly not been applied.
func (p *plan) askOwners(ctx context.Context) ([]byte, *wire.Failure) {
	raw := wire.Raw(p.request.Body)
	call := link.Call{Method: p.request.Method, Body: &raw, Deadline: p.request.Deadline, Patience: longWait}
	owners, began := p.candidates(), time.Now()
	var links []*link.Link
	for _, owner := range owners {
		links = append(links, owner.Link)
	}
	isRead := call.Method == wire.MethodGet
	var refusal *wire.Failure
	for len(links) > 0 {
		asked := links
		if !isRead || p.goal.Sloppy {
			// A write gets one chance, so it goes to an owner that has just answered.
			i, ok := p.probe(ctx, links)
			if !ok {
				break
			}
			asked = []*link.Link{links[i]}
		}
		reply, from, f := link.Race(ctx, asked, call)
		if f.GetCode() == wire.Code_STALE {
			i := slices.IndexFunc(owners, func(owner *peer.Peer) bool { return owner.Link == asked[from] })
			if f.Version > p.view.Version {
				return nil, cmp.Or(p.Roster.CatchUp(ctx, owners[i].ID, f.Version), f)
			}
			f = wire.Fail(wire.Code_UNAVAILABLE, "%s has not yet heard that it owns the key", owners[i].Name())
		}
		if f == nil || !f.Code.Transient() || f.Code == wire.Code_INDETERMINATE && !isRead {
			return reply, f
		}
		if f.Code == wire.Code_BUSY && p.inOrder && time.Since(began) < loyalty && work.Sleep(ctx, busyPause) == nil {
			continue
		}
		if f.Code == wire.Code_UNAVAILABLE || f.Code == wire.Code_BUSY {
			refusal = link.Worse(refusal, f)
		}
		links = slices.DeleteFunc(slices.Clone(links), func(l *link.Link) bool { return slices.Contains(asked, l) })
	}
	if refusal != nil {
		return nil, refusal
	}
	if p.owner {
		return nil, wire.Fail(wire.Code_UNAVAILABLE, "no earlier owner answered")
	}
	t := &quorum.Tally{Goal: p.goal}
	for _, id := range p.owners {
		p.ask(t, id)
		if f := p.view.Peers.Get(id).Link.Err(); f != nil {
			t.End(id, f)
		}
	}
	return nil, p.unavailable(t)
}

// probe returns the first link to answer a ping, favouring the earlier ones.
func (p *plan) probe(ctx context.Context, links []*link.Link) (int, bool) {
	deadline, patience := p.request.Deadline, hedgeDelay
	if p.inOrder {
		patience = min(loyalty, time.Until(deadline)/4)
	}
	if p.owner {
		deadline = time.Now().Add(time.Duration(len(links)) * patience)
	} else if p.goal.Sloppy {
		deadline = time.Now().Add(min(sloppyProbe, time.Until(deadline)/2))
	}
	_, i, f := link.Race(ctx, links, link.Call{Method: wire.MethodPing, Deadline: deadline, Patience: patience})
	return i, f == nil
}
