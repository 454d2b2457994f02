package plan

import (
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/ring"
)

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(a, b) }

func level(name string) Level {
	for _, l := range Levels() {
		if l.Name == name {
			return l
		}
	}
	panic(name)
}

func TestThreeOfAFewCheapMachines(t *testing.T) {
	for nodes, want := range map[int]float64{2: 0, 3: 0.729, 4: 0.9477, 5: 0.99144} {
		c := Cluster{Nodes: nodes, N: 3, Uptime: 0.9}
		exact := c.AtLeast(3)
		if !near(exact.Up, want) || !near(exact.Down, 1-want) {
			t.Errorf("3 of %d: %+v, want %v", nodes, exact, want)
		}
		s, err := c.SimulateAtLeast(t.Context(), 3, 100_000, rand.New(rand.NewPCG(1, 1)))
		if err != nil || !s.Agrees(exact) {
			t.Errorf("3 of %d: sampled %+v, %v; want %v ± %v", nodes, s, err, want, s.Margin(exact))
		}
		if wrong := (Chance{want - 0.02, 1.02 - want}); want > 0 && s.Agrees(wrong) {
			t.Errorf("3 of %d: the sample also agrees with %v", nodes, wrong.Up)
		}
	}
}

// enumerate adds up every way for the machines and zones to be up and down.
func enumerate(c Cluster, l Level) (down float64) {
	weight := func(up, of int, p float64) float64 {
		k := bits.OnesCount(uint(up))
		return math.Pow(p, float64(k)) * math.Pow(1-p, float64(of-k))
	}
	table, counted := c.table(), map[int]int{}
	for p := range ring.Partition(ring.Partitions) {
		mask := 0
		for _, id := range table.Members() {
			if l.Sloppy || table.Owns(id, p) {
				mask |= 1 << (id - 1)
			}
		}
		counted[mask]++
	}
	for zones := range 1 << c.Zones {
		powered := 0
		for i := range c.Nodes {
			if c.Zones == 0 || zones>>(i%c.Zones)&1 == 1 {
				powered |= 1 << i
			}
		}
		for machines := range 1 << c.Nodes {
			w := weight(zones, c.Zones, c.ZoneUptime) * weight(machines, c.Nodes, c.Uptime)
			for mask, partitions := range counted {
				if bits.OnesCount(uint(mask&machines&powered)) < c.Need(l) {
					down += w * float64(partitions) / ring.Partitions
				}
			}
		}
	}
	return down
}

func TestFiguresEqualAnEnumerationAndAgreeWithTheTally(t *testing.T) {
	requests := 4000
	if testing.Short() {
		requests = 400
	}
	rapid.Check(t, func(rt *rapid.T) {
		uptime := rapid.SampledFrom([]float64{0, 0.3, 0.5, 0.8, 0.9, 0.999999, 1})
		c := Cluster{
			Nodes: rapid.IntRange(1, 8).Draw(rt, "nodes"), N: rapid.IntRange(1, ring.MaxN).Draw(rt, "n"), Uptime: uptime.Draw(rt, "uptime"),
			Zones: rapid.IntRange(0, 4).Draw(rt, "zones"), ZoneUptime: uptime.Draw(rt, "zone uptime"),
		}
		l := rapid.SampledFrom(Levels()).Draw(rt, "level")
		got := c.Serves(l)
		if want := enumerate(c, l); !near(got.Down, want) || !near(got.Up+got.Down, 1) {
			rt.Fatalf("got %+v, want a Down of %v", got, want)
		}
		if s, err := c.SimulateServes(t.Context(), l, requests, rand.New(rand.NewPCG(1, 2))); err != nil || !s.Agrees(got) {
			rt.Fatalf("got %+v, but sampled %+v, %v", got, s, err)
		}
	})
}

func TestAThousandNodesKeepTheirPrecision(t *testing.T) {
	const nodes = 1000
	for _, need := range []int{600, 850, 900, 1000} {
		// In whole numbers: the ways for fewer than need to be up, out of 10^1000.
		ways := new(big.Int)
		for k := range int64(need) {
			term := new(big.Int).Exp(big.NewInt(9), big.NewInt(k), nil)
			ways.Add(ways, term.Mul(term, new(big.Int).Binomial(nodes, k)))
		}
		all := new(big.Int).Exp(big.NewInt(10), big.NewInt(nodes), nil)
		down, _ := new(big.Rat).SetFrac(ways, all).Float64()
		up, _ := new(big.Rat).SetFrac(ways.Sub(all, ways), all).Float64()
		if got := (Cluster{Nodes: nodes, N: 3, Uptime: 0.9}).AtLeast(need); !near(got.Down, down) || !near(got.Up, up) {
			t.Errorf("%d of %d: %+v, want %v and %v", need, nodes, got, up, down)
		}
	}
}

func TestLeast(t *testing.T) {
	for _, tc := range []struct {
		uptime, target float64
		level          string
		n, nodes       int
		reached        bool
	}{
		{0.99, 0.99999, "quorum", 5, 5, true},
		{0.9, 0.99999, "one", 5, 5, true}, // a tie
		{0.9, 0.99999, "quorum", 7, 7, false},
		{0.9, 0.99999, "all", 1, 1, false},
		{0.9, 0.99999, "sloppy quorum", 3, 7, true},
		{0.999, 0.99, "any", 3, 3, true},
	} {
		got, reached := Cluster{N: 3, Uptime: tc.uptime}.Least(level(tc.level), tc.target)
		if got.N != tc.n || got.Nodes != tc.nodes || reached != tc.reached {
			t.Errorf("%+v: got %+v, %t", tc, got, reached)
		}
	}
}

func TestFresh(t *testing.T) {
	for _, tc := range []struct {
		nodes       int
		read, write string
		want        bool
	}{
		{5, "quorum", "quorum", true}, {5, "one", "all", true}, {5, "one", "quorum", false}, {5, "all", "any", false},
		{5, "sloppy quorum", "all", false}, {3, "sloppy quorum", "sloppy quorum", true}, {1, "one", "one", true},
	} {
		if got := (Cluster{Nodes: tc.nodes, N: 3}).Fresh(level(tc.read), level(tc.write)); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}
