// Package walltime tells the time for expiry, the one thing that a wall clock
// decides. It compares this member's clock with the others', so that one wrong
// clock neither cuts a value's life short nor removes a value that is alive.
package walltime

import (
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

const (
	// Tolerance is how far a clock may be from the cluster's and still be used.
	Tolerance = time.Second
	// Grace is how long after its expiry a version may be removed.
	Grace = time.Minute
)

// A Clock is one member's view of the time.
type Clock struct {
	wall  func() time.Time
	began time.Time

	mu    sync.Mutex
	peers []ring.ID
	// Each peer's wall clock, as what it read when began was now. Counting on
	// from there by the monotonic clock makes a jump of the local one show.
	origins map[ring.ID]vclock.Time
	bounds  atomic.Pointer[bounds]
}

// bounds are origins too. The median of all clocks is the local one, held
// within [low, high].
type bounds struct {
	low, high vclock.Time
	slowest   vclock.Time
	heard     int  // peers
	all       bool // every peer has been heard
}

// New returns the clock of a member that has no peers yet.
func New(wall func() time.Time) *Clock {
	c := &Clock{wall: wall, began: time.Now(), origins: map[ring.ID]vclock.Time{}}
	c.bounds.Store(c.boundsLocked())
	return c
}

// SetPeers says whose clocks count.
func (c *Clock) SetPeers(peers []ring.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peers = peers
	c.bounds.Store(c.boundsLocked())
}

// Wall is the local clock, right or wrong.
func (c *Clock) Wall() vclock.Time { return vclock.TimeOf(c.wall()) }

func (c *Clock) elapsed() vclock.Time { return vclock.Time(time.Since(c.began).Milliseconds()) }

// Sample takes in a peer's clock, from a call that has just taken roundTrip.
func (c *Clock) Sample(peer ring.ID, wall vclock.Time, roundTrip time.Duration) {
	if roundTrip > Tolerance {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.origins[peer] = wall + vclock.Time(roundTrip.Milliseconds()/2) - c.elapsed()
	c.bounds.Store(c.boundsLocked())
}

func (c *Clock) boundsLocked() *bounds {
	const far = math.MaxInt64 / 2
	maps.DeleteFunc(c.origins, func(id ring.ID, _ vclock.Time) bool { return !slices.Contains(c.peers, id) })
	sorted := slices.Sorted(maps.Values(c.origins))
	b := &bounds{low: -far, high: far, slowest: far, heard: len(sorted), all: len(sorted) == len(c.peers)}
	// It takes a majority of the clocks heard, the local one included, to overrule it.
	if majority := (len(sorted)+1)/2 + 1; majority <= len(sorted) {
		b.low, b.high = sorted[len(sorted)-majority], sorted[majority-1]
	}
	if len(sorted) > 0 {
		b.slowest = sorted[0]
	}
	return b
}

func (c *Clock) read() (own, median vclock.Time) {
	b, elapsed := c.bounds.Load(), c.elapsed()
	own = c.Wall()
	return own, min(max(own, b.low+elapsed), b.high+elapsed)
}

// Now is the local time or, if that is far from most members', theirs.
func (c *Clock) Now() vclock.Time {
	own, median := c.read()
	if tolerance := vclock.Time(Tolerance.Milliseconds()); own > median+tolerance || own < median-tolerance {
		return median
	}
	return own
}

// Expired is the time through which expired versions may be removed: Grace
// before the slowest clock in the cluster. It is zero until all are known.
func (c *Clock) Expired() vclock.Time {
	b := c.bounds.Load()
	if !b.all {
		return 0
	}
	return max(min(c.Wall(), b.slowest+c.elapsed())-vclock.Time(Grace.Milliseconds()), 0)
}

// Skew is how far the local clock is ahead of the median of those heard. If only
// one other has been heard, it is the lead over that one.
func (c *Clock) Skew() time.Duration {
	own, median := c.read()
	if b := c.bounds.Load(); b.heard == 1 {
		median = b.slowest + c.elapsed()
	}
	return time.UnixMilli(int64(own)).Sub(time.UnixMilli(int64(median)))
}

// Off reports whether the skew is more than measuring could explain.
func (c *Clock) Off() bool { return c.Skew().Abs() > 2*Tolerance }

// Disputes reports whether the clock is in doubt, and t has passed by only one
// of the two.
func (c *Clock) Disputes(t vclock.Time) bool {
	if !c.InDoubt() {
		return false
	}
	return (t <= c.Wall()) != (t <= c.bounds.Load().slowest+c.elapsed())
}

// InDoubt reports whether the clock is off, with no majority to say who is right.
func (c *Clock) InDoubt() bool { return c.bounds.Load().heard == 1 && c.Off() }
