package query

import (
	"cmp"
	"context"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/query/eval"
	"github.com/shoal/shoal/ring"
)

const (
	// A step ends after about this time, rests included, or this much of a result.
	stepTime  = 200 * time.Millisecond
	stepBytes = 1 << 20
	// restWork is the work between chances to rest: about a millisecond's. Any key
	// counts as keyWork, whether it has a value or not.
	restWork = 256 << 10
	keyWork  = 256
)

// Step takes one step of a query over partitions that this member holds.
func (r *Runner) Step(ctx context.Context, step *peerwire.Evaluate) (*peerwire.Evaluated, error) {
	var q wire.QueryRequest
	if f := wire.Decode(step.Query, &q); f != nil {
		return nil, f
	} else if len(step.Partitions) != len(ring.Set{}) {
		return nil, wire.Fail(wire.Code_INVALID, "malformed step of a query")
	}
	partitions, view := ring.Set(step.Partitions), r.coord.Roster.View()
	bucket, f := bucketOf(view, step.Bucket, q.Bucket)
	if f = cmp.Or(view.Gate(step.Config), f); f != nil {
		return nil, f
	}
	unsure, losses := r.marks.Unsure()
	if unsure.Keep(partitions); unsure.Len() > 0 {
		return refusal(unsure, r.errUnsure()), nil
	}
	if step.Freshen {
		if short, why := r.freshen(ctx, view, bucket.Placement(), q.Consistency, partitions); why.GetCode() == wire.Code_STALE {
			return nil, why
		} else if why != nil {
			return refusal(short, why), nil
		}
	}
	out, err := r.evaluate(ctx, &q, bucket, step)

	// Records are dropped after a change of layout, with their bucket, and when damaged.
	view = r.coord.Roster.View()
	_, f = bucketOf(view, step.Bucket, q.Bucket)
	if f = cmp.Or(view.Gate(step.Config), f, r.coord.Epochs.Refusal()); f != nil {
		return nil, f
	}
	if _, now := r.marks.Unsure(); now != losses {
		return nil, r.errUnsure()
	}
	return out, err
}

func (r *Runner) errUnsure() *wire.Failure {
	return wire.Fail(wire.Code_UNAVAILABLE, "%s may have lost data, and is being refilled", r.coord.Self.Name)
}

func refusal(partitions ring.Set, why *wire.Failure) *peerwire.Evaluated {
	return &peerwire.Evaluated{Refused: partitions[:], Refusal: wire.Encode(why)}
}

func (r *Runner) acquireStep(ctx context.Context) *wire.Failure {
	if r.steps.Acquire(ctx, 1) != nil {
		return wire.Fail(wire.Code_BUSY, "%s is busy with other queries", r.coord.Self.Name)
	}
	return nil
}

func (r *Runner) evaluate(ctx context.Context, q *wire.QueryRequest, bucket *cluster.Bucket, step *peerwire.Evaluate) (*peerwire.Evaluated, error) {
	if f := r.acquireStep(ctx); f != nil {
		return nil, f
	}
	defer r.steps.Release(1)
	e, f := eval.New(q)
	if f != nil {
		return nil, f
	}
	pace, until := r.coord.Pool.Pacer(), time.Now().Add(stepTime)
	var keys, rested int64
	for item, err := range r.coord.Store.ScanPartitions(bucket.ID, string(q.Prefix), string(step.After), ring.Set(step.Partitions)) {
		if err != nil {
			return nil, err
		}
		key := item.Key.Name
		value, conflict, f := r.coord.Latest(bucket, key, item.Record)
		if value != nil {
			f = e.Add(key, value.Data, conflict)
		}
		if f != nil {
			return nil, f
		}
		keys++
		enough := keys >= int64(step.MaxKeys) || e.Bytes() >= stepBytes
		if work := e.Work() + keys*keyWork; work-rested >= restWork {
			if err := pace(ctx); err != nil {
				return nil, interruption(ctx)
			}
			rested, enough = work, enough || time.Now().After(until)
		}
		if enough {
			out := e.Result()
			out.Through = []byte(key)
			return out, nil
		}
	}
	return e.Result(), nil
}
