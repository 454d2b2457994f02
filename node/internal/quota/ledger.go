package quota

import (
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/ring"
)

// A Reading is one measurement of a bucket.
type Reading struct {
	// Bytes is the size of the whole bucket.
	Bytes int64
	// Growth is what the Ledger's growth function said at the time.
	Growth int64
}

// A Ledger is one member's estimate of the buckets' sizes.
type Ledger struct {
	self     ring.ID
	growth   func(bucket uint32) int64
	readings atomic.Pointer[map[uint32]Reading]
}

// NewLedger returns a ledger with no readings. growth tells by how many bytes
// the member's own copy of a bucket has grown since it started.
func NewLedger(self ring.ID, growth func(bucket uint32) int64) *Ledger {
	l := &Ledger{self: self, growth: growth}
	l.Set(nil)
	return l
}

// Set replaces the readings, by bucket id. The map must not change afterwards.
func (l *Ledger) Set(readings map[uint32]Reading) { l.readings.Store(&readings) }

// Used estimates the size of a bucket that has a quota.
func (l *Ledger) Used(c *cluster.Config, b *cluster.Bucket) int64 {
	r := (*l.readings.Load())[b.ID]
	owned := int64(b.Placement().Settled.Load(l.self))
	if owned == 0 || c.Joint() { // a fill makes this member grow, and not the bucket
		return r.Bytes
	}
	return max(r.Bytes+(l.growth(b.ID)-r.Growth)*ring.Partitions/owned, 0)
}

// Refusal returns nil if a bucket that has a quota may grow by the given bytes.
func (l *Ledger) Refusal(c *cluster.Config, b *cluster.Bucket, bytes int64) *wire.Failure {
	if bytes <= 0 {
		return nil
	}
	used := l.Used(c, b)
	if used+bytes <= b.MaxBytes {
		return nil
	}
	return wire.Fail(wire.Code_QUOTA, `the bucket %q holds %s, and %s more would pass its quota of %s; delete keys, or raise it with "shoal bucket set %s --max-bytes SIZE"`,
		b.Name, Size(used), Size(bytes), Size(b.MaxBytes), b.Name)
}

// Size returns a number of bytes as people read it.
func Size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
