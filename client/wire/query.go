package wire

import (
	"bytes"
	"strings"
	"time"
)

// The limits on a query.
const (
	MaxExpressionBytes = 4096
	MaxQueryColumns    = 32
	// MaxQueryCost is the work that a query may do for one key. An operation
	// costs 32, plus the bytes that it is given.
	MaxQueryCost = 32 << 20
	// MaxQueryRowBytes leaves room for the largest key and value.
	MaxQueryRowBytes = MaxRequestBytes
	MaxGroups        = 100_000
	MaxGroupBytes    = 64 << 20 // of all the groups together
	MaxQueryTime     = time.Hour
)

// Reduces reports whether q has a row for each group, and not for each key.
func (q *QueryRequest) Reduces() bool {
	return q.Count || len(q.Group)+len(q.Sum)+len(q.Min)+len(q.Max)+len(q.Avg) > 0
}

// Add counts the keys of o as well.
func (s *QuerySummary) Add(o *QuerySummary) {
	if o.GetFailed() > 0 && (s.Failed == 0 || string(o.FailedKey) < string(s.FailedKey)) {
		// Copies, because o may point into a large message.
		s.FailedKey, s.Failure = bytes.Clone(o.FailedKey), strings.Clone(o.Failure)
	}
	s.Read += o.GetRead()
	s.Matched += o.GetMatched()
	s.NotJson += o.GetNotJson()
	s.Failed += o.GetFailed()
	s.Siblings += o.GetSiblings()
}
