package query

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/shoal/shoal/antientropy"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/coord"
	"github.com/shoal/shoal/node/internal/query/eval"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/ring"
)

// maxQueries is how many queries a member coordinates at a time.
const maxQueries = 16

// A Runner coordinates one member's queries, and takes the steps of any member's.
type Runner struct {
	coord          *coord.Coordinator
	marks          *replica.Marks
	healer         *antientropy.Healer
	queries, steps *semaphore.Weighted
}

// New returns a runner, which has no goroutine between calls.
func New(c *coord.Coordinator, marks *replica.Marks, healer *antientropy.Healer) *Runner {
	// Steps may fill half of the cores. Two at least, lest one hold up all.
	steps := max(2, runtime.GOMAXPROCS(0)/2)
	return &Runner{c, marks, healer, semaphore.NewWeighted(maxQueries), semaphore.NewWeighted(int64(steps))}
}

// Run gives send the result of a query, piece by piece. The result is whole only
// if Run returns nil. Its error is a *wire.Failure, or that of send.
func (r *Runner) Run(ctx context.Context, q *wire.QueryRequest, send func(*wire.QueryReply) error) error {
	if !r.queries.TryAcquire(1) {
		return wire.Fail(wire.Code_BUSY, "%s is running %d queries already; retry later", r.coord.Self.Name, maxQueries)
	}
	defer r.queries.Release(1)
	if len(q.Prefix) > wire.MaxKeyBytes {
		return wire.Fail(wire.Code_TOO_LARGE, "the prefix has %d bytes; the limit is %d", len(q.Prefix), wire.MaxKeyBytes)
	}
	e, f := eval.New(q)
	if f = cmp.Or(f, r.coord.Epochs.Refusal()); f != nil {
		return f
	}
	ctx, cancel := context.WithTimeoutCause(ctx, wire.MaxQueryTime,
		wire.Fail(wire.Code_TOO_LARGE, "the query ran for its limit of %v; narrow the prefix", wire.MaxQueryTime))
	defer cancel()
	view, bucket, f := r.find(ctx, q.Bucket)
	if f != nil {
		return f
	}
	hopes := map[ring.ID]coord.Standing{}
	for _, id := range view.Layout().Members {
		hopes[id] = coord.Standing{}
	}
	if _, impossible := r.coord.Shortfall(view, bucket.Placement(), q.Consistency, bucket.Placement().Distinct(), hopes); impossible != nil {
		return impossible
	}
	out := newResult(e, q.Reduces(), send)
	if err := out.flush(); err != nil {
		return err
	}
	var err error
	if page := r.glance(ctx, q, view, bucket.ID); page != nil {
		err = r.evaluatePage(ctx, e, page, out)
	} else {
		err = newRun(r, q, view, bucket.ID, out).finish(ctx)
	}
	if err != nil {
		return err
	}
	return out.end()
}

// find looks for a bucket, which may be newer than this member's config.
func (r *Runner) find(ctx context.Context, name string) (*roster.View, *cluster.Bucket, *wire.Failure) {
	if _, f := r.coord.Roster.View().Bucket(name); f != nil {
		ctx, cancel := context.WithTimeout(ctx, wire.DefaultTimeout/2)
		defer cancel()
		if doubt := r.coord.Roster.Refresh(ctx); doubt != nil {
			return nil, nil, wire.Fail(doubt.Code, "%v here, but it may be new: %v", f, doubt)
		}
	}
	view := r.coord.Roster.View()
	bucket, f := view.Bucket(name)
	return view, bucket, f
}

// bucketOf finds a bucket by its id, since its name may have gone to another.
func bucketOf(view *roster.View, id uint32, name string) (*cluster.Bucket, *wire.Failure) {
	if bucket, f := view.Bucket(name); f == nil && bucket.ID == id {
		return bucket, nil
	}
	return nil, wire.Fail(wire.Code_NO_BUCKET, "the bucket %q has been dropped", name)
}

// interruption says why ctx has ended.
func interruption(ctx context.Context) *wire.Failure {
	if f, ok := errors.AsType[*wire.Failure](context.Cause(ctx)); ok {
		return f
	}
	return wire.Fail(wire.Code_UNAVAILABLE, "the query was not finished: %v", ctx.Err())
}
