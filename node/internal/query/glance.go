package query

import (
	"context"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/coord"
	"github.com/shoal/shoal/node/internal/query/eval"
	"github.com/shoal/shoal/node/internal/roster"
)

// Steps cost every member an exchange of trees. For a handful of keys it is far
// cheaper to bring them here. The member's own records tell whether to try.
const (
	glanceOwnKeys  = 16
	glanceOwnBytes = 256 << 10
	glanceKeys     = 64
)

// glance returns all of a query's keys, if one short page of a scan has them.
// Otherwise, or on any failure, it returns nil and leaves the query to steps.
func (r *Runner) glance(ctx context.Context, q *wire.QueryRequest, view *roster.View, bucket uint32) *wire.Page {
	ctx, cancel := context.WithTimeout(ctx, widenDelay)
	defer cancel()
	own, err := r.coord.Replica.Scan(ctx, r.coord.Self.ID, &peerwire.Scan{
		Bucket: bucket, Prefix: q.Prefix, MaxRows: glanceOwnKeys, MaxBytes: glanceOwnBytes, Config: view.Version,
	})
	if err != nil || own.More {
		return nil
	}
	page, f := r.coord.Page(ctx, view, &wire.ScanRequest{Bucket: q.Bucket, Prefix: q.Prefix, Limit: glanceKeys, Consistency: q.Consistency})
	if f != nil || len(page.Cursor) > 0 {
		return nil
	}
	return page
}

func (r *Runner) evaluatePage(ctx context.Context, e *eval.Evaluator, page *wire.Page, out *result) error {
	if f := r.acquireStep(ctx); f != nil {
		return f
	}
	defer r.steps.Release(1)
	for _, entry := range page.Entries {
		if ctx.Err() != nil {
			return interruption(ctx)
		}
		value, conflict := coord.LatestOf(entry)
		if f := e.Add(string(entry.Key), value.Data, conflict); f != nil {
			return f
		}
	}
	if f := out.take(e.Result()); f != nil {
		return f
	}
	return nil
}
