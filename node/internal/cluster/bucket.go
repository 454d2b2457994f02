package cluster

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// A Bucket is a named set of keys with its own number of replicas. No id is
// used twice, so a new bucket is empty whatever its name.
type Bucket struct {
	ID   uint32 `json:"id"`
	Name string `json:"name"`
	N    int    `json:"n"`
	// TTLMs is for writes that give no TTL.
	TTLMs int64 `json:"ttl_ms,omitempty"`
	// Newest makes reads show only the latest of a key's siblings.
	Newest bool `json:"newest,omitempty"`
	// MaxBytes is the quota for its keys and values, each counted once. Zero means none.
	MaxBytes int64 `json:"max_bytes,omitempty"`

	placement *ring.Placement
}

// Placement returns who owns b's keys.
func (b *Bucket) Placement() *ring.Placement { return b.placement }

// Describe returns b as operators see it.
func (b *Bucket) Describe() *wire.Bucket {
	return &wire.Bucket{Name: b.Name, N: uint32(b.N), TtlMs: b.TTLMs, Newest: b.Newest, MaxBytes: b.MaxBytes}
}

// settings leaves the quota out: it is the operator's to change, and a service that
// makes sure of its bucket must still start afterwards.
func (b *Bucket) settings() string {
	return fmt.Sprintf("N=%d, a TTL of %v and newest=%t", b.N, time.Duration(b.TTLMs)*time.Millisecond, b.Newest)
}

func (b *Bucket) check() error {
	err := checkName("bucket name", b.Name)
	switch {
	case err != nil:
		return wire.Fail(wire.Code_INVALID, "%v", err)
	case b.N < 1 || b.N > ring.MaxN:
		return wire.Fail(wire.Code_INVALID, "N must be from 1 to %d, not %d", ring.MaxN, b.N)
	case b.MaxBytes < 0:
		return wire.Fail(wire.Code_INVALID, "a quota of %d bytes is impossible; 0 means none", b.MaxBytes)
	}
	if f := wire.CheckTTL(b.TTLMs); f != nil {
		return f
	}
	return nil
}

// Bucket finds a bucket by the name in a request.
func (c *Config) Bucket(name string) (*Bucket, *wire.Failure) {
	name = cmp.Or(name, wire.DefaultBucket)
	if b := c.buckets[name]; b != nil {
		return b, nil
	}
	return nil, wire.Fail(wire.Code_NO_BUCKET, "there is no bucket %.80q", name)
}

// Dropped yields the ids of the buckets that are no more.
func (c *Config) Dropped() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for id := uint32(1); id <= c.LastBucket; id++ {
			if c.layout.Buckets[id] == nil && !yield(id) {
				return
			}
		}
	}
}

// CreateBucket adds a bucket. With mayExist, one that is already as asked is no error.
func CreateBucket(q *wire.Bucket, mayExist bool) Change {
	return func(c *Config) error {
		b := Bucket{Name: q.GetName(), N: cmp.Or(int(q.GetN()), c.Buckets[0].N), TTLMs: q.GetTtlMs(), Newest: q.GetNewest(), MaxBytes: q.GetMaxBytes()}
		if err := b.check(); err != nil {
			return err
		}
		switch old := c.buckets[b.Name]; {
		case old != nil && mayExist && old.settings() == b.settings():
			return ErrUnchanged
		case old != nil:
			return wire.Fail(wire.Code_PRECONDITION, "the bucket %q already exists, with %s", b.Name, old.settings())
		case len(c.Buckets) >= wire.MaxBuckets:
			return wire.Fail(wire.Code_TOO_LARGE, "the cluster has %d buckets, which is the limit", wire.MaxBuckets)
		case c.table(b.N) >= 0:
		case c.Joint():
			return wire.Fail(wire.Code_UNAVAILABLE, `no bucket has N=%d yet, and the first cannot be made while members join or leave; retry after "shoal wait"`, b.N)
		default:
			table, err := c.plan(nil, b.N)
			if err != nil {
				return err
			}
			c.Since, c.Tables = c.Version, append(c.Tables, table)
		}
		c.LastBucket = max(c.LastBucket, 1) + 1
		b.ID = c.LastBucket
		c.Buckets = append(c.Buckets, b)
		return nil
	}
}

// SetBucket changes a bucket's settings.
func SetBucket(q *wire.SetBucketRequest) Change {
	return func(c *Config) error {
		b, f := c.Bucket(q.Name)
		if f != nil {
			return f
		}
		old := *b
		if q.TtlMs != nil {
			b.TTLMs = *q.TtlMs
		}
		if q.Newest != nil {
			b.Newest = *q.Newest
		}
		if q.MaxBytes != nil {
			b.MaxBytes = *q.MaxBytes
		}
		if *b == old {
			return ErrUnchanged
		}
		return b.check()
	}
}

// DropBucket removes the bucket with the given id, and its table if no other has its N.
func DropBucket(id uint32) Change {
	return func(c *Config) error {
		i := slices.IndexFunc(c.Buckets, func(b Bucket) bool { return b.ID == id })
		if i < 0 {
			return ErrUnchanged
		}
		n := c.Buckets[i].N
		if c.Buckets[i].Name == wire.DefaultBucket {
			return wire.Fail(wire.Code_INVALID, "the bucket %q cannot be dropped", wire.DefaultBucket)
		}
		c.Buckets = slices.Delete(c.Buckets, i, i+1)
		if !slices.ContainsFunc(c.Buckets, func(b Bucket) bool { return b.N == n }) {
			hasN := func(t *ring.Table) bool { return t.N() == n }
			c.Since, c.Tables, c.Next = c.Version, slices.DeleteFunc(c.Tables, hasN), slices.DeleteFunc(c.Next, hasN)
		}
		return nil
	}
}
