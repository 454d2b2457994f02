package bulk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk/internal/archive"
	"github.com/shoal/shoal/client/wire"
)

// ErrUnsettled marks a backup that did not start, because it could not gather
// the writes that only some members have. BackupOptions.Degraded goes without.
var ErrUnsettled = errors.New("to hold every acknowledged write, a backup needs every member and the right to repair")

// BackupOptions are the choices of Backup. The zero value takes everything.
type BackupOptions struct {
	// Bucket names the only bucket to take.
	Bucket string
	// Degraded does with a quorum of each key's owners. The backup may then lack
	// writes that were acknowledged by fewer, or by stand-ins.
	Degraded bool
	// Progress, if set, is called after each key; it must be quick.
	Progress func(BackedUp)
}

// BackedUp counts what a backup holds so far.
type BackedUp struct {
	Buckets int
	// Bytes is the size of the backup, and Keys what it holds of about Expected.
	Keys, Expected, Bytes int64
}

// Backup writes the cluster's buckets to w, with their settings, while the
// cluster serves. The backup holds every write that was acknowledged before the
// call, or what replaced it. It is not a snapshot: it may hold any of the writes
// made meanwhile. After an error, Restore will not take what w got for whole.
func Backup(ctx context.Context, c *client.Client, w io.Writer, o BackupOptions) (done BackedUp, _ error) {
	header := archive.Header{Began: time.Now().UTC(), Degraded: o.Degraded}
	if !o.Degraded {
		// No scan would find a write that is still a hint on a stand-in.
		if err := c.Repair(ctx, nil); errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrDenied) {
			return done, fmt.Errorf("%w: %w", ErrUnsettled, err)
		} else if err != nil {
			return done, err
		}
	}
	buckets, err := c.AllBuckets(ctx)
	if err != nil {
		return done, err
	}
	for _, b := range buckets {
		if o.Bucket == "" || o.Bucket == b.Name {
			header.Buckets, done.Expected = append(header.Buckets, settingsOf(b)), done.Expected+b.Keys
		}
	}
	if len(header.Buckets) == 0 {
		return done, fmt.Errorf("back up %.80q: %w", o.Bucket, client.ErrNoBucket)
	}
	slices.SortFunc(header.Buckets, func(a, b archive.Bucket) int { return strings.Compare(a.Name, b.Name) })
	file, err := archive.NewWriter(w, header)
	if err != nil {
		return done, err
	}
	for _, b := range header.Buckets {
		file.NextBucket()
		for e, err := range c.Bucket(b.Name).Scan(ctx, "", client.Quorum) {
			if err == nil {
				err = file.Write(e.Row())
			}
			if err != nil {
				return done, fmt.Errorf("back up the bucket %q: %w", b.Name, err)
			}
			if done.Keys, done.Bytes = done.Keys+1, file.Bytes(); o.Progress != nil {
				o.Progress(done)
			}
		}
		done.Buckets++
	}
	err = file.Finish()
	done.Bytes = file.Bytes()
	return done, err
}

func settingsOf(b *wire.Bucket) archive.Bucket {
	return archive.Bucket{Name: b.Name, N: int(b.N), TTLMs: b.TtlMs, Newest: b.Newest, MaxBytes: b.MaxBytes}
}

// Contents is what Verify found in a backup.
type Contents struct {
	Began    time.Time
	Degraded bool
	// Keys has the number of keys in each bucket.
	Keys map[string]int64
}

// Verify reads a whole backup, and fails if it is cut short or damaged.
func Verify(r io.Reader) (Contents, error) {
	file, err := archive.NewReader(r)
	if err != nil {
		return Contents{}, err
	}
	contents := Contents{file.Header.Began, file.Header.Degraded, map[string]int64{}}
	for _, b := range file.Header.Buckets {
		if contents.Keys[b.Name], err = skipBucket(file); err != nil {
			return Contents{}, err
		}
	}
	return contents, file.Finish()
}

func skipBucket(file *archive.Reader) (keys int64, _ error) {
	for _, err := range file.Rows() {
		if err != nil {
			return keys, err
		}
		keys++
	}
	return keys, nil
}

// BackupFormat is the format that Backup writes, and the newest that Restore reads.
const BackupFormat = archive.Format
