package coord

import (
	"cmp"
	"slices"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// Answer queues the Merge and Read calls of other coordinators.
func (c *Coordinator) Answer(requests []link.Request) {
	c.Pool.Serve(work.Replica, requests, func(r *link.Request) {
		answer := c.answerRead
		if r.Method == peerwire.MethodMerge {
			answer = c.answerMerge
		}
		if f := answer(r); f != nil {
			r.Reply(nil, f)
		}
	})
}

// ownersOf checks a key that another member sent, and returns its owners.
func (c *Coordinator) ownersOf(k store.Key) ([]ring.ID, *wire.Failure) {
	table := c.Config.Table(c.Config.N(k.Bucket))
	if table == nil {
		return nil, wire.Fail(wire.Code_NO_BUCKET, "there is no bucket with id %d", k.Bucket)
	}
	p, _ := ring.Locate(k.Name)
	return table.Owners(p), wire.CheckKey(k.Name)
}

// An ack is the answer to a merge, waiting for its sync.
type ack struct {
	request *link.Request
	merged  wire.Message
}

func (a *ack) Synced(err error) {
	if err != nil {
		a.request.Reply(nil, replica.Failure(err))
		return
	}
	a.request.Reply(a.merged, nil)
}

func (c *Coordinator) answerMerge(r *link.Request) *wire.Failure {
	var q peerwire.Merge
	if err := q.UnmarshalVTUnsafe(r.Body); err != nil {
		return wire.Malformed(err)
	}
	rec, err := vclock.Decode(q.Record)
	if err != nil {
		return wire.Malformed(err)
	}
	k, target := replica.Key(q.Bucket, string(q.Key)), cmp.Or(ring.ID(q.HintFor), c.Self.ID)
	if owners, f := c.ownersOf(k); f != nil {
		return f
	} else if !slices.Contains(owners, target) {
		return wire.Fail(wire.Code_INVALID, "member %v does not own the key", target)
	}
	var item store.Item
	sure := c.Replica.Sure(k)
	if target == c.Self.ID {
		item, err = c.Replica.Merge(k, rec, vclock.Epoch(q.Epoch))
	} else {
		item, err = c.Hints.Keep(target, handoff.Key{Bucket: k.Bucket, Name: k.Name}, rec, vclock.Epoch(q.Epoch))
	}
	if err != nil {
		return replica.Failure(err)
	}
	a := &ack{request: r}
	// The overwriter's own later dots are writes that began after this one.
	missed := func(v vclock.Version) bool {
		return v.Dot.Actor != vclock.Actor(q.Overwriter) && !rec.Clock.Covers(v.Dot)
	}
	if q.Overwriter != 0 {
		if sure = sure && c.Replica.Sure(k); slices.ContainsFunc(item.Record.Versions, missed) {
			a.merged = &peerwire.Merged{Clock: item.Record.Clock.Append(nil), Unsure: !sure}
		} else if !sure {
			a.merged = &peerwire.Merged{Unsure: true}
		}
	}
	if q.NoSync {
		a.Synced(nil)
	} else {
		c.Store.AfterSync(item.Seq, a)
	}
	return nil
}

func (c *Coordinator) answerRead(r *link.Request) *wire.Failure {
	var q peerwire.Read
	if err := q.UnmarshalVTUnsafe(r.Body); err != nil {
		return wire.Malformed(err)
	}
	if f := c.Epochs.Hear(vclock.Epoch(q.Epoch)); f != nil {
		return f
	}
	k := replica.Key(q.Bucket, string(q.Key))
	owners, f := c.ownersOf(k)
	if f != nil {
		return f
	}
	found := &peerwire.Found{Epoch: uint64(c.Epochs.Current())}
	rec, f := c.held(k, owners)
	if f != nil {
		return f
	}
	if rec.Digest(k.Bucket, k.Name) != (vclock.Digest{Hi: q.DigestHi, Lo: q.DigestLo}) {
		found.Record = rec.Append(make([]byte, 0, rec.MaxEncodedSize()))
	}
	r.Reply(found, nil)
	return nil
}

var errUnsure = wire.Fail(wire.Code_UNAVAILABLE, "it may have lost data, and is being refilled")

// held returns what this member has of a key: its record or, if it is not an
// owner, its hints. With a failure, it has nothing that counts for a read.
func (c *Coordinator) held(k store.Key, owners []ring.ID) (vclock.Record, *wire.Failure) {
	if !slices.Contains(owners, c.Self.ID) {
		rec, err := c.Hints.Read(handoff.Key{Bucket: k.Bucket, Name: k.Name}, owners)
		if err != nil {
			return rec, replica.Failure(err)
		}
		return rec, nil
	}
	item, sure, err := c.Replica.Get(k)
	switch {
	case err != nil:
		return vclock.Record{}, replica.Failure(err)
	case !sure:
		return vclock.Record{}, errUnsure
	}
	return item.Record, nil
}
