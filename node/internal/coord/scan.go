package coord

import (
	"bytes"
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
	bucket, f := c.view.Bucket(q.Bucket)
	if f != nil {
		return f
	}
	if longest := max(len(q.Prefix), len(q.After)); longest > wire.MaxKeyBytes {
		return wire.Fail(wire.Code_TOO_LARGE, "the prefix or cursor has %d bytes; the limit is %d", longest, wire.MaxKeyBytes)
	}
	s := &scan{call: c, bucket: bucket, limit: int(min(cmp.Or(q.Limit, wire.MaxPageEntries), wire.MaxPageEntries))}
	s.consistency = &wire.Consistency{Level: q.Consistency.GetLevel(), Count: q.Consistency.GetCount()}
	for p := range ring.Partition(ring.Partitions) {
		if _, f := goalOf(s.consistency, bucket.Placement(), p); f != nil {
			return f
		} else if bucket.Placement().Next == nil {
			break // they are all alike
		}
	}
	// Each member holds this share of the keys.
	owners, members := bucket.Placement().Settled.Width(), len(c.view.Layout().StandIns)
	share := func(n int) uint32 { return uint32((n*min(owners, members) + members - 1) / members) }
	s.question = peerwire.Scan{
		Bucket: bucket.ID, Prefix: q.Prefix, After: q.After, KeysOnly: q.KeysOnly, MaxRows: share(s.limit), MaxBytes: share(pageBytes), Config: c.view.Version,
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
	link.Rank(rest, peer.LinkOf)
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
	var answers []answer
	for id, a := range s.answers {
		a.from = id
		answers = append(answers, a)
	}
	var t quorum.Tally
	for p := range ring.Partition(ring.Partitions) {
		placement := s.bucket.Placement()
		goal, _ := goalOf(s.consistency, placement, p) // checked when the scan began
		t = quorum.Tally{Goal: goal}
		for _, id := range placement.Owners(p) {
			t.Ask(id, roleOf(id, placement, p))
		}
		for i := range answers {
			if a := &answers[i]; a.unsure.Has(p) {
				t.End(a.from, errUnsure)
			} else {
				t.End(a.from, a.failure)
			}
		}
		if t.Outcome() != quorum.Won {
			return &t
		}
	}
	return nil
}

// page merges the answers through the last key for which all are complete, and
// only then hides what is deleted.
func (s *scan) page() (*wire.Page, *wire.Failure) {
	page := new(wire.Page)
	var rows []*peerwire.Row
	for _, a := range s.answers {
		theirs := a.scanned.GetBatch().GetRows()
		for _, row := range theirs {
			if p, _ := ring.Locate(string(row.Key)); !a.unsure.Has(p) {
				rows = append(rows, row)
			}
		}
		if len(theirs) > 0 && a.scanned.More {
			if last := theirs[len(theirs)-1].Key; page.Cursor == nil || bytes.Compare(last, page.Cursor) < 0 {
				page.Cursor = last
			}
		}
	}
	slices.SortFunc(rows, func(a, b *peerwire.Row) int { return bytes.Compare(a.Key, b.Key) })
	for len(rows) > 0 && (page.Cursor == nil || bytes.Compare(rows[0].Key, page.Cursor) <= 0) {
		if len(page.Entries) == s.limit {
			page.Cursor = page.Entries[s.limit-1].Key
			break
		}
		key := rows[0].Key
		var merged vclock.Record
		for last := []byte(nil); len(rows) > 0 && bytes.Equal(rows[0].Key, key); last, rows = rows[0].Record, rows[1:] {
			if bytes.Equal(rows[0].Record, last) {
				continue
			}
			rec, err := vclock.Decode(rows[0].Record)
			if err != nil {
				return nil, wire.Malformed(err).WithCode(wire.Code_UNAVAILABLE)
			}
			merged = merged.Merge(rec, 0)
		}
		if f := s.checkExpiry(merged); f != nil {
			return nil, f
		}
		if e := s.entry(s.bucket, string(key), merged, withVersion.when(!s.question.KeysOnly)); len(e.Values) > 0 {
			if e.Key = key; s.question.KeysOnly {
				e.Values = nil
			}
			page.Entries = append(page.Entries, e)
		}
	}
	return page, nil
}
