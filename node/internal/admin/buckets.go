package admin

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/auth"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/grant"
	"github.com/shoal/shoal/ring"
)

// Buckets lists the buckets that the pass in ctx sees, with their sizes.
func (a *Admin) Buckets(ctx context.Context) *wire.BucketList {
	doubt := a.Roster.Refresh(ctx)
	return &wire.BucketList{Buckets: auth.PassOf(ctx).Buckets(a.Status(ctx).Buckets), Doubt: doubt}
}

// measure returns a bucket with its size: the mean over its owners' copies,
// scaled up for those that did not report. reports is parallel to the members.
func measure(c *cluster.Config, b *cluster.Bucket, reports []*wire.MemberStatus) *wire.Bucket {
	out, table := b.Describe(), b.Placement().Settled
	counted := 0
	for i, m := range c.Members {
		if r := reports[i]; r.Up && !r.Counting && r.ConfigVersion >= c.Since && r.UnsurePartitions == 0 {
			counted += table.Load(m.ID)
			for _, h := range r.Holdings {
				if h.BucketId == b.ID {
					out.Keys, out.Bytes = out.Keys+h.Keys, out.Bytes+h.Bytes
				}
			}
		}
	}
	scale := func(sum int64) int64 {
		return int64(math.Round(float64(sum) * ring.Partitions / float64(max(counted, 1))))
	}
	out.Keys, out.Bytes, out.Estimated = scale(out.Keys), scale(out.Bytes), counted < ring.Partitions*table.Width()
	return out
}

// changeBucket makes a change after a refresh, and returns the named bucket as it then is.
func (a *Admin) changeBucket(ctx context.Context, name string, change cluster.Change) (*wire.Bucket, error) {
	config, err := a.Roster.Propose(ctx, change)
	if err != nil {
		return nil, err
	}
	b, f := config.Bucket(name)
	if f != nil {
		return nil, f
	}
	return b.Describe(), nil
}

// CreateBucket adds a bucket.
func (a *Admin) CreateBucket(ctx context.Context, q *wire.CreateBucketRequest) (*wire.Bucket, error) {
	change := cluster.CreateBucket(q.Bucket, q.MayExist)
	denied := auth.PassOf(ctx).Check(grant.OnKeys(grant.Admin, q.Bucket.GetName(), nil))
	if denied != nil && !q.MayExist {
		return nil, denied
	}
	doubt := a.Roster.Refresh(ctx)
	// Every start of a service may ask this, so it works without a majority too,
	// and with any token for the bucket.
	if q.MayExist && (doubt != nil || denied != nil) {
		config := a.Roster.Config()
		if _, err := config.Apply("", change); errors.Is(err, cluster.ErrUnchanged) {
			b, _ := config.Bucket(q.Bucket.Name)
			return b.Describe(), nil
		}
	}
	if f := cmp.Or(denied, doubt); f != nil {
		return nil, f
	}
	return a.changeBucket(ctx, q.Bucket.GetName(), change)
}

// SetBucket changes a bucket's settings.
func (a *Admin) SetBucket(ctx context.Context, q *wire.SetBucketRequest) (*wire.Bucket, error) {
	if f := a.Roster.Refresh(ctx); f != nil {
		return nil, f
	}
	return a.changeBucket(ctx, q.Name, cluster.SetBucket(q))
}

// DropBucket deletes a bucket, and returns what it was.
func (a *Admin) DropBucket(ctx context.Context, q *wire.DropBucketRequest) (*wire.Bucket, error) {
	if f := a.Roster.Refresh(ctx); f != nil {
		return nil, f
	}
	b, f := a.Roster.Config().Bucket(q.Name)
	if f != nil {
		return nil, f
	}
	// By id, so that a proposal that is held up drops no later bucket of that name.
	if _, err := a.Roster.Propose(ctx, cluster.DropBucket(b.ID)); err != nil {
		return nil, err
	}
	return b.Describe(), nil
}
