package ring

import (
	"cmp"
	"slices"
)

// zoning says which members may hold a partition together.
type zoning struct {
	of      []int   // each member's zone
	members [][]int // each zone's members
	limit   int     // the most replicas of one partition in one zone
}

// newZoning finds the smallest zone cap that leaves room for width replicas.
func newZoning(members []Member, width int) zoning {
	z := zoning{of: make([]int, len(members))}
	index := map[string]int{}
	for i, m := range members {
		if _, ok := index[m.Zone]; !ok {
			index[m.Zone] = len(z.members)
			z.members = append(z.members, nil)
		}
		z.of[i] = index[m.Zone]
		z.members[z.of[i]] = append(z.members[z.of[i]], i)
	}
	for room := 0; room < width; z.limit++ {
		for _, in := range z.members {
			if len(in) > z.limit {
				room++
			}
		}
	}
	return z
}

// capacity is the most replicas that a zone can hold over all partitions.
func (z zoning) capacity(zone int) int { return Partitions * min(z.limit, len(z.members[zone])) }

// fairShares divides all replicas by weight. What a member or its zone has no
// room for goes to the others.
func fairShares(members []Member, z zoning, width int) []float64 {
	all := make([]int, len(members))
	most := make([]float64, len(members))
	for i := range members {
		all[i], most[i] = i, Partitions
	}
	for zone, in := range z.members {
		divide(z.capacity(zone), members, in, most)
	}
	divide(Partitions*width, members, all, most)
	return most
}

// divide shares total by weight among some of the members. On entry shares
// holds the most that each may get.
func divide(total int, members []Member, among []int, shares []float64) {
	weight := func(i int) float64 { return float64(members[i].Weight) }
	left, weights := float64(total), 0.0
	for _, i := range among {
		weights += weight(i)
	}
	firstToFill := func(a, b int) int { return cmp.Compare(shares[a]/weight(a), shares[b]/weight(b)) }
	for _, i := range slices.SortedStableFunc(slices.Values(among), firstToFill) {
		shares[i] = min(shares[i], left*weight(i)/weights)
		left, weights = left-shares[i], weights-weight(i)
	}
}

// roundShares turns shares into whole quotas that some table can meet. It
// rounds up where that overshoots least, and then where more is held already.
func roundShares(shares []float64, z zoning, width int, held []int) []int {
	// Equal shares come out of divide a rounding error apart.
	const noise = 1e-9
	quotas, inZone := make([]int, len(shares)), make([]int, len(z.members))
	left := Partitions * width
	give := func(i, replicas int) {
		quotas[i] += replicas
		inZone[z.of[i]] += replicas
		left -= replicas
	}
	for i, share := range shares {
		give(i, int(share+noise))
	}
	for left > 0 {
		best, least := -1, 0.0
		for i, share := range shares {
			if quotas[i] == Partitions || inZone[z.of[i]] == z.capacity(z.of[i]) {
				continue
			}
			over := float64(quotas[i]+1) / share
			if best < 0 || over < least-noise || over < least+noise && held[i] > held[best] {
				best, least = i, over
			}
		}
		give(best, 1)
	}
	return quotas
}
