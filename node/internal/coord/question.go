package coord

import (
	"slices"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// A question is a read's call to one member.
type question struct {
	read     *read
	to       *peer.Peer
	covers   quorum.Role // the tables for which it was asked
	replaced bool
}

// less returns what is still short once a member in the given role is counted.
func less(short quorum.Goal, role quorum.Role) quorum.Goal {
	if role&quorum.Settled != 0 {
		short.Need--
	}
	if role&quorum.Next != 0 {
		short.NeedNext--
	}
	return short
}

// askFor asks enough more members to make up what each table is short of.
func (r *read) askFor(short quorum.Goal) {
	for {
		var lack quorum.Role
		if short.Need > 0 {
			lack = quorum.Settled
		}
		if short.NeedNext > 0 {
			lack |= quorum.Next
		}
		to, covers := r.pick(lack)
		if to == nil {
			return
		}
		short = less(short, covers)
		r.put(to, covers)
	}
}

// pick enters a member for some tables in the tally, and returns those that it
// is for. It takes the healthiest owner not yet asked or, when there is none and
// the read is sloppy, a stand-in.
func (r *read) pick(lack quorum.Role) (to *peer.Peer, covers quorum.Role) {
	if lack == 0 {
		return nil, 0
	}
	owners := slices.DeleteFunc(r.nextOwners(make([]*peer.Peer, 0, ring.MaxN)), func(p *peer.Peer) bool { return r.tally.Has(p.ID) })
	for _, p := range owners {
		switch serves := r.role(p.ID) & lack; {
		case serves == 0:
		case to == nil, serves == lack && covers != lack && p.Link.Health() <= to.Link.Health():
			to, covers = p, serves
		}
	}
	switch {
	case to != nil:
	case !r.goal.Sloppy:
		return nil, 0
	case len(owners) > 0: // an owner in the other table
		to, covers = owners[0], lack
	default:
		return r.nextStandIn(&r.tally), lack
	}
	r.ask(&r.tally, to.ID)
	return to, covers | r.role(to.ID)
}

// put puts the question to one member.
func (r *read) put(to *peer.Peer, covers quorum.Role) {
	q := &r.first
	if q.read != nil {
		q = new(question)
	}
	*q = question{read: r, to: to, covers: covers}
	if f := to.Link.Start(link.Call{Method: peerwire.MethodRead, Body: &r.question, Deadline: r.request.Deadline, Patience: hedgeDelay}, q); f != nil {
		r.tally.End(to.ID, f)
		q.replace()
	} else if to.Suspect() {
		r.tally.GiveUp(to.ID)
		q.replace()
	}
}

// replace asks one more member in each table that q was for.
func (q *question) replace() {
	if !q.replaced {
		q.replaced = true
		q.read.askFor(less(quorum.Goal{Need: 1, NeedNext: 1}, ^q.covers))
	}
}

// Done implements link.Handler.
func (q *question) Done(reply []byte, f *wire.Failure) {
	r := q.read
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.decided {
		return
	}
	if f.GetVersion() > r.view.Version {
		r.decide()
		r.catchUp(q.to.ID, f)
		return
	}
	if f == nil {
		f = r.take(q.to.ID, reply)
	}
	if r.tally.End(q.to.ID, f); f != nil {
		q.replace()
	}
	r.settle()
}

func (r *read) take(from ring.ID, reply []byte) *wire.Failure {
	var found peerwire.Found
	if err := found.UnmarshalVTUnsafe(reply); err != nil {
		return wire.Malformed(err)
	}
	if len(found.Record) > 0 {
		rec, err := vclock.Decode(found.Record)
		if err != nil {
			return wire.Malformed(err)
		}
		if r.differing == nil {
			r.differing = map[ring.ID]vclock.Digest{}
		}
		r.record, r.differing[from] = r.record.Merge(rec, 0), rec.Digest(r.key.Bucket, r.key.Name)
	}
	r.oldest, r.newest = min(r.oldest, vclock.Epoch(found.Epoch)), max(r.newest, vclock.Epoch(found.Epoch))
	return nil
}

// Overdue implements link.Handler.
func (q *question) Overdue(waited time.Duration) bool {
	r := q.read
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.decided {
		return true
	}
	long := waited >= longWait
	if long {
		r.tally.GiveUp(q.to.ID)
	}
	if !q.replaced && (long || q.to.Link.Quiet() || r.hedges.spend()) {
		r.hedgedReads.Add(1)
		q.replace()
	}
	r.settle()
	return long
}
