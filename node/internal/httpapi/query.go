package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/auth"
)

// heldResultBytes is how much of a result is kept back, so that a failure can
// still have its status. The rest is streamed.
const heldResultBytes = 1 << 20

// expressionParams may each be given several times, for several columns.
var expressionParams = []string{"select", "group", "sum", "min", "max", "avg"}

type querySummary struct {
	Read     uint64 `json:"read"`
	Matched  uint64 `json:"matched"`
	NotJSON  uint64 `json:"not_json"`
	Failed   uint64 `json:"failed"`
	Siblings uint64 `json:"siblings"`
	// The first key that failed.
	FirstFailure *queryFailure `json:"first_failure,omitzero"`
}

type queryFailure struct {
	keyName
	Message string `json:"message"`
}

// A queryResult is the document of a query, as it is written.
type queryResult struct {
	*call
	columns   []string
	summary   *wire.QuerySummary
	unsent    []byte
	rows      int
	streaming bool
}

func (c *call) query() *problem {
	given := c.params.given
	q := &wire.QueryRequest{
		Bucket: c.bucket, Prefix: []byte(c.params.prefix), Consistency: c.params.consistency(), Where: given.Get("where"), Count: c.params.countKeys,
		Select: given["select"], Group: given["group"], Sum: given["sum"], Min: given["min"], Max: given["max"], Avg: given["avg"],
	}
	ctx, cancel := context.WithTimeout(c.ctx, cmp.Or(c.params.timeout, 2*wire.MaxQueryTime)) // the query's own limit explains itself
	defer cancel()
	ctx, unwatch := auth.PassOf(ctx).Watch(ctx) // it may outlast its token
	defer unwatch()
	r := &queryResult{call: c}
	err := c.member.Query(ctx, q, r.take)
	r.allowTime()
	switch {
	case err != nil && !r.streaming:
		return internal(err)
	case err != nil:
		// The status has gone. The document says what happened, and the broken
		// connection keeps it from being taken for a whole one.
		p := internal(err)
		r.append("\n],\n\"error\": ", p.Code)
		r.append(",\n\"message\": ", p.Message)
		r.unsent = append(r.unsent, '\n')
		_ = r.flush()
		panic(http.ErrAbortHandler)
	}
	s := r.summary
	summary := querySummary{Read: s.Read, Matched: s.Matched, NotJSON: s.NotJson, Failed: s.Failed, Siblings: s.Siblings}
	if s.Failed > 0 {
		summary.FirstFailure = &queryFailure{keyNameOf(s.FailedKey), s.Failure}
	}
	r.append("\n],\n\"summary\": ", summary)
	if r.unsent = append(r.unsent, "}\n"...); r.streaming {
		_ = r.flush() // a caller that has gone can be told nothing
	} else if c.quality(htmlType) <= c.quality(jsonType) || c.send(http.StatusOK, "Query of "+c.bucket, jsontext.Value(r.unsent)) != nil {
		c.sendBody(http.StatusOK, jsonType, r.unsent) // users' JSON may be more than a page can show
	}
	return nil
}

func (r *queryResult) append(text string, v any) {
	encoded, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // only strings and numbers
	r.unsent = append(append(r.unsent, text...), encoded...)
}

func (r *queryResult) take(reply *wire.QueryReply) error {
	if r.summary = reply.Summary; r.columns == nil {
		r.columns = reply.Columns
		r.append(`{"columns": `, r.columns)
		r.unsent = append(r.unsent, ",\n\"rows\": ["...)
	}
	r.allowTime()
	for _, row := range reply.Rows {
		object, err := client.QueryRow{Columns: r.columns, Cells: row.Cells}.MarshalJSON()
		if err != nil {
			return err
		}
		if r.rows++; r.rows > 1 {
			r.unsent = append(r.unsent, ',')
		}
		r.unsent = append(append(r.unsent, '\n'), object...)
		// Each row repeats the columns' names, so a small reply may make far more text.
		if len(r.unsent) >= heldResultBytes {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	if !r.streaming {
		return nil
	}
	return r.flush()
}

// allowTime moves the server's deadline for writing, which is for one value.
func (r *queryResult) allowTime() {
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(2 * transferTimeout)) // it fails only on a closed connection
}

func (r *queryResult) flush() error {
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", jsonType)
	}
	_, err := r.w.Write(r.unsent)
	r.unsent = r.unsent[:0]
	return cmp.Or(err, http.NewResponseController(r.w).Flush())
}
