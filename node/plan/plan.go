package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// MaxNodes is the most machines that a plan covers. It is more than a cluster
// may have, for the sake of the curve.
const MaxNodes = 2000

// A Cluster is some machines, and how often they are up.
type Cluster struct {
	// N is the number of replicas.
	Nodes, N int
	// Uptime is the share of the time, from 0 to 1, that a machine is up while
	// its zone is.
	Uptime float64
	// Zones, if not zero, is how many zones the machines are dealt among.
	Zones      int
	ZoneUptime float64
}

// Check refuses a cluster that makes no sense. The other methods need one that passes.
func (c Cluster) Check() error {
	switch {
	case c.Nodes < 1 || c.Nodes > MaxNodes:
		return fmt.Errorf("cannot plan for %d nodes: the count must be from 1 to %d", c.Nodes, MaxNodes)
	case c.N < 1 || c.N > ring.MaxN:
		return fmt.Errorf("cannot plan for %d replicas: N must be from 1 to %d", c.N, ring.MaxN)
	case c.Zones < 0 || c.Zones > ring.MaxMembers:
		return fmt.Errorf("cannot plan for %d zones: there may be up to %d", c.Zones, ring.MaxMembers)
	case !(c.Uptime >= 0 && c.Uptime <= 1 && c.ZoneUptime >= 0 && c.ZoneUptime <= 1):
		return fmt.Errorf("cannot plan for uptimes of %v and %v: each must be from 0 to 1", c.Uptime, c.ZoneUptime)
	}
	return nil
}

// Owners is how many machines keep each key.
func (c Cluster) Owners() int { return min(c.N, c.Nodes) }

func (c Cluster) zoneUptime() float64 {
	if c.Zones == 0 {
		return 1
	}
	return c.ZoneUptime
}

func (c Cluster) zoneCount() int { return min(max(c.Zones, 1), c.Nodes) }

// zoneOf takes the ids that table gives out, from 1 up.
func (c Cluster) zoneOf(id ring.ID) int { return int(id-1) % c.zoneCount() }

// table is the ring's, for as many of the machines as a cluster may have.
func (c Cluster) table() *ring.Table {
	members := make([]ring.Member, min(c.Nodes, ring.MaxMembers))
	for i := range members {
		id := ring.ID(i + 1)
		members[i] = ring.Member{ID: id, Zone: strconv.Itoa(c.zoneOf(id)), Weight: 1}
	}
	table, err := ring.Plan(nil, members, c.N)
	if err != nil {
		panic(fmt.Sprintf("plan: %+v was not checked: %v", c, err))
	}
	return table
}

// A Level is what a request asks for.
type Level struct {
	Name   string
	count  wire.Level
	Sloppy bool
}

// Levels returns the levels that a plan covers.
func Levels() []Level {
	return []Level{
		{"any", wire.Level_ONE, true}, {"one", wire.Level_ONE, false}, {"quorum", wire.Level_QUORUM, false},
		{"all", wire.Level_ALL, false}, {"sloppy quorum", wire.Level_QUORUM, true},
	}
}

// Need is how many machines must answer at a level.
func (c Cluster) Need(l Level) int { return l.count.Of(c.Owners()) }

// Fresh reports whether a read at one level sees every synced write that was
// acknowledged at the other.
func (c Cluster) Fresh(read, write Level) bool {
	// With no machine left to stand in, a sloppy level counts owners only.
	standIns := c.Nodes > c.N && (read.Sloppy || write.Sloppy)
	return !standIns && c.Need(read)+c.Need(write) > c.Owners()
}

// AtLeast returns the chance that need or more of the machines are up. need
// must be positive.
func (c Cluster) AtLeast(need int) Chance {
	zones := make([]int, c.zoneCount())
	for i := range c.Nodes {
		zones[c.zoneOf(ring.ID(i+1))]++
	}
	return c.atLeast(need, zones)
}

// Serves returns the chance that a request for a random key can meet a level.
func (c Cluster) Serves(l Level) (mean Chance) {
	switch {
	case l.Sloppy || c.Nodes <= c.N:
		return c.AtLeast(c.Need(l))
	case c.zoneCount() == 1:
		return c.atLeast(c.Need(l), []int{c.N})
	}
	// The ring does not spread every partition over the zones in the same way.
	table := c.table()
	for p := range ring.Partition(ring.Partitions) {
		owners := map[int]int{}
		for _, id := range table.Owners(p) {
			owners[c.zoneOf(id)]++
		}
		one := c.atLeast(c.Need(l), slices.Sorted(maps.Values(owners)))
		mean.Up, mean.Down = mean.Up+one.Up/ring.Partitions, mean.Down+one.Down/ring.Partitions
	}
	return mean
}

// Least returns the smallest cluster of such machines and zones in which a level
// reaches the target or, with false, the one that comes closest. More machines
// than replicas help only as stand-ins, so a strict level is given more
// replicas, and a sloppy one keeps c.N and is given more machines.
func (c Cluster) Least(l Level, target float64) (Cluster, bool) {
	from, to := 1, ring.MaxN
	if l.Sloppy {
		from, to = c.N, ring.MaxMembers
	}
	var best Cluster
	var bestChance Chance
	for c.Nodes = from; c.Nodes <= to; c.Nodes++ {
		if !l.Sloppy {
			c.N = c.Nodes
		}
		if chance := c.Serves(l); chance.Reaches(target) {
			return c, true
		} else if c.Nodes == from || !bestChance.Reaches(chance.Up) {
			best, bestChance = c, chance
		}
	}
	return best, false
}
