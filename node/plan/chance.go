package plan

import (
	"math"
	"time"
)

// A Chance is the probability that a request can be served, and that it cannot.
type Chance struct{ Up, Down float64 }

// Year is 365.25 days.
const Year = 8766 * time.Hour

// Downtime is the expected time in a year for which the request cannot be served.
func (c Chance) Downtime() time.Duration { return time.Duration(c.Down * float64(Year)) }

// Reaches reports whether c is at least the target. A tie counts, even if
// rounding has put the two a hair apart.
func (c Chance) Reaches(target float64) bool {
	const hair = 1e-6
	return c.Down <= (1-target)*(1+hair)
}

// binomial returns, for each k from 0 to n, the chance that exactly k of n
// machines are up. Logarithms keep the coefficients from overflowing.
func binomial(n int, uptime float64) []float64 {
	chances := make([]float64, n+1)
	if uptime == 0 || uptime == 1 {
		chances[n*int(uptime)] = 1
		return chances
	}
	logUp, logDown, logWays := math.Log(uptime), math.Log1p(-uptime), 0.0
	for k := range chances {
		chances[k] = math.Exp(logWays + float64(k)*logUp + float64(n-k)*logDown)
		logWays += math.Log(float64(n-k) / float64(k+1))
	}
	return chances
}

// atLeast returns the chance that need or more machines are up, given how many
// there are in each zone.
func (c Cluster) atLeast(need int, zones []int) Chance {
	var up float64
	// short[k] is the chance that exactly k are up in the zones so far.
	short, next := make([]float64, need), make([]float64, need)
	short[0] = 1
	for _, machines := range zones {
		here := binomial(machines, c.Uptime)
		for k := range here {
			here[k] *= c.zoneUptime()
		}
		here[0] += 1 - c.zoneUptime()
		clear(next)
		for before, p := range short {
			for k := 0; k < len(here) && p > 0; k++ {
				if before+k < need {
					next[before+k] += p * here[k]
				} else {
					up += p * here[k]
				}
			}
		}
		short, next = next, short
	}
	var down float64
	for _, p := range short {
		down += p
	}
	// What is too unlikely for a float64 is still possible.
	if c.Uptime < 1 {
		down = max(down, math.SmallestNonzeroFloat64)
	}
	return Chance{up / (up + down), down / (up + down)}
}
