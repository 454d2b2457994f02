package bulk

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client"
)

// A Source yields rows. An error is its last item. A row is valid only until
// yield returns.
type Source = iter.Seq2[client.Row, error]

// Imported counts what an import has done.
type Imported struct {
	client.Progress
	// Expired counts the rows that were left out because all their values had
	// expired. Their keys keep whatever they held.
	Expired int64
}

// Import overwrites keys of b with the rows of source, as client.Bucket.PutRows
// does. The counts are good even if it fails. progress, if not nil, is called
// after each acknowledged row, one call at a time; it must be quick.
func Import(ctx context.Context, b *client.Bucket, source Source, progress func(Imported), options ...client.WriteOption) (Imported, error) {
	return writeLive(ctx, b.PutRows, source, progress, options...)
}

// A rowWriter is client.Bucket.PutRows, or does something else with its rows.
type rowWriter func(context.Context, Source, func(client.Progress), ...client.WriteOption) error

// writeLive gives write the values of source that have not expired.
func writeLive(ctx context.Context, write rowWriter, source Source, progress func(Imported), options ...client.WriteOption) (Imported, error) {
	var expired atomic.Int64
	live := func(yield func(client.Row, error) bool) {
		for row, err := range source {
			if err == nil && slices.ContainsFunc(row.Values, hasExpired) {
				if row.Values = slices.DeleteFunc(slices.Clone(row.Values), hasExpired); len(row.Values) == 0 {
					expired.Add(1)
					continue
				}
			}
			if !yield(row, err) {
				return
			}
		}
	}
	var written client.Progress
	err := write(ctx, live, func(p client.Progress) {
		if written = p; progress != nil {
			progress(Imported{p, expired.Load()})
		}
	}, options...)
	return Imported{written, expired.Load()}, err
}

func hasExpired(v client.Value) bool {
	return !v.Expires.IsZero() && !v.Expires.After(time.Now())
}
