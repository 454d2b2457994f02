package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// Locate checks a bucket and a key, and returns where the key lives.
func (a *Admin) Locate(bucketName, key string) (store.Key, []ring.ID, error) {
	bucket, f := a.Roster.Config().Bucket(bucketName)
	if f == nil {
		f = wire.CheckKey(key)
	}
	if f != nil {
		return store.Key{}, nil, f
	}
	p, _ := ring.Locate(key)
	return replica.Key(bucket.ID, key), bucket.Placement().Owners(p), nil
}

// OwnCopies returns this member's record of a key if it is an owner, and then
// its hints for the key.
func (a *Admin) OwnCopies(_ context.Context, q *wire.InspectRequest) (*wire.Inspection, error) {
	k, owners, err := a.Locate(q.Bucket, string(q.Key))
	if err != nil {
		return nil, err
	}
	out := new(wire.Inspection)
	if slices.Contains(owners, a.Self.ID) {
		item, sure, err := a.Replica.Get(k)
		if err != nil {
			return nil, err
		}
		out.Copies = append(out.Copies, describe(&wire.Copy{Member: a.Self.Name, Unsure: !sure}, item.Record, q))
	}
	hints, err := a.Hints.Find(handoff.Key{Bucket: k.Bucket, Name: k.Name}, owners)
	for _, h := range hints {
		target, _ := a.Roster.Config().Member(h.Target)
		out.Copies = append(out.Copies, describe(&wire.Copy{Member: a.Self.Name, HintFor: target.Name, Sealed: h.Sealed}, h.Record, q))
	}
	return out, err
}

func describe(c *wire.Copy, r vclock.Record, q *wire.InspectRequest) *wire.Copy {
	for _, v := range r.Versions {
		size := uint32(len(v.Value))
		c.Versions = append(c.Versions, &wire.Copy_Version{Dot: v.Dot.String(), Tombstone: v.Kind == vclock.Tombstone, Counter: v.Kind == vclock.Counter,
			Value: v.Value[:min(size, cmp.Or(q.ValueBytes, size))], Size: size, ContentType: v.ContentType, WrittenMs: int64(v.Written), ExpiresMs: int64(v.Expires)})
	}
	for _, e := range r.Clock {
		c.Clock = append(c.Clock, &wire.Copy_ClockEntry{Dot: vclock.Dot{Actor: e.Actor, Counter: e.Counter}.String(), Epoch: uint64(e.Epoch)})
	}
	return c
}

// Inspect gathers every member's copies of a key.
func (a *Admin) Inspect(ctx context.Context, q *wire.InspectRequest) (*wire.Inspection, error) {
	k, owners, err := a.Locate(q.Bucket, string(q.Key))
	if err != nil {
		return nil, err
	}
	v := a.Roster.View()
	partition, _ := ring.Locate(k.Name)
	out := &wire.Inspection{Partition: uint32(partition), Copies: make([]*wire.Copy, len(owners))}
	hints := make([][]*wire.Copy, len(v.Members))
	a.eachMember(ctx, v, func(ctx context.Context, i int, m cluster.Member) {
		theirs, err := ask(ctx, a, m, peerwire.MethodInspect, a.OwnCopies, q)
		hints[i] = theirs.GetCopies()
		switch rank := slices.Index(owners, m.ID); {
		case rank < 0:
		case err != nil:
			out.Copies[rank] = &wire.Copy{Member: m.Name, Error: reason(err)}
		case len(hints[i]) > 0 && hints[i][0].HintFor == "":
			out.Copies[rank], hints[i] = hints[i][0], hints[i][1:]
		}
	})
	// An owner has no copy to show if the layout has just changed.
	out.Copies = append(slices.DeleteFunc(out.Copies, func(c *wire.Copy) bool { return c == nil }), slices.Concat(hints...)...)
	return out, nil
}
