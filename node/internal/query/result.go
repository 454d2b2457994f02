package query

import (
	"bytes"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/query/eval"
)

const (
	// replyBytes is about the most that a reply holds, but for its last row.
	replyBytes = 256 << 10
	// heldBytes is the size of the waiting rows past which only the partitions that
	// they wait for go on.
	heldBytes = 16 << 20
)

// A result merges the steps that count, and sends on what is final.
type result struct {
	send    func(*wire.QueryReply) error
	summary wire.QuerySummary
	groups  *eval.Groups // nil unless the query reduces
	// held is the rows that wait for other partitions to come as far, by step.
	held      [][]*wire.QueryRow
	heldBytes int

	next      *wire.QueryReply
	nextBytes int
}

func newResult(e *eval.Evaluator, reduces bool, send func(*wire.QueryReply) error) *result {
	r := &result{send: send, next: &wire.QueryReply{Columns: e.Columns()}}
	if reduces {
		r.groups = e.NewGroups()
	}
	return r
}

func (r *result) take(step *peerwire.Evaluated) *wire.Failure {
	var reply wire.QueryReply
	if f := wire.Decode(step.Reply, &reply); f != nil {
		return f
	}
	r.summary.Add(reply.Summary)
	if r.groups != nil {
		return r.groups.Merge(step.Groups)
	}
	for _, row := range reply.Rows {
		r.heldBytes += row.SizeVT()
	}
	r.held = append(r.held, reply.Rows)
	return nil
}

func (r *result) crowded() bool { return r.heldBytes > heldBytes }

// release sends, in key order, the rows whose keys pass a test. The keys that
// pass it must come before those that do not.
func (r *result) release(final func(key []byte) bool) error {
	var rows []*wire.QueryRow
	for i, step := range r.held {
		n := 0
		for n < len(step) && final(step[n].Key) {
			r.heldBytes -= step[n].SizeVT()
			n++
		}
		rows, r.held[i] = append(rows, step[:n]...), step[n:]
	}
	r.held = slices.DeleteFunc(r.held, func(step []*wire.QueryRow) bool { return len(step) == 0 })
	slices.SortFunc(rows, func(a, b *wire.QueryRow) int { return bytes.Compare(a.Key, b.Key) })
	for _, row := range rows {
		if err := r.add(row); err != nil {
			return err
		}
	}
	if len(r.next.Rows) == 0 {
		return nil
	}
	return r.flush()
}

func (r *result) add(row *wire.QueryRow) error {
	r.next.Rows, r.nextBytes = append(r.next.Rows, row), r.nextBytes+row.SizeVT()
	if r.nextBytes < replyBytes {
		return nil
	}
	return r.flush()
}

// flush sends a reply even if it has no rows, which shows that the query is alive.
func (r *result) flush() error {
	reply := r.next
	r.next, r.nextBytes, reply.Summary = new(wire.QueryReply), 0, new(wire.QuerySummary)
	reply.Summary.Add(&r.summary)
	return r.send(reply)
}

// end sends what is left once every partition is done.
func (r *result) end() error {
	if err := r.release(func([]byte) bool { return true }); err != nil {
		return err
	}
	if r.groups != nil {
		for row := range r.groups.Rows() {
			if err := r.add(row); err != nil {
				return err
			}
		}
	}
	return r.flush()
}
