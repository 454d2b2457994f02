package coord

import (
	"cmp"
	"context"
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

// Answer queues the Merge and Read calls of another coordinator.
func (c *Coordinator) Answer(from ring.ID, requests []link.Request) {
	c.Pool.Serve(work.Replica, requests, func(r *link.Request) {
		answer := c.answerRead
		if r.Method == peerwire.MethodMerge {
			answer = c.answerMerge
		}
		if f := answer(from, r); f != nil {
			r.Reply(nil, f)
		}
	})
}

// ownersOf is the layout gate for a key that another member sent. It returns the
// key's owners or, if that member is ahead, takes over the request until this
// one has caught up.
func (c *Coordinator) ownersOf(k store.Key, from ring.ID, r *link.Request, planned uint64) (owners []ring.ID, f *wire.Failure) {
	view := c.Roster.View()
	if planned > view.Version {
		c.tasks.Go(r, 0, func(ctx context.Context) {
			if f := c.Roster.CatchUp(ctx, from, planned); f != nil {
				r.Reply(nil, f)
				return
			}
			c.Answer(from, []link.Request{*r})
		})
		return nil, nil
	}
	if f := cmp.Or(view.Gate(planned), wire.CheckKey(k.Name)); f != nil {
		return nil, f
	}
	placement := view.Layout().Buckets[k.Bucket]
	if placement == nil {
		return nil, view.Stale() // the bucket has been dropped since
	}
	p, _ := ring.Locate(k.Name)
	return placement.Owners(p), nil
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

func (c *Coordinator) answerMerge(from ring.ID, r *link.Request) *wire.Failure {
	var q peerwire.Merge
	if err := q.UnmarshalVTUnsafe(r.Body); err != nil {
		return wire.Malformed(err)
	}
	rec, err := vclock.Decode(q.Record)
	if err != nil {
		return wire.Malformed(err)
	}
	k, target := replica.Key(q.Bucket, string(q.Key)), cmp.Or(ring.ID(q.HintFor), c.Self.ID)
	if owners, f := c.ownersOf(k, from, r, q.Config); owners == nil {
		return f
	} else if !slices.Contains(owners, target) {
		return wire.Fail(wire.Code_INVALID, "member %v does not own the key", target)
	}
	var item store.Item
	sure := c.Replica.Sure(k)
	if target == c.Self.ID {
		item, err = c.Replica.Merge(k, rec, vclock.Epoch(q.Epoch), q.Config)
	} else {
		item, err = c.Hints.Keep(target, handoff.Key{Bucket: k.Bucket, Name: k.Name}, rec, vclock.Epoch(q.Epoch))
	}
	if err != nil {
		return replica.Failure(err)
	}
	a := &ack{request: r}
	if q.Overwriter != 0 {
		if sure = sure && c.Replica.Sure(k); misses(rec, vclock.Actor(q.Overwriter), item.Record) {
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

// misses reports whether a replica holds versions that an overwrite did not
// cover. The overwriter's own later dots are writes that began after it.
func misses(overwrite vclock.Record, overwriter vclock.Actor, held vclock.Record) bool {
	return slices.ContainsFunc(held.Versions, func(v vclock.Version) bool { return v.Dot.Actor != overwriter && !overwrite.Clock.Covers(v.Dot) })
}

func (c *Coordinator) answerRead(from ring.ID, r *link.Request) *wire.Failure {
	var q peerwire.Read
	if err := q.UnmarshalVTUnsafe(r.Body); err != nil {
		return wire.Malformed(err)
	}
	if f := c.Epochs.Hear(vclock.Epoch(q.Epoch)); f != nil {
		return f
	}
	k := replica.Key(q.Bucket, string(q.Key))
	owners, f := c.ownersOf(k, from, r, q.Config)
	if owners == nil {
		return f
	}
	found := &peerwire.Found{Epoch: uint64(c.Epochs.Current())}
	rec, same, f := c.held(k, owners, q.Config, &vclock.Digest{Hi: q.DigestHi, Lo: q.DigestLo})
	if f != nil {
		return f
	}
	if !same {
		found.Record = rec.Append(make([]byte, 0, rec.MaxEncodedSize()))
	}
	r.Reply(found, nil)
	return nil
}

var errUnsure = wire.Fail(wire.Code_UNAVAILABLE, "it may have lost data, and is being refilled")

// held returns what this member has of a key: its record or, if it is not an
// owner, its hints. If that has the digest unless, it may only say so. With a
// failure, it has nothing that counts for a read.
func (c *Coordinator) held(k store.Key, owners []ring.ID, planned uint64, unless *vclock.Digest) (_ vclock.Record, same bool, _ *wire.Failure) {
	if !slices.Contains(owners, c.Self.ID) {
		rec, err := c.Hints.Read(handoff.Key{Bucket: k.Bucket, Name: k.Name}, owners)
		if err != nil {
			return rec, false, replica.Failure(err)
		}
		return rec, unless != nil && rec.Digest(k.Bucket, k.Name) == *unless, nil
	}
	var item store.Item
	var sure bool
	var err error
	if unless == nil {
		item, sure, err = c.Replica.Get(k)
	} else {
		item, same, sure, err = c.Replica.GetUnless(k, *unless)
	}
	switch stale := c.Roster.Config().Gate(planned); {
	case stale != nil: // the record may have been dropped
		return vclock.Record{}, false, stale
	case err != nil:
		return vclock.Record{}, false, replica.Failure(err)
	case !sure:
		return vclock.Record{}, false, errUnsure
	}
	return item.Record, same, nil
}
