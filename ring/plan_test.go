package ring

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// movement is the replicas moved, over a bound that no balanced table can beat
// by more than rounding. The shortfall is quick to find, but zones can put it
// out of reach; the exact least is slow, so it is asked only when that matters.
func movement(from, to *Table, members []Member, limit float64) float64 {
	moves := float64(moved(from, to))
	if ratio := moves / shortfall(from, members); ratio <= limit {
		return ratio
	}
	return moves / float64(fewestMoves(from, members))
}

func TestGrowAndShrink(t *testing.T) {
	for zones := 1; zones <= 5; zones++ {
		for _, maxWeight := range []int{1, 3} {
			t.Run(fmt.Sprintf("zones=%d,weights=%d", zones, maxWeight), func(t *testing.T) {
				seed := uint64(10*zones + maxWeight)
				members, random := cluster(seed, 50, zones, maxWeight), rand.New(rand.NewPCG(seed, 1))
				table := mustPlan(t, nil, members[:3], 3)
				var load, join, leave float64
				change := func(to []Member, limit float64) float64 {
					next := mustPlan(t, table, to, 3)
					highest := checkTable(t, next, to, 3)
					ratio := movement(table, next, to, limit)
					if highest > 1.05+1e-9 || ratio > limit {
						t.Fatalf("at %d members: load %.3f of fair, moved %.3f of the least", len(to), highest, ratio)
					}
					table, load = next, max(load, highest)
					return ratio
				}
				for size := 4; size <= len(members); size++ {
					join = max(join, change(members[:size], 1.2))
				}
				shared := mostShared(table)
				if shared > 0.4 {
					t.Errorf("a member shares %.0f%% of its partitions with one peer", 100*shared)
				}
				for len(members) > 3 {
					i := random.IntN(len(members))
					members = slices.Delete(members, i, i+1)
					leave = max(leave, change(members, 1.3))
				}
				t.Logf("worst load %.3f, join %.3f, leave %.3f, shared with one peer %.2f", load, join, leave, shared)
			})
		}
	}
}

func TestSeveralChangesAtOnce(t *testing.T) {
	worst := 0.0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		all := cluster(seed, 8+random.IntN(23), 1+int(seed%5), 3)
		joiners, leavers := random.IntN(5), 1+random.IntN(4)
		before := mustPlan(t, nil, all[joiners:], 3)
		members := slices.Clone(all[:len(all)-leavers])
		members[len(members)-1].Weight = 1 + random.IntN(4)
		after := mustPlan(t, before, members, 3)
		checkTable(t, after, members, 3)
		ratio := movement(before, after, members, 1.2)
		if worst = max(worst, ratio); ratio > 1.2 {
			t.Errorf("seed %d: moved %.3f of the least", seed, ratio)
		}
	}
	t.Logf("worst %.3f", worst)
}

