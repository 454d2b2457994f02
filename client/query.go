package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// A Query asks about the keys with a prefix, and is answered beside the data. Its
// expressions are CEL, over key and the JSON value: value.n > 500.
//
// With Group or a reducer, there is a row for each group, in the order of the
// groups. Otherwise there is one for each key that matches, in key order. The
// columns come in the order of the fields here.
type Query struct {
	Prefix string
	Where  string
	// Select is by default key and value. It does not go with Group or a reducer.
	Select []string
	// Group implies Count if there is no other reducer.
	Group              []string
	Count              bool
	Sum, Min, Max, Avg []string
	// Progress, if not nil, is called with the counts so far, by the goroutine that
	// ranges over the rows.
	Progress func(*wire.QuerySummary)
}

// A QueryResult is the answer to a query.
type QueryResult struct {
	// Columns is set by the time of the first row, or of the end if there is none.
	Columns []string
	// Summary counts the keys that were read, and those that were left out. It is
	// nil until the rows have ended without an error.
	Summary *wire.QuerySummary
	// Rows runs the query. The result is whole unless its last item is an error.
	Rows iter.Seq2[QueryRow, error]
}

// Query returns the result of q, which does no I/O until its Rows are ranged
// over. It is not a snapshot, but a key that is present throughout counts exactly
// once. Like a scan, it counts owners only. It has no deadline but that of ctx and
// the cluster's own; the client's Timeout is how long a member may be silent.
func (b *Bucket) Query(ctx context.Context, q Query, options ...ReadOption) *QueryResult {
	result := new(QueryResult)
	result.Rows = func(yield func(QueryRow, error) bool) {
		result.Summary = nil
		r := &querying{client: b.client, result: result, progress: q.Progress, yield: yield, request: &wire.QueryRequest{
			Bucket: b.name, Prefix: []byte(q.Prefix), Where: q.Where, Select: q.Select, Group: q.Group, Count: q.Count, Sum: q.Sum, Min: q.Min, Max: q.Max, Avg: q.Avg,
		}}
		if err := b.query(ctx, r, applyAll(b.defaults, options)); err != nil {
			yield(QueryRow{}, err)
		}
	}
	return result
}

// A querying is one run of a query, which may move from member to member.
type querying struct {
	client   *Client
	request  *wire.QueryRequest
	result   *QueryResult
	progress func(*wire.QuerySummary)
	yield    func(QueryRow, error) bool
	// last is the key of the last row yielded. A new member starts from the
	// beginning, for the sake of the counts, and its rows up to there are dropped.
	last string
}

// queryBreaks is how many members may fail in the middle of one query.
const queryBreaks = 3

func (b *Bucket) query(ctx context.Context, r *querying, s settings) (err error) {
	c, prefix := b.client, string(r.request.Prefix)
	defer b.begin(ctx, "query", prefix).end(&err)
	var f *wire.Failure
	if r.request.Consistency, f = s.consistency(s.read); f != nil {
		return c.explain(ctx, "query", prefix, f)
	}
	for retry, deadline, breaks := newBackoff(), c.deadline(ctx), 0; ; {
		if f = c.withMember(ctx, func(conn *link.Conn) *wire.Failure { return r.run(ctx, conn) }); f == nil {
			return nil
		}
		again := f.Code == wire.Code_BUSY && retry.sleep(ctx, deadline)
		if f == errBroke {
			breaks++
			again = breaks < queryBreaks
		}
		if !again || ctx.Err() != nil || c.ctx.Err() != nil {
			return c.explain(ctx, "query", prefix, f)
		}
	}
}

var errBroke = wire.Fail(wire.Code_UNREACHABLE, "the member that ran the query stopped answering")

// run returns nil at the end of the result, or once no more is wanted.
func (r *querying) run(ctx context.Context, conn *link.Conn) *wire.Failure {
	const leastSilence = time.Second // a member replies that often
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	patience := max(r.client.timeout, leastSilence)
	silence := time.AfterFunc(patience, cancel)
	defer silence.Stop()

	stream, err := wire.NewQueryClient(conn).Run(call, r.request)
	var summary *wire.QuerySummary
	// Groups are kept back until all have come, since another member's may differ.
	var groups []*wire.QueryRow
	for err == nil {
		var reply *wire.QueryReply
		if reply, err = stream.Recv(); err != nil {
			break
		}
		silence.Stop() // the caller may take its time
		if summary = reply.Summary; len(reply.Columns) > 0 {
			r.result.Columns = reply.Columns
		}
		if r.progress != nil {
			r.progress(summary)
		}
		if r.request.Reduces() {
			groups = append(groups, reply.Rows...)
		} else if !r.give(reply.Rows) {
			return nil
		}
		silence.Reset(patience)
	}
	switch f := conn.Explain(err); {
	case errors.Is(err, io.EOF):
		if r.give(groups) {
			r.result.Summary = summary
		}
		return nil
	case f.Code == wire.Code_UNREACHABLE && ctx.Err() == nil:
		return errBroke
	default:
		return f
	}
}

func (r *querying) give(rows []*wire.QueryRow) bool {
	for _, row := range rows {
		key := string(row.Key)
		if key != "" && key <= r.last {
			continue
		}
		if r.last = key; !r.yield(QueryRow{key, r.result.Columns, row.Cells}, nil) {
			return false
		}
	}
	return true
}
