package coord

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

const (
	// pageBytes is about the most that a page holds, but for its last record.
	pageBytes = 1 << 20
	// scanHedgeDelay is when a page gives up on asking only as few as it needs.
	scanHedgeDelay = 100 * time.Millisecond
)

// A scan is one page. It needs enough answering owners of every partition, in
// both its tables.
type scan struct {
	call
	bucket      *cluster.Bucket
	consistency *wire.Consistency
	limit       int
	question    peerwire.Scan
	answers     map[ring.ID]answer
}

// An answer is one member's rows, or its failure.
type answer struct {
	from    ring.ID
	scanned *peerwire.Scanned
	unsure  ring.Set
	failure *wire.Failure
}

func (c call) scan() *wire.Failure {
	var q wire.ScanRequest
	if err := q.UnmarshalVTUnsafe(c.request.Body); err != nil {
		return wire.Malformed(err)
	}
	s, f := c.newScan(&q)
	if f != nil {
		return f
	}
	c.scans.Go(c.request, s.limit*pageBytes/wire.MaxPageEntries, func(ctx context.Context) {
		if page, f := s.run(ctx); f != nil {
			c.refuse(f)
		} else {
			c.request.Reply(page, nil)
		}
	})
	return nil
}

// Page reads one page of a scan on the given view, and is not tried again on a newer.
func (c *Coordinator) Page(ctx context.Context, view *roster.View, q *wire.ScanRequest) (*wire.Page, *wire.Failure) {
	s, f := call{Coordinator: c, view: view}.newScan(q)
	if f != nil {
		return nil, f
	}
	return s.run(ctx)
}

func (c call) newScan(q *wire.ScanRequest) (*scan, *wire.Failure) {
	bucket, f := c.view.Bucket(q.Bucket)
	if f != nil {
		return nil, f
	}
	if longest := max(len(q.Prefix), len(q.After)); longest > wire.MaxKeyBytes {
		return nil, wire.Fail(wire.Code_TOO_LARGE, "the prefix or cursor has %d bytes; the limit is %d", longest, wire.MaxKeyBytes)
	}
	s := &scan{call: c, bucket: bucket, limit: int(min(cmp.Or(q.Limit, wire.MaxPageEntries), wire.MaxPageEntries))}
	s.consistency = &wire.Consistency{Level: q.Consistency.GetLevel(), Count: q.Consistency.GetCount()}
	if f := checkLevel(s.consistency, bucket.Placement()); f != nil {
		return nil, f
	}
	// Each member holds this share of the keys.
	owners, members := bucket.Placement().Settled.Width(), len(c.view.Layout().StandIns)
	share := func(n int) uint32 { return uint32((n*min(owners, members) + members - 1) / members) }
	s.question = peerwire.Scan{
		Bucket: bucket.ID, Prefix: q.Prefix, After: q.After, KeysOnly: q.KeysOnly, MaxRows: share(s.limit), MaxBytes: share(pageBytes), Config: c.view.Version,
	}
	return s, nil
}

func (s *scan) run(ctx context.Context) (*wire.Page, *wire.Failure) {
	for {
		s.question.Epoch = uint64(s.Epochs.Current())
		if f := s.gather(ctx); f != nil {
			return nil, f
		}
		oldest, newest := vclock.Epoch(s.question.Epoch), s.Epochs.Entered()
		for _, a := range s.answers {
			if a.failure == nil {
				e := vclock.Epoch(a.scanned.Batch.GetEpoch())
				oldest, newest = min(oldest, e), max(newest, e)
			}
		}
		if !epoch.TooOld(oldest, newest) {
			return s.page()
		}
	}
}

// gather asks the fewest and healthiest members that could meet the level, and
// all the rest if one of those fails or is slow.
func (s *scan) gather(ctx context.Context) *wire.Failure {
	ctx, cancel := context.WithCancel(ctx)
	rest := slices.Clone(s.view.Peers.All())
	link.Rank(rest, peer.LinkOf, true)
	results, open := make(chan answer, len(s.view.Members)), 0
	defer func() { // the calls read s.question
		for cancel(); open > 0; open-- {
			<-results
		}
	}()
	askNext := func() {
		p := rest[0]
		rest, open = rest[1:], open+1
		go func() {
			scanned := new(peerwire.Scanned)
			results <- newAnswer(p.ID, scanned, p.Call(ctx, peerwire.MethodScan, &s.question, scanned))
		}()
	}
	s.answers = map[ring.ID]answer{s.Self.ID: {}}
	for len(rest) > 0 && s.shortfall() != nil {
		s.answers[rest[0].ID] = answer{} // for now, a hope
		askNext()
	}
	scanned, err := s.Replica.Scan(ctx, s.Self.ID, &s.question)
	s.answers = map[ring.ID]answer{s.Self.ID: newAnswer(s.Self.ID, scanned, err)}

	for hedge, widen := time.After(scanHedgeDelay), false; ; {
		short := s.shortfall()
		if short == nil {
			return nil
		}
		for _, a := range s.answers {
			switch a.failure.GetCode() {
			case wire.Code_STALE:
				return cmp.Or(s.Roster.CatchUp(ctx, a.from, a.failure.Version), a.failure)
			case wire.Code_NO_BUCKET:
				return a.failure
			}
		}
		for (widen || open == 0) && len(rest) > 0 {
			askNext()
			widen = true
		}
		if open == 0 {
			return s.missed(wire.Code_UNAVAILABLE, short, " for some keys; retry, or ask for fewer")
		}
		select {
		case a := <-results:
			s.answers[a.from], open, widen = a, open-1, widen || a.failure != nil
		case <-hedge:
			widen = true
		}
	}
}

func newAnswer(from ring.ID, scanned *peerwire.Scanned, err error) answer {
	if err != nil {
		return answer{from: from, failure: replica.Failure(err)}
	}
	a := answer{from: from, scanned: scanned}
	for _, p := range scanned.Unsure {
		a.unsure.Add(ring.Partition(p % ring.Partitions))
	}
	return a
}

// shortfall returns the tally of a partition that lacks answers, or nil.
func (s *scan) shortfall() *quorum.Tally {
	partitions, standings := s.bucket.Placement().Distinct(), make(map[ring.ID]Standing, len(s.answers))
	for id, a := range s.answers {
		standings[id] = Standing{a.unsure, a.failure}
		partitions.AddAll(a.unsure)
	}
	for _, t := range shortTallies(s.bucket.Placement(), s.consistency, partitions, standings) {
		return t
	}
	return nil
}
