package ring

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustPlan(t failer, previous *Table, members []Member, n int) *Table {
	t.Helper()
	table, err := Plan(previous, members, n)
	if err != nil {
		t.Fatalf("Plan: %v", err)
	}
	return table
}

// cluster deals count members out over the zones in turn.
func cluster(seed uint64, count, zones, maxWeight int) []Member {
	random := rand.New(rand.NewPCG(seed, 0))
	members := make([]Member, count)
	for i := range members {
		members[i] = Member{ID(random.Uint64()), fmt.Sprint("zone", i%zones), 1 + random.IntN(maxWeight)}
	}
	return members
}

func zoneCap(members []Member, n int) int {
	for limit := 1; ; limit++ {
		taken, room := map[string]int{}, 0
		for _, m := range members {
			if taken[m.Zone]++; taken[m.Zone] <= limit {
				room++
			}
		}
		if room >= min(n, len(members)) {
			return limit
		}
	}
}

// pour finds the fair shares by another road than the planner's: it raises all
// members together by weight, and stops each when it or its zone is full.
func pour(members []Member, n int) map[ID]float64 {
	const dust = 1e-7
	shares, inZone := map[ID]float64{}, map[string]float64{}
	zoneFull := float64(Partitions * zoneCap(members, n))
	for left := float64(Partitions * min(n, len(members))); left > dust; {
		open := slices.DeleteFunc(slices.Clone(members), func(m Member) bool {
			return shares[m.ID] > Partitions-dust || inZone[m.Zone] > zoneFull-dust
		})
		weight, zoneWeight := 0.0, map[string]float64{}
		for _, m := range open {
			weight += float64(m.Weight)
			zoneWeight[m.Zone] += float64(m.Weight)
		}
		rise := left / weight
		for _, m := range open {
			rise = min(rise, (Partitions-shares[m.ID])/float64(m.Weight), (zoneFull-inZone[m.Zone])/zoneWeight[m.Zone])
		}
		for _, m := range open {
			shares[m.ID] += rise * float64(m.Weight)
			inZone[m.Zone] += rise * float64(m.Weight)
		}
		left -= rise * weight
	}
	return shares
}

// checkTable asserts what holds of every plan, and returns the highest load as
// a multiple of the fair share.
func checkTable(t failer, table *Table, members []Member, n int) (highest float64) {
	t.Helper()
	zones := map[ID]string{}
	for _, m := range members {
		zones[m.ID] = m.Zone
	}
	width, limit := min(n, len(members)), zoneCap(members, n)
	loads, firsts := map[ID]int{}, map[ID]int{}
	for p := range Partition(Partitions) {
		owners := table.Owners(p)
		if len(owners) != width {
			t.Fatalf("partition %d has owners %v, want %d", p, owners, width)
		}
		firsts[owners[0]]++
		for i, id := range owners {
			loads[id]++
			zone, member := zones[id]
			if !member || slices.Contains(owners[:i], id) {
				t.Fatalf("partition %d has a stranger or a repeat in %v", p, owners)
			}
			together := 0
			for _, other := range owners {
				if zones[other] == zone {
					together++
				}
			}
			if together > limit {
				t.Fatalf("partition %d has %d owners in %q, over the cap of %d", p, together, zone, limit)
			}
		}
	}
	for id, share := range pour(members, n) {
		load := float64(loads[id])
		if table.Load(id) != loads[id] {
			t.Fatalf("Load(%s) = %d, counted %d", id, table.Load(id), loads[id])
		}
		if load > max(1.05*share, share+1)+1e-6 || load < 0.9*share-1 {
			t.Fatalf("%s holds %v replicas, and its fair share is %.2f", id, load, share)
		}
		if math.Abs(float64(firsts[id])-load/float64(width)) >= 1 {
			t.Fatalf("%s is first in %d of its %v partitions, want 1 in %d", id, firsts[id], load, width)
		}
		highest = max(highest, load/share)
	}
	return highest
}

// moved counts the replicas that must be copied to get from one table to the other.
func moved(from, to *Table) (replicas int) {
	for p := range Partition(Partitions) {
		for _, id := range to.Owners(p) {
			if !from.Owns(id, p) {
				replicas++
			}
		}
	}
	return replicas
}

// shortfall is what members lack of their fair shares. It ignores which
// partitions a member may take, so no balanced plan need come down to it.
func shortfall(from *Table, members []Member) (replicas float64) {
	for id, share := range pour(members, from.N()) {
		replicas += max(0, share-float64(from.Load(id)))
	}
	return replicas
}

// mostShared is the largest part of its partitions that a member has in common
// with any one peer.
func mostShared(table *Table) (part float64) {
	shared := map[[2]ID]int{}
	for p := range Partition(Partitions) {
		for _, a := range table.Owners(p) {
			for _, b := range table.Owners(p) {
				if a != b {
					shared[[2]ID{a, b}]++
				}
			}
		}
	}
	for pair, count := range shared {
		part = max(part, float64(count)/float64(table.Load(pair[0])))
	}
	return part
}
