package nemesis

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Config describes the schedule to plan. Only Nodes is required.
type Config struct {
	Seed  uint64
	Nodes int
	// Duration is the length of the schedule. The default is a minute.
	Duration time.Duration
	// Kinds are the faults to choose from, AllKinds by default. A single node
	// is spared the network's, the loss of data and changes of members, and of two
	// nodes neither goes.
	Kinds []Kind
	// Storm is the longest that faults go on without a break. The default is 15
	// seconds, in which gossip gives a silent node up for dead.
	Storm time.Duration
	// Calm is the break after every second storm; the other breaks are short. A
	// dozen epochs of calm let tombstones be purged. The default is Storm.
	Calm time.Duration
}

const (
	// tick is the unit of a schedule's times.
	tick = time.Millisecond
	// shortest is the least Duration and Storm, which leaves ticks to choose from.
	shortest       = 100 * tick
	faultsPerStorm = 5
)

// Plan returns the schedule for a config.
func Plan(config Config) (Schedule, error) {
	config.Duration, config.Storm = cmp.Or(config.Duration, time.Minute), cmp.Or(config.Storm, 15*time.Second)
	config.Calm = cmp.Or(config.Calm, config.Storm)
	if config.Nodes < 1 {
		return Schedule{}, fmt.Errorf("nemesis: there must be at least one node, not %d", config.Nodes)
	}
	if min(config.Duration, config.Storm, config.Calm) < shortest {
		return Schedule{}, fmt.Errorf("nemesis: the duration (%v), storm (%v) and calm (%v) must each be at least %v", config.Duration, config.Storm, config.Calm, shortest)
	}
	kinds, err := config.usableKinds()
	if err != nil {
		return Schedule{}, err
	}
	p := planner{rand: rand.New(rand.NewPCG(config.Seed, 0)), nodes: config.Nodes, kinds: kinds}
	s := Schedule{Seed: config.Seed, Duration: config.Duration}
	longest := min(config.Storm, config.Duration*4/5)
	start := p.between(longest/20, longest/5)
	for n := 1; start+longest/4 <= config.Duration; n++ {
		end := min(start+p.between(longest/4, longest), config.Duration)
		s.Faults = append(s.Faults, p.storm(start, end)...)
		if start = end + p.between(tick, min(config.Calm, longest)/4); n%2 == 0 {
			start = end + config.Calm
		}
	}
	return s, nil
}

func (c Config) usableKinds() ([]Kind, error) {
	for _, k := range c.Kinds {
		if !slices.Contains(AllKinds(), k) {
			return nil, fmt.Errorf("nemesis: there is no fault %q; the kinds are %v", k, AllKinds())
		}
	}
	kinds := slices.DeleteFunc(AllKinds(), func(k Kind) bool {
		return len(c.Kinds) > 0 && !slices.Contains(c.Kinds, k) || c.Nodes < k.fewestNodes()
	})
	if len(kinds) == 0 {
		return nil, fmt.Errorf("nemesis: the faults %v need more than %s", c.Kinds, []string{"one node", "two nodes"}[c.Nodes-1])
	}
	return kinds, nil
}

type planner struct {
	rand  *rand.Rand
	nodes int
	kinds []Kind
	deck  []Kind
}

// draw deals from a shuffled deck, so that no kind is left out for long.
// Partitions, crashes and joins, which have the most shapes, are in it three times.
func (p *planner) draw() Kind {
	if len(p.deck) == 0 {
		for _, k := range p.kinds {
			if p.deck = append(p.deck, k); k == Partition || k == Crash || k == Join {
				p.deck = append(p.deck, k, k)
			}
		}
		p.rand.Shuffle(len(p.deck), func(i, j int) { p.deck[i], p.deck[j] = p.deck[j], p.deck[i] })
	}
	k := p.deck[0]
	p.deck = p.deck[1:]
	return k
}

func (p *planner) between(low, high time.Duration) time.Duration {
	return (low + time.Duration(p.rand.Int64N(int64(high-low)+1))).Truncate(tick)
}

// magnitude is between, with each power of ten equally likely.
func (p *planner) magnitude(low, high time.Duration) time.Duration {
	return time.Duration(float64(low) * math.Pow(float64(high)/float64(low), p.rand.Float64())).Round(tick)
}

func (p *planner) storm(start, end time.Duration) []Fault {
	length := end - start
	s := &draft{start: start, end: end, heal: p.between(end-length/4, end), nodes: p.nodes}
	kinds := make([]Kind, 2+p.rand.IntN(faultsPerStorm-1))
	for n := range kinds {
		kinds[n] = p.draw()
	}
	kinds = p.changeMembers(kinds, s)
	changes := s.changes()
	for n, k := range kinds {
		f := p.fault(k, s.nodes)
		switch {
		case len(changes) > 0 && p.rand.IntN(4) > 0:
			f.Start = p.soonAfter(changes[p.rand.IntN(len(changes))], s)
		case n == 0:
			f.Start = start
		default:
			f.Start = p.between(start, start+length*2/3)
		}
		switch {
		case k.Network():
			f.End = s.heal
		case k.Destroys():
			f.End = end
		default:
			f.End = p.between(f.Start+tick, end)
		}
		s.add(f)
	}
	slices.SortStableFunc(s.faults, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
	return s.faults
}

// clashes reports whether two faults cannot be in one storm.
func (f Fault) clashes(g Fault) bool {
	if f.Kind.Destroys() && g.Kind.Destroys() {
		return true
	}
	rivals := f.Kind.halts() && g.Kind.halts() || f.Kind == g.Kind && !f.Kind.Network() ||
		f.Kind == Leave && g.Kind == Replace || f.Kind == Replace && g.Kind == Leave
	return rivals && f.Start <= g.End && g.Start <= f.End &&
		slices.ContainsFunc(f.Nodes, func(i int) bool { return slices.Contains(g.Nodes, i) })
}

// fault chooses the victims and the strength of a fault.
func (p *planner) fault(kind Kind, nodes int) Fault {
	order := p.rand.Perm(nodes)
	f := Fault{Kind: kind, Nodes: order[:1]}
	switch kind {
	case Partition:
		if nodes > 2 && p.rand.IntN(3) == 0 {
			order = order[1:] // that node is a bridge
		}
		side := 1 + p.rand.IntN(len(order)/2)
		f.Nodes, f.Peers = order[:side], order[side:]
	case Cut, Delay, Lose:
		if f.Peers = order[1 : 2+p.rand.IntN(nodes-1)]; p.rand.IntN(2) == 0 {
			f.Nodes, f.Peers = f.Peers, f.Nodes
		}
	case LoseReplies:
		f.Peers = order[:1+p.rand.IntN(nodes)] // with the node itself, which stands for the clients beside it
	case Crash:
		f.Nodes = order[:[]int{1, 1, 1 + p.rand.IntN(nodes), nodes}[p.rand.IntN(4)]]
	}
	f.Nodes, f.Peers = slices.Sorted(slices.Values(f.Nodes)), slices.Sorted(slices.Values(f.Peers))
	switch kind {
	case Delay, SlowDisk:
		f.Amount = p.magnitude(10*time.Millisecond, 3*time.Second)
	case Skew:
		f.Amount = p.magnitude(100*time.Millisecond, 24*time.Hour) * time.Duration(1-2*p.rand.IntN(2))
	case Lose:
		f.Share = float64(5+p.rand.IntN(56)) / 100
	case Corrupt:
		f.Share = p.rand.Float64()
	}
	return f
}
