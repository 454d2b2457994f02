package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk/internal/archive"
)

var (
	// ErrDamaged marks a backup that is cut short, or altered.
	ErrDamaged = archive.ErrDamaged
	// ErrExcess marks a restore that wrote all that it could, but left out the
	// oldest siblings of a key that had more than a client may write.
	ErrExcess = errors.New("some siblings were not restored")
)

// RestoreOptions are the choices of Restore. The zero value restores every
// bucket under its own name, and refuses if one of them holds records.
type RestoreOptions struct {
	// Bucket names the only bucket to restore, and As the name to give it.
	Bucket, As string
	// Merge lets a bucket hold records. It keeps them, and its settings, and
	// takes the backup's values as client.Bucket.MergeRows does.
	Merge bool

	// Note, if set, is told of settings that differ from the backup's.
	Note func(text string)
	// Differs, if set, is told of each value that a merge found to differ from
	// its key's, and whether it was added as a sibling.
	Differs func(bucket, key string, v client.Value, added bool)
	// Progress, if set, is called after each key; it must be quick.
	Progress func(Restored)
}

// Restored counts what a restore has done.
type Restored struct {
	Buckets int
	// Keys counts those that were written or merged, and Expired those left out.
	Keys, Bytes, Expired int64
	// Siblings counts the values that a merge put beside others. Declined counts
	// those that it could not, so that their keys stayed as they were.
	Siblings, Declined int64
}

// Restore writes the backup in r to the cluster, and makes the buckets that it
// lacks. It returns nil only if all of r was sound. It writes nothing that is
// damaged, but finds damage only when it gets there; Verify finds it first.
//
// It is not atomic. After a failure, Merge finishes what it began.
func Restore(ctx context.Context, c *client.Client, r io.Reader, o RestoreOptions) (Restored, error) {
	if o.As != "" && o.Bucket == "" {
		return Restored{}, fmt.Errorf("restore as %q: %w: name the bucket to restore", o.As, client.ErrInvalid)
	}
	file, err := archive.NewReader(r)
	if err != nil {
		return Restored{}, err
	}
	job := &restore{RestoreOptions: o, client: c, file: file}
	targets, err := job.plan(ctx)
	if err != nil {
		return Restored{}, err
	}
	if file.Header.Degraded {
		job.notef("the backup is degraded: it may lack writes that were acknowledged below quorum, or by stand-ins")
	}
	for _, b := range file.Header.Buckets {
		if t := targets[b.Name]; t == nil {
			_, err = skipBucket(file)
		} else if err = job.prepare(ctx, t); err == nil {
			err = job.fill(ctx, t)
		}
		if err != nil {
			return job.done, err
		}
	}
	return job.done, cmp.Or(file.Finish(), job.excess())
}

// A restore is one call of Restore.
type restore struct {
	RestoreOptions
	client *client.Client
	file   *archive.Reader
	done   Restored

	excessKeys  int
	firstExcess string
}

func (r *restore) fill(ctx context.Context, t *target) error {
	rows := func(yield func(client.Row, error) bool) {
		for row, err := range r.file.Rows() {
			if row.Excess > 0 {
				r.excessKeys++
				r.firstExcess = cmp.Or(r.firstExcess, fmt.Sprintf("%.80q in the bucket %q", row.Key, t.want.Name))
			}
			if !yield(row.Row, err) {
				return
			}
		}
	}
	// Values that have no expiry must not get the bucket's.
	keys := r.client.Bucket(t.want.Name).With(client.TTL(0))
	write := keys.PutRows
	var siblings, declined int64
	if r.Merge { // a bucket that was empty may have writers by now
		merging := client.Merging{NoSiblings: t.newest(), Differs: func(key string, v client.Value, added bool) {
			if added {
				siblings++
			} else {
				declined++
			}
			if r.Differs != nil {
				r.Differs(t.want.Name, key, v, added)
			}
		}}
		write = func(ctx context.Context, rows Source, progress func(client.Progress), _ ...client.WriteOption) error {
			return keys.MergeRows(ctx, rows, merging, progress)
		}
	}
	with := func(i Imported) Restored {
		done := r.done
		done.Keys, done.Bytes, done.Expired = done.Keys+i.Rows, done.Bytes+i.Bytes, done.Expired+i.Expired
		return done
	}
	imported, err := writeLive(ctx, write, rows, func(i Imported) {
		if r.Progress != nil {
			r.Progress(with(i))
		}
	})
	r.done = with(imported)
	if r.done.Siblings, r.done.Declined = r.done.Siblings+siblings, r.done.Declined+declined; err != nil {
		return fmt.Errorf("restore the bucket %q: %w", t.want.Name, err)
	}
	r.done.Buckets++
	return r.limit(ctx, t)
}

func (r *restore) excess() error {
	if r.excessKeys == 0 {
		return nil
	}
	return fmt.Errorf("%w: %d of the keys, first %s, had over 100 siblings or 32 MiB, and got the newest that fit; all else was restored",
		ErrExcess, r.excessKeys, r.firstExcess)
}

func (r *restore) notef(format string, args ...any) {
	if r.Note != nil {
		r.Note(fmt.Sprintf(format, args...))
	}
}
