package coord

import (
	"context"
	"sync"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// longWait is the time after which a silent member is passed over whatever the
// hedging budget says, and stand-ins' answers no longer wait for it.
const longWait = 250 * time.Millisecond

// A read takes this member's record, and asks just enough others whether
// theirs has the same digest. Only one that differs sends its record.
type read struct {
	plan
	details detail
	// then, if set, runs on a worker in place of the reply.
	then     func() *wire.Failure
	charged  int64         // to the room
	question peerwire.Read // holds the digest of this member's record

	mu      sync.Mutex
	tally   quorum.Tally
	decided bool
	record  vclock.Record // the merge of the answers
	// The epochs in which the parts of record were read.
	oldest, newest vclock.Epoch
	// differing is the owners whose digest was not this member's.
	differing map[ring.ID]vclock.Digest
	first     question
}

func (c call) get() *wire.Failure {
	var q wire.GetRequest
	if err := q.UnmarshalVTUnsafe(c.request.Body); err != nil {
		return wire.Malformed(err)
	}
	p, f := c.plan(q.Bucket, q.Key, q.Consistency)
	if f != nil {
		return f
	}
	rd := &read{plan: p, details: withVersion.when(!q.OmitVersion) | withTag.when(q.WithTag)}
	if !p.owner {
		return rd.forward(rd.start)
	}
	if c.rounds.open[p.partition].Load() > 0 {
		// The key may be hidden until an increment is synced, which no worker waits for.
		c.tasks.Go(c.request, 0, func(context.Context) { rd.orRefuse(rd.start()) })
		return nil
	}
	return rd.start()
}

func (r *read) orRefuse(f *wire.Failure) {
	if f != nil {
		r.refuse(f)
	}
}

// start fails only for lack of room, or for a new layout: a member that cannot
// read its own copy asks one more other.
func (r *read) start() *wire.Failure {
	r.hedges.earn()
	r.oldest = r.Epochs.Current()
	r.newest = r.oldest
	var f *wire.Failure
	if r.record, _, f = r.held(r.key, r.owners, r.view.Version, nil); f.GetCode() == wire.Code_STALE {
		return f
	}
	if size := int64(r.record.Size() + len(r.request.Body)); size > smallReadBytes {
		if f := r.noRoom(); f != nil {
			return f
		}
		r.charged = size
		r.room.hold(r.partition, size)
	}
	digest := r.record.Digest(r.key.Bucket, r.key.Name)
	r.question = peerwire.Read{Bucket: r.key.Bucket, Key: r.keyBytes, Epoch: uint64(r.oldest), DigestHi: digest.Hi, DigestLo: digest.Lo, Config: r.view.Version}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.Goal, r.tally.OwnersFirst = r.goal, true
	r.ask(&r.tally, r.Self.ID)
	short := r.goal
	if r.tally.End(r.Self.ID, f); f == nil {
		short = less(short, r.role(r.Self.ID))
	}
	r.askFor(short)
	r.settle()
	return nil
}

func (r *read) decide() {
	r.decided = true
	if r.charged > 0 {
		r.room.hold(r.partition, -r.charged)
	}
}

func (r *read) settle() {
	outcome := r.tally.Outcome()
	if outcome == quorum.Pending {
		return
	}
	r.decide()
	switch doubt := r.checkExpiry(r.record); {
	case outcome == quorum.Lost:
		r.request.Reply(nil, r.unavailable(&r.tally))
	case epoch.TooOld(r.oldest, max(r.newest, r.Epochs.Entered())):
		// An old part may hold a value whose tombstone a new part has forgotten.
		r.restart()
	case doubt != nil:
		r.request.Reply(nil, doubt)
	case r.then != nil:
		if r.differing != nil {
			r.repair()
		}
		r.orRefuse(r.Pool.Run(r.record.Size()+len(r.request.Body), func() { r.orRefuse(r.then()) }))
	default:
		e, owners := r.entry(r.bucket, r.key.Name, r.record, r.details), r.tally.Count(quorum.Settled).Owners
		e.Degraded, e.NoOwner = owners < r.goal.Need || r.goal.NeedNext > 0 && r.tally.Count(quorum.Next).Owners < r.goal.NeedNext, owners == 0
		r.request.Reply(e, nil)
		if r.differing != nil {
			r.repair()
		}
	}
}

// repair sends the merged record to each owner that answered with less. If it
// is lost on the way, the next exchange does the same.
func (r *read) repair() {
	merged := r.record.Digest(r.key.Bucket, r.key.Name)
	var encoded []byte
	for _, v := range r.tally.Votes() {
		theirs, differed := r.differing[v.Member]
		if !differed {
			theirs = vclock.Digest{Hi: r.question.DigestHi, Lo: r.question.DigestLo}
		}
		if v.Role == quorum.StandIn || v.State != quorum.Answered || theirs == merged {
			continue
		}
		r.readRepairs.Add(1)
		if v.Member == r.Self.ID {
			_ = r.Pool.Run(r.record.Size(), func() { _, _ = r.Replica.Merge(r.key, r.record, r.oldest, r.view.Version) })
			continue
		}
		if encoded == nil {
			encoded = r.record.Append(nil)
		}
		message := &peerwire.Merge{Bucket: r.key.Bucket, Key: r.keyBytes, Record: encoded, Epoch: uint64(r.oldest), NoSync: true, Config: r.view.Version}
		_ = r.view.Peers.Get(v.Member).Link.Start(link.Call{Method: peerwire.MethodMerge, Body: message, Deadline: time.Now().Add(wire.DefaultTimeout)}, unheeded{})
	}
}

// unheeded is the handler of a call whose end does not matter.
type unheeded struct{}

func (unheeded) Done([]byte, *wire.Failure) {}
func (unheeded) Overdue(time.Duration) bool { return true }
