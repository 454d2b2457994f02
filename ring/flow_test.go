package ring

import "math"

// fewestMoves is the exact least number of replicas that any table must copy to
// keep the zone cap and hold every member to 1.05 of its fair share. It is a
// minimum-cost flow: source, partition, zone of the partition, member, sink.
func fewestMoves(from *Table, members []Member) int {
	g := new(network)
	source, sink := g.node(), g.node()
	nodes, shares := map[ID]int{}, pour(members, from.N())
	for _, m := range members {
		nodes[m.ID] = g.node()
		g.link(nodes[m.ID], sink, int(max(1.05*shares[m.ID], math.Ceil(shares[m.ID]-1e-6))), 0)
	}
	limit := zoneCap(members, from.N())
	for p := range Partition(Partitions) {
		partition, zones := g.node(), map[string]int{}
		g.link(source, partition, min(from.N(), len(members)), 0)
		for _, m := range members {
			if zones[m.Zone] == 0 {
				zones[m.Zone] = g.node()
				g.link(partition, zones[m.Zone], limit, 0)
			}
			cost := 1
			if from.Owns(m.ID, p) {
				cost = 0
			}
			g.link(zones[m.Zone], nodes[m.ID], 1, cost)
		}
	}
	return g.cheapestFlow(source, sink)
}

type arc struct{ to, room, cost int }

// In a network, arcs i and i^1 are each other's reverse.
type network struct {
	arcs []arc
	out  [][]int
}

func (g *network) node() int {
	g.out = append(g.out, nil)
	return len(g.out) - 1
}

func (g *network) link(from, to, room, cost int) {
	g.out[from], g.out[to] = append(g.out[from], len(g.arcs)), append(g.out[to], len(g.arcs)+1)
	g.arcs = append(g.arcs, arc{to, room, cost}, arc{from, 0, -cost})
}

func (g *network) distances(source int) []int {
	far := make([]int, len(g.out))
	for i := range far {
		far[i] = math.MaxInt
	}
	far[source] = 0
	for queue := []int{source}; len(queue) > 0; queue = queue[1:] {
		for _, i := range g.out[queue[0]] {
			if a := g.arcs[i]; a.room > 0 && far[queue[0]]+a.cost < far[a.to] {
				far[a.to] = far[queue[0]] + a.cost
				queue = append(queue, a.to)
			}
		}
	}
	return far
}

func (g *network) cheapestFlow(source, sink int) (cost int) {
	for far := g.distances(source); far[sink] != math.MaxInt; far = g.distances(source) {
		closed := make([]bool, len(g.out))
		var push func(at int) bool
		push = func(at int) bool {
			if at == sink {
				return true
			}
			closed[at] = true
			for _, i := range g.out[at] {
				if a := g.arcs[i]; a.room > 0 && !closed[a.to] && far[at]+a.cost == far[a.to] && push(a.to) {
					g.arcs[i].room--
					g.arcs[i^1].room++
					closed[at] = false
					return true
				}
			}
			return false
		}
		for push(source) {
			cost += far[sink]
		}
	}
	return cost
}
