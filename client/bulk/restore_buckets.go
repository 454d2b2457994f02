package bulk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/bulk/internal/archive"
	"github.com/shoal/shoal/client/wire"
)

// unfinished is the quota of a bucket that gets the backup's once it is filled.
// It limits nothing, and tells a later merge that a restore stopped there, which
// having no quota would not: an operator may have removed it.
const unfinished = 1 << 60

// A target is a bucket that is to be restored into.
type target struct {
	want     archive.Bucket
	have     *archive.Bucket // nil if it is not there yet
	occupied bool
}

// newest is the bucket's setting once it has been prepared.
func (t *target) newest() bool {
	if t.occupied {
		return t.have.Newest
	}
	return t.want.Newest
}

// plan returns the targets by their names in the backup. It changes nothing, so
// a refusal leaves every bucket as it was.
func (r *restore) plan(ctx context.Context) (map[string]*target, error) {
	present, err := r.client.Buckets(ctx)
	if err != nil {
		return nil, err
	}
	targets := map[string]*target{}
	var names, occupied []string
	for _, b := range r.file.Header.Buckets {
		if names = append(names, b.Name); r.Bucket != "" && r.Bucket != b.Name {
			continue
		}
		t := &target{want: b}
		targets[b.Name], t.want.Name = t, cmp.Or(r.As, b.Name)
		i := slices.IndexFunc(present, func(p *wire.Bucket) bool { return p.Name == t.want.Name })
		if i < 0 {
			continue
		}
		t.have = new(settingsOf(present[i]))
		if t.occupied, err = holdsRecords(ctx, r.client.Bucket(t.want.Name)); err != nil {
			return nil, err
		}
		if t.occupied {
			occupied = append(occupied, t.want.Name)
		}
	}
	switch {
	case r.Bucket != "" && len(targets) == 0:
		return nil, fmt.Errorf("the backup has no bucket %.80q; it has %s", r.Bucket, listed(names))
	case len(occupied) > 0 && !r.Merge:
		return nil, fmt.Errorf("%w: there are records in %s; pass --merge to keep both, or --bucket with --as to restore under another name", client.ErrPrecondition, listed(occupied))
	}
	return targets, nil
}

// holdsRecords scans, because a listing's count lags, and includes what has expired.
func holdsRecords(ctx context.Context, b *client.Bucket) (bool, error) {
	for _, err := range b.Keys(ctx, "") {
		return err == nil, err
	}
	return false, nil
}

// prepare gives the bucket the backup's settings, as far as it should and can.
// The quota is left to limit, since a bucket may hold more than its own.
func (r *restore) prepare(ctx context.Context, t *target) error {
	name, ttl := t.want.Name, time.Duration(t.want.TTLMs)*time.Millisecond
	var meanwhile int64
	if t.want.MaxBytes > 0 {
		meanwhile = unfinished
	}
	switch {
	case t.have == nil:
		return r.client.CreateBucket(ctx, name, client.BucketConfig{N: t.want.N, TTL: ttl, Newest: t.want.Newest, MaxBytes: meanwhile})
	case t.occupied:
		kept := *t.have
		if kept.MaxBytes == unfinished {
			kept.MaxBytes = t.want.MaxBytes
		}
		if kept != t.want {
			r.notef("the bucket %q keeps its settings (%s); the backup has %s", name, describe(kept), describe(t.want))
		}
		return nil
	}
	if t.have.N != t.want.N {
		r.notef("the bucket %q keeps N=%d, which cannot change; the backup has N=%d", name, t.have.N, t.want.N)
	}
	if t.want.N = t.have.N; *t.have != t.want {
		r.notef("the bucket %q is empty, and takes the backup's settings (%s); it had %s", name, describe(t.want), describe(*t.have))
	} else if t.have.MaxBytes == 0 {
		return nil
	}
	return r.client.SetBucket(ctx, name, client.BucketChange{TTL: &ttl, Newest: &t.want.Newest, MaxBytes: &meanwhile})
}

// limit gives a bucket that has been filled its quota.
func (r *restore) limit(ctx context.Context, t *target) error {
	if t.occupied && t.have.MaxBytes != unfinished || !t.occupied && t.want.MaxBytes == 0 {
		return nil
	}
	return r.client.SetBucket(ctx, t.want.Name, client.BucketChange{MaxBytes: &t.want.MaxBytes})
}

func describe(b archive.Bucket) string {
	return fmt.Sprintf("N=%d, TTL=%v, newest=%t, max bytes=%d", b.N, time.Duration(b.TTLMs)*time.Millisecond, b.Newest, b.MaxBytes)
}