func TestAnyHistoryKeepsTheInvariants(t *testing.T) {
	member := rapid.Custom(func(t *rapid.T) Member {
		return Member{
			ID:     ID(rapid.IntRange(1, 16).Draw(t, "id")),
			Zone:   rapid.SampledFrom([]string{"", "a", "b", "c", "d"}).Draw(t, "zone"),
			Weight: rapid.IntRange(1, MaxWeight).Draw(t, "weight"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		var table *Table
		for range 2 {
			members := rapid.SliceOfNDistinct(member, 1, 12, func(m Member) ID { return m.ID }).Draw(t, "members")
			n := rapid.IntRange(1, MaxN).Draw(t, "n")
			table = mustPlan(t, table, members, n)
			checkTable(t, table, members, n)
			if again := mustPlan(t, table, members, n); !reflect.DeepEqual(again, table) {
				t.Fatalf("planning again for the same members changed the table (%d replicas moved)", moved(table, again))
			}
		}
	})
}

func TestLargestCluster(t *testing.T) {
	members := cluster(1, MaxMembers, 9, MaxWeight)
	table := mustPlan(t, mustPlan(t, nil, members[:MaxMembers/2], MaxN), members, MaxN)
	checkTable(t, table, members, MaxN)
	b, err := table.MarshalBinary()
	if err != nil || len(b) != maxTableSize {
		t.Fatalf("encoded to %d bytes (%v), want %d", len(b), err, maxTableSize)
	}
	checkRoundTrip(t, table)
}

func TestPlanIgnoresOrderAndLeavesItsArgumentsAlone(t *testing.T) {
	members := cluster(2, 12, 4, 3)
	previous := mustPlan(t, nil, members[3:], 3)
	want := mustPlan(t, previous, members, 3)
	for seed := range uint64(5) {
		rand.New(rand.NewPCG(seed, 3)).Shuffle(len(members), reflect.Swapper(members))
		given := slices.Clone(members)
		if got := mustPlan(t, previous, given, 3); !reflect.DeepEqual(got, want) || !slices.Equal(given, members) {
			t.Fatalf("shuffle %d changed the table, or Plan changed the members", seed)
		}
	}
	if !reflect.DeepEqual(previous, mustPlan(t, nil, cluster(2, 12, 4, 3)[3:], 3)) {
		t.Error("Plan changed the previous table")
	}
}

func TestFewerMembersThanReplicas(t *testing.T) {
	members := []Member{{9, "a", 1}, {4, "a", MaxWeight}}
	table := mustPlan(t, nil, members, 3)
	checkTable(t, table, members, 3)
	if table.N() != 3 || !slices.Equal(table.Members(), []ID{4, 9}) {
		t.Errorf("N = %d and members = %v", table.N(), table.Members())
	}
	if table.Load(4) != Partitions || table.Load(9) != Partitions || !table.Owns(9, 0) {
		t.Errorf("loads are %d and %d, want everything on both", table.Load(4), table.Load(9))
	}
	if table.Load(5) != 0 || table.Owns(5, 0) {
		t.Error("a stranger owns something")
	}
}

func TestFirstOwnerDownSpreadsItsKeys(t *testing.T) {
	table := mustPlan(t, nil, cluster(3, 3, 1, 1), 3)
	pairs := map[[2]ID]int{}
	for p := range Partition(Partitions) {
		pairs[[2]ID(table.Owners(p))]++
	}
	for pair, count := range pairs {
		if fair := Partitions / 6; count > fair*5/4 {
			t.Errorf("%v lead %d partitions, and about %d is fair", pair, count, fair)
		}
	}
}

func TestJoinDisturbsLittle(t *testing.T) {
	members := cluster(4, 12, 1, 1)
	before := mustPlan(t, nil, members[:10], 3)
	after := mustPlan(t, before, members, 3)
	newFirsts := 0
	for p := range Partition(Partitions) {
		if after.Owners(p)[0] != before.Owners(p)[0] {
			newFirsts++
		}
		if after.Owns(members[10].ID, p) && after.Owns(members[11].ID, p) {
			t.Fatalf("partition %d changes two owners at once", p)
		}
	}
	if least := Partitions * 2 / 12; newFirsts > 2*least {
		t.Errorf("%d partitions have a new first owner, where %d must", newFirsts, least)
	}
}

func TestPlanRefusesBadInput(t *testing.T) {
	one := []Member{{1, "", 1}}
	for _, c := range []struct {
		members []Member
		n       int
		want    string
	}{
		{one, 0, "from 1 to 7"},
		{one, MaxN + 1, "from 1 to 7"},
		{nil, 3, "from 1 to 256"},
		{cluster(5, MaxMembers+1, 1, 1), 3, "from 1 to 256"},
		{[]Member{{0, "", 1}}, 3, "reserved"},
		{[]Member{{1, "a", 1}, {2, "a", 1}, {1, "b", 2}}, 3, "0000000000000001 is listed twice"},
		{[]Member{{1, "", 0}}, 3, "from 1 to 100"},
		{[]Member{{1, "", MaxWeight + 1}}, 3, "from 1 to 100"},
	} {
		if _, err := Plan(nil, c.members, c.n); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d members, N=%d: got %v, want %q", len(c.members), c.n, err, c.want)
		}
	}
}

func BenchmarkPlanJoin(b *testing.B) {
	for _, size := range []int{5, 50, MaxMembers} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			members := cluster(6, size, 4, 3)
			previous := mustPlan(b, nil, members[1:], 3)
			for b.Loop() {
				mustPlan(b, previous, members, 3)
			}
		})
	}
}
