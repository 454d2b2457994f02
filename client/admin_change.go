package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// BucketConfig is the settings of a bucket.
type BucketConfig struct {
	// N is the number of replicas, from 1 to 7, and cannot change. Zero means that
	// of the bucket "default".
	N int
	// TTL is for writes that give none. Zero means never.
	TTL time.Duration
	// Newest makes reads show only the latest of a key's siblings, by their
	// writers' clocks.
	Newest bool
	// MaxBytes is the quota for its keys and values, each counted once. A write
	// that would pass it fails with ErrQuota. Zero means none.
	MaxBytes int64
}

// ttlMs rounds away from zero, so that no TTL turns into none.
func ttlMs(d time.Duration) int64 {
	if d < 0 {
		return min(d.Milliseconds(), -1)
	}
	return wire.TTLMs(min(d, wire.MaxTTL+time.Second))
}

// changeTimeouts is how many of the client's timeouts a change to the cluster may take.
const changeTimeouts = 4

// change makes a call that the members must agree on.
func change[R any](ctx context.Context, c *Client, op, name string, call func(context.Context, wire.AdminClient) (*R, error)) (reply *R, err error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, changeTimeouts*c.timeout)
		defer cancel()
	}
	err = c.admin(ctx, op, name, func(a wire.AdminClient) (err error) {
		if reply, err = call(ctx, a); err != nil {
			return wire.FailureOf(err, wire.Code_INDETERMINATE)
		}
		return nil
	})
	return reply, err
}

// EnsureBucket makes a bucket unless it is there. It fails with ErrPrecondition
// if the bucket has another N, TTL or Newest, and never changes a setting.
func (c *Client) EnsureBucket(ctx context.Context, name string, config BucketConfig) error {
	return c.createBucket(ctx, name, config, true)
}

// CreateBucket makes a bucket. It fails with ErrPrecondition if the name is taken.
func (c *Client) CreateBucket(ctx context.Context, name string, config BucketConfig) error {
	return c.createBucket(ctx, name, config, false)
}

func (c *Client) createBucket(ctx context.Context, name string, config BucketConfig, mayExist bool) error {
	if config.N < 0 || config.N > ring.MaxN {
		return c.explain(ctx, "create bucket", name, wire.Fail(wire.Code_INVALID, "N must be from 1 to %d, not %d", ring.MaxN, config.N))
	}
	bucket := &wire.Bucket{Name: name, N: uint32(config.N), TtlMs: ttlMs(config.TTL), Newest: config.Newest, MaxBytes: config.MaxBytes}
	_, err := change(ctx, c, "create bucket", name, func(ctx context.Context, a wire.AdminClient) (*wire.Bucket, error) {
		return a.CreateBucket(ctx, &wire.CreateBucketRequest{Bucket: bucket, MayExist: mayExist})
	})
	return err
}

// A BucketChange has the settings to change; those that are nil stay.
type BucketChange struct {
	// TTL applies to later writes only.
	TTL    *time.Duration
	Newest *bool
	// MaxBytes may be less than the bucket holds. Nothing is deleted for it.
	MaxBytes *int64
}

// SetBucket changes a bucket's settings.
func (c *Client) SetBucket(ctx context.Context, name string, to BucketChange) error {
	q := &wire.SetBucketRequest{Name: name, Newest: to.Newest, MaxBytes: to.MaxBytes}
	if to.TTL != nil {
		q.TtlMs = new(ttlMs(*to.TTL))
	}
	_, err := change(ctx, c, "set bucket", name, func(ctx context.Context, a wire.AdminClient) (*wire.Bucket, error) { return a.SetBucket(ctx, q) })
	return err
}

// DropBucket deletes a bucket and all that it holds. The members free its space afterwards.
func (c *Client) DropBucket(ctx context.Context, name string) error {
	_, err := change(ctx, c, "drop bucket", name, func(ctx context.Context, a wire.AdminClient) (*wire.Bucket, error) {
		return a.DropBucket(ctx, &wire.DropBucketRequest{Name: name})
	})
	return err
}

// Buckets lists the buckets, with their settings and sizes. A member that reaches
// no majority gives those that it knows of.
func (c *Client) Buckets(ctx context.Context) ([]*wire.Bucket, error) {
	list, err := c.listBuckets(ctx)
	return list.GetBuckets(), err
}

// AllBuckets is Buckets, but fails with ErrUnavailable if some may be missing.
func (c *Client) AllBuckets(ctx context.Context) ([]*wire.Bucket, error) {
	list, err := c.listBuckets(ctx)
	if list.GetDoubt() != nil {
		return nil, c.explain(ctx, "list buckets", "", list.Doubt)
	}
	return list.GetBuckets(), err
}

func (c *Client) listBuckets(ctx context.Context) (*wire.BucketList, error) {
	ctx, cancel := context.WithDeadline(ctx, c.deadline(ctx))
	defer cancel()
	var list *wire.BucketList
	err := c.admin(ctx, "list buckets", "", func(a wire.AdminClient) (err error) {
		list, err = a.Buckets(ctx, new(wire.StatusRequest))
		return err
	})
	return list, err
}

// Remove begins to take the named members out of the cluster. One that some
// member can reach hands over its data first; any other is declared lost. If
// data may be lost, it fails with ErrPrecondition and says what, unless force is set.
func (c *Client) Remove(ctx context.Context, force bool, names ...string) (*wire.Removal, error) {
	return change(ctx, c, "remove", "", func(ctx context.Context, a wire.AdminClient) (*wire.Removal, error) {
		return a.Remove(ctx, &wire.RemoveRequest{Names: names, Force: force})
	})
}

// Replace is Remove for one member, whose place goes to the blank node that is
// trying to join under its name.
func (c *Client) Replace(ctx context.Context, force bool, name string) (*wire.Removal, error) {
	return change(ctx, c, "replace", name, func(ctx context.Context, a wire.AdminClient) (*wire.Removal, error) {
		return a.Replace(ctx, &wire.ReplaceRequest{Name: name, Force: force})
	})
}

// AwaitRemoval returns once the members of a removal are gone, and the data has
// moved. It has no deadline but that of ctx. progress, if not nil, is given each
// status meanwhile.
func (c *Client) AwaitRemoval(ctx context.Context, removal *wire.Removal, progress func(*wire.ClusterStatus)) error {
	last := c.explain(ctx, "remove", "", wire.Fail(wire.Code_UNAVAILABLE, "the data is still moving, and goes on doing so"))
	for retry := newBackoff(); ; {
		status, err := c.Status(ctx)
		if err == nil && status.ConfigVersion >= removal.ConfigVersion {
			if progress != nil {
				progress(status)
			}
			pending := func(m *wire.MemberStatus) bool { return slices.Contains(removal.Ids, m.Id) || m.FillPartitions > 0 }
			if !slices.ContainsFunc(status.Members, pending) {
				return nil
			}
		}
		if c.ctx.Err() != nil || !retry.sleep(ctx, time.Time{}) {
			return errors.Join(last, ctx.Err())
		}
	}
}

// OkToStop returns nil if every key has a quorum of owners that serve without
// the named member. Otherwise it fails with ErrUnavailable, and says why.
func (c *Client) OkToStop(ctx context.Context, name string) error {
	ctx, cancel := context.WithDeadline(ctx, c.deadline(ctx))
	defer cancel()
	return c.admin(ctx, "ok-to-stop", name, func(a wire.AdminClient) error {
		_, err := a.OkToStop(ctx, &wire.OkToStopRequest{Name: name})
		return err
	})
}
