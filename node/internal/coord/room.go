package coord

import (
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

const (
	// maxOpenBytes limits what is held by requests that are not yet decided.
	maxOpenBytes = 48 << 20
	// Once half of that is in use, a partition that holds partitionBytes gets no
	// more. So the other half is kept for the keys that are not hot.
	partitionBytes = maxOpenBytes / 8
	// writeBytes is charged for a write beyond its record. It keeps the open writes
	// fewer than the calls that a link can carry.
	writeBytes = 4 << 10
	// smallReadBytes is the size up to which a read is not charged, so that such
	// reads go on while the disk is stuck. The links limit their number.
	smallReadBytes = 1 << 10
	// roomTime is about how long it takes for some open requests to end.
	roomTime = 10 * time.Millisecond
)

// A room accounts for the requests that a member has begun and not yet decided.
type room struct {
	total      atomic.Int64
	partitions [ring.Partitions]atomic.Int64
}

// hold charges bytes or, if they are negative, gives them back.
func (r *room) hold(p ring.Partition, bytes int64) {
	r.total.Add(bytes)
	r.partitions[p].Add(bytes)
}

var (
	errNoRoom = wire.Busy(roomTime, "the node is behind with earlier requests; retry later")
	errHotKey = wire.Busy(roomTime, `the node is behind with earlier requests for this key; retry later, and see "shoal hot"`)
)

// noRoom refuses a request that may not hold anything now.
func (p *plan) noRoom() *wire.Failure {
	switch total := p.room.total.Load(); {
	case p.round != nil: // its increments have been let in
	case total > maxOpenBytes:
		return errNoRoom
	case total > maxOpenBytes/2 && p.room.partitions[p.partition].Load() > partitionBytes:
		return errHotKey
	}
	return nil
}
