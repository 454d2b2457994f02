package ring

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/buraksezer/consistent"
	"github.com/zeebo/xxh3"
)

// nobody stands where a member's index would.
const nobody = -1

// A draft is a table being planned. Members are indexes into ids. A consistent
// hash ring proposes an owner for each replica, which scatters a member's
// partitions over many peers; quotas and zones decide.
type draft struct {
	ids    []ID
	width  int
	zones  zoning
	shares []float64
	quotas []int
	loads  []int
	before [Partitions][]int // the previous owners that are still members
	owners [Partitions][]int
	ring   *consistent.Consistent
	random *rand.Rand // seeded by the members, so a plan repeats
}

// A point is a member as the hash ring sees it.
type point struct {
	name  string
	index int
}

func (p point) String() string { return p.name }

type hasher struct{}

func (hasher) Sum64(b []byte) uint64 { return xxh3.Hash(b) }

func newDraft(previous *Table, members []Member, width int) *draft {
	d := &draft{width: width, zones: newZoning(members, width), loads: make([]int, len(members))}
	// One point per member, whatever its weight: the library sorts the whole
	// ring for every point added, and the quotas see to weights anyway.
	var points []consistent.Member
	for i, m := range members {
		d.ids = append(d.ids, m.ID)
		points = append(points, point{m.ID.String(), i})
	}
	d.ring = consistent.New(points, consistent.Config{Hasher: hasher{}, PartitionCount: Partitions * width, ReplicationFactor: 20, Load: 1.1})
	d.random = rand.New(rand.NewPCG(xxh3.HashString(fmt.Sprint(d.ids)), 0))
	for p := range Partitions {
		for _, id := range previous.Owners(Partition(p)) {
			if m, ok := slices.BinarySearch(d.ids, id); ok {
				d.before[p] = append(d.before[p], m)
				d.loads[m]++
			}
		}
		d.owners[p] = slices.Clone(d.before[p])
	}
	d.shares = fairShares(members, d.zones, width)
	d.quotas = roundShares(d.shares, d.zones, width, d.loads)
	return d
}

// allows reports whether m may own p once the owner leaving, or nobody, is gone.
func (d *draft) allows(p, leaving, m int) bool {
	neighbours := 0
	for _, o := range d.owners[p] {
		if o == m {
			return false
		}
		if o != leaving && d.zones.of[o] == d.zones.of[m] {
			neighbours++
		}
	}
	return neighbours < d.zones.limit
}

// arriving reports whether m would have to be sent the data of p.
func (d *draft) arriving(p, m int) bool { return !slices.Contains(d.before[p], m) }

// emptierFirst orders members by how much of their fair share they hold.
func (d *draft) emptierFirst(a, b int) int {
	return cmp.Compare(float64(d.loads[a])/d.shares[a], float64(d.loads[b])/d.shares[b])
}

// dropSurplus removes the owners that a lower N or zone cap has no room for,
// the fullest first.
func (d *draft) dropSurplus() {
	for p := range d.owners {
		kept := d.owners[p]
		slices.SortStableFunc(kept, d.emptierFirst)
		d.owners[p] = nil
		for _, m := range kept {
			if len(d.owners[p]) < d.width && d.allows(p, nobody, m) {
				d.owners[p] = append(d.owners[p], m)
			} else {
				d.loads[m]--
			}
		}
	}
}

// fillHoles gives every partition all its owners, over quota if need be.
func (d *draft) fillHoles() {
	for _, p := range d.random.Perm(Partitions) {
		for slot := len(d.owners[p]); slot < d.width; slot++ {
			m := d.pick(p, slot, nobody, d.quotas)
			if m == nobody {
				m = d.emptiest(p)
			}
			d.owners[p] = append(d.owners[p], m)
			d.loads[m]++
		}
	}
}

// pick returns a member that is allowed in p and below its target, or nobody.
// Failing the ring's choice it draws one, with odds in proportion to the
// shortfall. Always taking the neediest would deal members out in rotation,
// and neighbours in it would share most of their partitions.
func (d *draft) pick(p, slot, leaving int, targets []int) int {
	proposed := d.ring.GetPartitionOwner(p*d.width + slot).(point).index
	if d.loads[proposed] < targets[proposed] && d.allows(p, leaving, proposed) {
		return proposed
	}
	drawn, total := nobody, 0
	for m, target := range targets {
		if short := target - d.loads[m]; short > 0 && d.allows(p, leaving, m) {
			if total += short; d.random.IntN(total) < short {
				drawn = m
			}
		}
	}
	return drawn
}

// emptiest returns the least loaded member allowed in p. While p lacks an
// owner, the zone cap leaves one.
func (d *draft) emptiest(p int) int {
	best := nobody
	for m := range d.ids {
		if d.allows(p, nobody, m) && (best == nobody || d.emptierFirst(m, best) < 0) {
			best = m
		}
	}
	return best
}
