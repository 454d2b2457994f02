package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

const (
	// hedgeDelay is when a step is begun on other owners too.
	hedgeDelay = 5 * stepTime
	// stepTimeout leaves time for an exchange, which a later step would carry on.
	stepTimeout = time.Minute
	// beat is how often the caller hears of the query, and busy owners are tried again.
	beat = 250 * time.Millisecond
	// patience is how long a query waits for owners that are busy.
	patience = 30 * time.Second
	// Steps start short, so that the first rows come soon, and grow fourfold.
	firstStepKeys = 64
	stepGrowths   = 6
)

// A run is one query on the member that coordinates it.
type run struct {
	*Runner
	query    []byte
	view     *roster.View
	bucketID uint32
	name     string
	out      *result
	board    board

	open  []*attempt
	ended chan *attempt
	wake  work.Signal
	calls sync.WaitGroup
	// advanced is when a step last counted.
	advanced time.Time
}

// An attempt is one step, on its way.
type attempt struct {
	assignment
	cancel  context.CancelFunc
	overdue atomic.Bool

	reply *peerwire.Evaluated
	err   error
}

func newRun(r *Runner, q *wire.QueryRequest, view *roster.View, bucket uint32, out *result) *run {
	return &run{
		Runner: r, query: wire.Encode(q), view: view, bucketID: bucket, name: q.Bucket, out: out, board: newBoard(view.Layout().Buckets[bucket]),
		ended: make(chan *attempt), wake: work.NewSignal(), advanced: time.Now(),
	}
}

// finish returns once every partition is done, or one cannot be.
func (r *run) finish(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer r.calls.Wait()
	defer cancel()
	beats := time.NewTicker(beat)
	defer beats.Stop()
	for {
		frontier, more := r.board.frontier()
		if !more {
			return nil
		}
		began := time.Now()
		if err := r.out.release(func(key []byte) bool { return string(key) <= frontier }); err != nil {
			return err
		}
		r.advanced = r.advanced.Add(time.Since(began)) // a slow caller is not a busy owner
		if f := r.follow(); f != nil {
			return f
		}
		stuck := r.dispatch(ctx, frontier)
		if stuck != nil && (stuck.Code != wire.Code_BUSY || time.Since(r.advanced) > patience) {
			return stuck
		}
		var err error
		select {
		case <-ctx.Done():
			return interruption(ctx)
		case <-r.wake:
		case a := <-r.ended:
			err = r.settle(ctx, a)
		case <-beats.C:
			if err = r.out.flush(); stuck != nil {
				r.board.forgive(ring.Range(0, ring.Partitions))
			}
		}
		if err != nil {
			return err
		}
	}
}

// follow moves to the member's newest layout. The cursors stay.
func (r *run) follow() *wire.Failure {
	view := r.coord.Roster.View()
	bucket, f := bucketOf(view, r.bucketID, r.name)
	if f == nil && view.Gate(r.view.Version) != nil {
		r.void(ring.Range(0, ring.Partitions))
		r.board.replan(bucket.Placement())
	}
	r.view = view
	return f
}

// void gives up the attempts that have any of some partitions.
func (r *run) void(partitions ring.Set) {
	r.open = slices.DeleteFunc(r.open, func(a *attempt) bool {
		shared := a.partitions
		if shared.Keep(partitions); shared.Len() == 0 {
			return false
		}
		a.cancel()
		return true
	})
}

// dispatch begins a step for each partition that has none, or only ones that are
// overdue. It returns why, if some partition has no owner left to try.
func (r *run) dispatch(ctx context.Context, frontier string) *wire.Failure {
	var busy []assignment
	var covered ring.Set
	for _, a := range r.open {
		if busy = append(busy, a.assignment); a.overdue.Load() {
			r.board.note(a.member).slow = true
		} else {
			covered.AddAll(a.partitions)
		}
	}
	wanted := func(p ring.Partition, after string) bool {
		return !covered.Has(p) && (after == frontier || !r.out.crowded())
	}
	assignments, stuck := r.board.assign(wanted, busy, r.ailing)
	for _, a := range assignments {
		r.begin(ctx, a)
	}
	return stuck
}

func (r *run) ailing(id ring.ID) bool {
	p := r.view.Peers.Get(id)
	return p != nil && (p.Suspect() || p.Link.Health() != link.Good)
}

func (r *run) begin(ctx context.Context, as assignment) {
	a := &attempt{assignment: as}
	step := &peerwire.Evaluate{
		Query: r.query, Bucket: r.bucketID, Partitions: as.partitions[:], After: []byte(as.after), Freshen: as.freshen, Config: r.view.Version,
		MaxKeys: firstStepKeys << (2 * min(as.steps, stepGrowths)),
	}
	var timed context.Context
	timed, a.cancel = context.WithTimeout(ctx, stepTimeout)
	r.open = append(r.open, a)
	r.calls.Go(func() {
		defer a.cancel()
		hedge := time.AfterFunc(hedgeDelay, func() {
			a.overdue.Store(true)
			r.wake.Send()
		})
		if a.member == r.coord.Self.ID {
			a.reply, a.err = r.Step(timed, step)
		} else {
			a.reply = new(peerwire.Evaluated)
			a.err = r.coord.Roster.Call(timed, a.member, peerwire.MethodEvaluate, step, a.reply)
		}
		hedge.Stop()
		select {
		case r.ended <- a:
		case <-ctx.Done():
		}
	})
}

// settle counts an attempt that has ended, unless it is void.
func (r *run) settle(ctx context.Context, a *attempt) error {
	i := slices.Index(r.open, a)
	if i < 0 {
		return nil
	}
	r.open = slices.Delete(r.open, i, i+1)
	if a.err != nil {
		return r.settleFailure(ctx, a)
	}
	if len(a.reply.Refused) == len(ring.Set{}) {
		why := new(wire.Failure)
		r.board.refuse(a.member, ring.Set(a.reply.Refused), cmp.Or(wire.Decode(a.reply.Refusal, why), why))
		return nil
	}
	r.void(a.partitions)
	r.board.advance(a.assignment, string(a.reply.Through))
	r.advanced = time.Now()
	if f := r.out.take(a.reply); f != nil {
		return f
	}
	return nil
}

func (r *run) settleFailure(ctx context.Context, a *attempt) error {
	f := replica.Failure(a.err)
	switch f.Code {
	case wire.Code_INVALID, wire.Code_TOO_LARGE, wire.Code_NO_BUCKET:
		if said, ok := errors.AsType[*wire.Failure](a.err); ok {
			return said // as any other owner would
		}
	case wire.Code_STALE:
		ctx, cancel := context.WithTimeout(ctx, hedgeDelay)
		defer cancel()
		_ = r.coord.Roster.CatchUp(ctx, a.member, f.Version) // if not now, then at the next try
		f = f.WithCode(wire.Code_BUSY)
	}
	if f.Code != wire.Code_BUSY {
		f = wire.Fail(wire.Code_UNAVAILABLE, "no owner of some keys could answer (%v); retry", a.err)
	}
	r.board.refuse(a.member, a.partitions, f)
	return nil
}
