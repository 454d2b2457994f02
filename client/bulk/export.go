package bulk

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/shoal/shoal/client"
)

// Exported counts the lines that an export has written, and their bytes.
type Exported struct{ Rows, Bytes int64 }

// Export writes the keys of b that start with prefix to w, one Line each, in
// key order. Like a scan, it is not a snapshot. Each Write holds whole lines,
// and is followed by a call of progress, if that is not nil.
func Export(ctx context.Context, b *client.Bucket, prefix string, w io.Writer, progress func(Exported), options ...client.ReadOption) (Exported, error) {
	var done Exported
	var batch bytes.Buffer
	var rows int64
	flush := func() error {
		n, err := batch.WriteTo(w)
		if err != nil {
			return err
		}
		if done = (Exported{rows, done.Bytes + n}); progress != nil {
			progress(done)
		}
		return nil
	}
	for e, err := range b.Scan(ctx, prefix, options...) {
		if err != nil {
			return done, err
		}
		if err := json.MarshalWrite(&batch, LineOf(e)); err != nil {
			return done, fmt.Errorf("export %q: %w", e.Key, err)
		}
		batch.WriteByte('\n')
		if rows++; batch.Len() >= chunkBytes {
			if err := flush(); err != nil {
				return done, err
			}
		}
	}
	err := flush()
	return done, err
}
