package nemesis

import (
	"slices"
	"time"
)

// fewest is how many of the first nodes stay in every storm. With them, a member
// that dies leaves a majority, and a write with two copies keeps one.
const fewest = 2

// A draft is the plan of one storm, as far as it has come.
type draft struct {
	start, end time.Duration
	// heal is when the network's faults end.
	heal time.Duration
	// latency is that of every link, from start to heal.
	latency time.Duration
	// nodes counts the first nodes, and those that join.
	nodes  int
	faults []Fault
}

func (s *draft) changes() []Fault {
	return slices.DeleteFunc(slices.Clone(s.faults), func(f Fault) bool { return !f.Kind.Changes() })
}

// soonAfter is a time at which a change that f began may be at any stage. It
// takes a few round trips to agree on one, and a hundred or so to move the data.
func (p *planner) soonAfter(f Fault, s *draft) time.Duration {
	trip, begins := 2*max(s.latency, tick), f.Start
	if f.Kind == Remove && p.rand.IntN(4) > 0 {
		begins += 2 * time.Second // in which the members find that the node is silent
	}
	return min(begins+p.magnitude(5*trip, 150*trip), s.end-(s.end-s.start)/4-2*tick).Truncate(tick)
}

// changeMembers plans the changes among a storm's kinds. It returns the other
// kinds, with more that are worth trying during a change.
func (p *planner) changeMembers(kinds []Kind, s *draft) []Kind {
	if !slices.ContainsFunc(kinds, Kind.Changes) {
		return kinds
	}
	may := func(k Kind, inFour int) bool { return slices.Contains(p.kinds, k) && p.rand.IntN(4) < inFour }
	// On a network with no latency, the stages of a change pass in an instant, and
	// no fault falls between them.
	if may(Delay, 3) {
		s.latency = p.magnitude(3*tick, 30*tick)
	}
	// Joins come first, since the other faults may befall the joiners.
	for _, kind := range []Kind{Join, Leave, Remove, Replace} {
		for _, k := range kinds {
			if k == kind {
				p.change(k, s)
			}
		}
	}
	if s.nodes > p.nodes && may(Remove, 1) {
		join := s.faults[0]
		s.add(Fault{Kind: Remove, Nodes: join.Nodes, Start: p.soonAfter(join, s), End: s.end})
	}
	if s.latency > 0 {
		all := slices.Sorted(slices.Values(p.rand.Perm(s.nodes)))
		s.add(Fault{Kind: Delay, Nodes: all, Peers: all, Start: s.start, End: s.heal, Amount: s.latency})
	}
	if kinds = slices.DeleteFunc(kinds, Kind.Changes); may(Crash, 3) {
		kinds = append(kinds, Crash)
	}
	return kinds
}

// change adds a change of members to a storm, unless too few would stay.
func (p *planner) change(kind Kind, s *draft) {
	f := Fault{Kind: kind, Nodes: []int{p.rand.IntN(p.nodes)}, Start: p.between(s.start, s.start+(s.end-s.start)/2), End: s.end}
	earlier := s.changes()
	if len(earlier) > 0 && p.rand.IntN(4) > 0 {
		other := earlier[p.rand.IntN(len(earlier))]
		if f.Start = p.soonAfter(other, s); p.rand.IntN(2) == 0 {
			f.Nodes = other.Nodes
		}
	}
	if kind == Join {
		f.Nodes, f.Share = []int{s.nodes}, p.rand.Float64()
	}
	going := map[int]bool{}
	for _, g := range append(earlier, f) {
		if g.Nodes[0] < p.nodes {
			going[g.Nodes[0]] = true
		}
	}
	if p.nodes-len(going) >= fewest && s.add(f) && kind == Join {
		s.nodes++
	}
}

func (s *draft) add(f Fault) (added bool) {
	if added = !slices.ContainsFunc(s.faults, f.clashes); added {
		s.faults = append(s.faults, f)
	}
	return added
}

// fewestNodes is the size of the smallest cluster that can suffer the kind.
func (k Kind) fewestNodes() int {
	switch {
	case k.Changes() && k != Join:
		return fewest + 1
	case k.Network() || k.Destroys() || k == Join:
		return 2
	}
	return 1
}
