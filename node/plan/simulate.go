package plan

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/ring"
)

// FalseAlarm is the most that the chance can be of a right figure and its
// sample disagreeing.
const FalseAlarm = 1e-6

// A Sample is the outcome of some simulated requests.
type Sample struct{ Requests, Served int }

// Chance is the share of the requests that were served.
func (s Sample) Chance() Chance {
	return Chance{float64(s.Served) / float64(s.Requests), float64(s.Requests-s.Served) / float64(s.Requests)}
}

// Margin is how far s may be from an exact figure. It is Bernstein's bound,
// which holds even where failures are too rare for the normal approximation.
func (s Sample) Margin(exact Chance) float64 {
	scale := math.Log(2/FalseAlarm) / float64(s.Requests)
	return math.Sqrt(2*exact.Up*exact.Down*scale) + 2*scale/3
}

// Agrees reports whether s is within its margin of an exact figure.
func (s Sample) Agrees(exact Chance) bool {
	return math.Abs(s.Chance().Down-exact.Down) <= s.Margin(exact)
}

// SimulateServes samples what Serves works out.
func (c Cluster) SimulateServes(ctx context.Context, l Level, requests int, random *rand.Rand) (Sample, error) {
	return c.simulate(ctx, quorum.Goal{Need: c.Need(l), Sloppy: l.Sloppy}, requests, random)
}

// SimulateAtLeast samples what AtLeast works out.
func (c Cluster) SimulateAtLeast(ctx context.Context, need, requests int, random *rand.Rand) (Sample, error) {
	return c.simulate(ctx, quorum.Goal{Need: need, Sloppy: true}, requests, random)
}

// simulate draws failures anew for each request. It asks the owners of a random
// partition and then its stand-ins, and lets the tally decide.
func (c Cluster) simulate(ctx context.Context, goal quorum.Goal, requests int, random *rand.Rand) (Sample, error) {
	if c.Nodes > ring.MaxMembers {
		return Sample{}, fmt.Errorf("cannot simulate %d nodes: a cluster has at most %d", c.Nodes, ring.MaxMembers)
	}
	table := c.table()
	standIns := make([][]ring.ID, ring.Partitions)
	for p := range ring.Partition(ring.Partitions) {
		standIns[p] = ring.StandIns(p, table.Members(), table.Owners(p))
	}
	down, zoneUp := wire.Fail(wire.Code_UNREACHABLE, "down"), make([]bool, c.zoneCount())
	var tally quorum.Tally
	ask := func(id ring.ID, role quorum.Role) {
		if tally.Ask(id, role); zoneUp[c.zoneOf(id)] && random.Float64() < c.Uptime {
			tally.End(id, nil)
		} else {
			tally.End(id, down)
		}
	}
	var s Sample
	for ; s.Requests < requests && ctx.Err() == nil; s.Requests++ {
		for z := range zoneUp {
			zoneUp[z] = random.Float64() < c.zoneUptime()
		}
		p := ring.Partition(random.IntN(ring.Partitions))
		tally = quorum.Tally{Goal: goal}
		for _, id := range table.Owners(p) {
			ask(id, quorum.Settled)
		}
		for rest := standIns[p]; goal.Sloppy && len(rest) > 0 && tally.Outcome() != quorum.Won; rest = rest[1:] {
			ask(rest[0], quorum.StandIn)
		}
		if tally.Outcome() == quorum.Won {
			s.Served++
		}
	}
	return s, ctx.Err()
}
