package coord

import (
	"slices"
	"sync"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/peer"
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
	withVersion bool
	charged     int64         // to openBytes
	question    peerwire.Read // holds the digest of this member's record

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

// A question is a read's call to one member.
type question struct {
	read     *read
	to       *peer.Peer
	replaced bool
}

func (c *Coordinator) get(r *link.Request, mayForward bool) *wire.Failure {
	var q wire.GetRequest
	if err := q.UnmarshalVTUnsafe(r.Body); err != nil {
		return wire.Malformed(err)
	}
	p, f := c.plan(r, q.Bucket, q.Key, q.Consistency)
	if f != nil {
		return f
	}
	rd := &read{plan: p, withVersion: !q.OmitVersion}
	if !p.owner {
		return rd.forward(mayForward, rd.start)
	}
	return rd.start()
}

// start fails only for lack of room: a member that cannot read its own copy asks
// one more other.
func (r *read) start() *wire.Failure {
	r.hedges.earn()
	r.oldest = r.Epochs.Current()
	r.newest = r.oldest
	var f *wire.Failure
	r.record, f = r.held(r.key, r.owners)
	if size := int64(r.record.Size()); size > writeBytes {
		if r.openBytes.Load() > maxOpenBytes {
			return wire.Fail(wire.Code_BUSY, "%s is behind with earlier requests; retry later", r.Self.Name)
		}
		r.charged = size
		r.openBytes.Add(size)
	}
	digest := r.record.Digest(r.key.Bucket, r.key.Name)
	r.question = peerwire.Read{Bucket: r.key.Bucket, Key: r.keyBytes, Epoch: uint64(r.oldest), DigestHi: digest.Hi, DigestLo: digest.Lo}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.Need, r.tally.OwnersFirst = r.need, true
	r.tally.Ask(r.Self.ID, !r.owner)
	r.tally.End(r.Self.ID, f)
	for range r.need - r.tally.Count().Owners {
		r.askNext()
	}
	r.settle()
	return nil
}

// askNext asks the healthiest owner not yet asked or, when there is none and
// the read is sloppy, the next stand-in.
func (r *read) askNext() {
	owners := r.otherOwners(make([]*peer.Peer, 0, ring.MaxN))
	i := slices.IndexFunc(owners, func(p *peer.Peer) bool { return !r.tally.Has(p.ID) })
	var to *peer.Peer
	if i >= 0 {
		to = owners[i]
		r.tally.Ask(to.ID, false)
	} else if r.sloppy {
		to = r.nextStandIn(&r.tally)
	}
	if to == nil {
		return
	}
	q := &r.first
	if q.read != nil {
		q = new(question)
	}
	*q = question{read: r, to: to}
	if f := to.Link.Start(link.Call{Method: peerwire.MethodRead, Body: &r.question, Deadline: r.request.Deadline, Patience: hedgeDelay}, q); f != nil {
		r.tally.End(to.ID, f)
		q.replace()
	} else if to.Suspect() {
		r.tally.GiveUp(to.ID)
		q.replace()
	}
}

func (q *question) replace() {
	if !q.replaced {
		q.replaced = true
		q.read.askNext()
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
	if !q.replaced && (long || r.hedges.spend()) {
		r.hedgedReads.Add(1)
		q.replace()
	}
	r.settle()
	return long
}

func (r *read) settle() {
	outcome := r.tally.Outcome()
	if outcome == quorum.Pending {
		return
	}
	r.decided = true
	if r.charged > 0 {
		r.openBytes.Add(-r.charged)
	}
	switch doubt := r.checkExpiry(r.record); {
	case outcome == quorum.Lost:
		r.request.Reply(nil, r.unavailable(&r.tally))
	case epoch.TooOld(r.oldest, max(r.newest, r.Epochs.Entered())):
		// An old part may hold a value whose tombstone a new part has forgotten.
		r.Serve([]link.Request{*r.request})
	case doubt != nil:
		r.request.Reply(nil, doubt)
	default:
		e, owners := r.entry(r.key, r.record, r.withVersion), r.tally.Count().Owners
		e.Degraded, e.NoOwner = owners < r.need, owners == 0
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
		if v.StandIn || v.State != quorum.Answered || theirs == merged {
			continue
		}
		r.readRepairs.Add(1)
		if v.Member == r.Self.ID {
			_ = r.Pool.Run(r.record.Size(), func() { _, _ = r.Replica.Merge(r.key, r.record, r.oldest) })
			continue
		}
		if encoded == nil {
			encoded = r.record.Append(nil)
		}
		message := &peerwire.Merge{Bucket: r.key.Bucket, Key: r.keyBytes, Record: encoded, Epoch: uint64(r.oldest), NoSync: true}
		_ = r.Peers.Get(v.Member).Link.Start(link.Call{Method: peerwire.MethodMerge, Body: message, Deadline: time.Now().Add(wire.DefaultTimeout)}, unheeded{})
	}
}

// unheeded is the handler of a call whose end does not matter.
type unheeded struct{}

func (unheeded) Done([]byte, *wire.Failure) {}
func (unheeded) Overdue(time.Duration) bool { return true }
