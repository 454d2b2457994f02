package walltime

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

func ahead(d time.Duration) vclock.Time { return vclock.TimeOf(time.Now().Add(d)) }

// median returns the median of the clocks or, of an even number, the point
// between the middle two that is nearest to own.
func median(own time.Duration, peers map[ring.ID]time.Duration) time.Duration {
	all := []time.Duration{own}
	for _, d := range peers {
		all = append(all, d)
	}
	slices.Sort(all)
	return min(max(own, all[(len(all)-1)/2]), all[len(all)/2])
}

func TestTheClockFollowsTheMedianThroughJumps(t *testing.T) {
	offsets := rapid.SampledFrom([]time.Duration{0, Tolerance, -Tolerance, Tolerance + time.Millisecond, time.Hour, -time.Hour, 24 * time.Hour})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			var own time.Duration
			peers, heard := rapid.IntRange(0, 4).Draw(t, "peers"), map[ring.ID]time.Duration{}
			c := New(func() time.Time { return time.Now().Add(own) })
			c.SetPeers([]ring.ID{1, 2, 3, 4}[:peers])
			for range 20 {
				if who, d := ring.ID(rapid.IntRange(0, peers).Draw(t, "who")), offsets.Draw(t, "offset"); who == 0 {
					own = d
				} else {
					const roundTrip = 100 * time.Millisecond
					heard[who] = d
					c.Sample(who, ahead(d-roundTrip/2), roundTrip)
				}
				time.Sleep(time.Duration(rapid.IntRange(0, 5000).Draw(t, "pause")) * time.Millisecond)

				middle := median(own, heard)
				now, skew, slowest := own, own-middle, own
				if skew.Abs() > Tolerance {
					now = middle
				}
				for _, d := range heard {
					if slowest = min(slowest, d); len(heard) == 1 {
						skew = own - d
					}
				}
				var expired vclock.Time
				if len(heard) == peers {
					expired = ahead(slowest - Grace)
				}
				if c.Now() != ahead(now) || c.Skew() != skew || c.Expired() != expired {
					t.Fatalf("at %v among %v: now %d, skew %v, expired %d; want %d, %v, %d", own, heard, c.Now(), c.Skew(), c.Expired(), ahead(now), skew, expired)
				}
			}
		})
	})
}

func TestASampleFromASlowCallIsIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(time.Now)
		c.SetPeers([]ring.ID{1, 2, 3}[:1])
		for _, roundTrip := range []time.Duration{Tolerance + 1, Tolerance} {
			c.Sample(1, ahead(0), roundTrip)
			if taken := c.Expired() != 0; taken != (roundTrip == Tolerance) {
				t.Errorf("after a round trip of %v, taken is %t", roundTrip, taken)
			}
		}
	})
}
