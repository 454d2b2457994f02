package nemesis

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Kind is a sort of fault.
type Kind string

// The kinds, and what each does with the fields of its Fault.
const (
	Partition   Kind = "partition"    // no traffic between Nodes and Peers; a node in neither is a bridge
	Cut         Kind = "cut"          // no traffic from Nodes to Peers
	Delay       Kind = "delay"        // traffic from Nodes to Peers takes Amount
	Lose        Kind = "lose"         // Share of the packets from Nodes to Peers are lost
	LoseReplies Kind = "lose-replies" // Nodes hear requests from Peers, who hear no reply
	Crash       Kind = "crash"        // Nodes, which may be all, die without warning and start again later
	Restart     Kind = "restart"      // a node stops cleanly and starts again later
	Pause       Kind = "pause"        // a node freezes
	Wipe        Kind = "wipe"         // a node loses all its data
	Corrupt     Kind = "corrupt"      // one record of a node is damaged; Share picks which
	Skew        Kind = "skew"         // a node's wall clock is off by Amount
	SlowDisk    Kind = "slow-disk"    // each of a node's syncs takes Amount
	FillDisk    Kind = "fill-disk"    // a node has too little space to take writes
	Join        Kind = "join"         // a new node, numbered after the others, joins; Share picks its weight. Mending has it leave
	Leave       Kind = "leave"        // a running node leaves. Mending has a blank one join under its number
	Remove      Kind = "remove"       // a node dies for good, and is declared lost. It is mended as Leave is
	Replace     Kind = "replace"      // a node dies for good, and a blank one of its name replaces it
)

// AllKinds returns every kind.
func AllKinds() []Kind { return append(Kinds(), Join, Leave, Remove, Replace) }

// Kinds returns the kinds that leave the members as they are.
func Kinds() []Kind {
	return []Kind{Partition, Cut, Delay, Lose, LoseReplies, Crash, Restart, Pause, Wipe, Corrupt, Skew, SlowDisk, FillDisk}
}

// Network reports whether the kind acts on the links between nodes.
func (k Kind) Network() bool {
	return slices.Contains([]Kind{Partition, Cut, Delay, Lose, LoseReplies}, k)
}

// Destroys reports whether the kind destroys synced data.
func (k Kind) Destroys() bool { return k == Wipe || k == Corrupt || k == Remove || k == Replace }

// Changes reports whether the kind changes who the members are.
func (k Kind) Changes() bool { return k == Join || k == Leave || k == Remove || k == Replace }

// halts reports whether the kind stops or freezes a node, if only for a moment.
func (k Kind) halts() bool {
	return k == Crash || k == Restart || k == Pause || k == Wipe || k == Corrupt
}

// A Fault is one thing done to a cluster, whose nodes are numbered from 0.
type Fault struct {
	Kind Kind
	// Start and End count from the start of the schedule.
	Start, End   time.Duration
	Nodes, Peers []int
	Amount       time.Duration
	Share        float64 // from 0 to below 1
}

// A Link is one direction between two nodes.
type Link struct{ From, To int }

// Links returns the directions that a network fault acts on.
func (f Fault) Links() (links []Link) {
	for _, node := range f.Nodes {
		for _, peer := range f.Peers {
			if node != peer || f.Kind == LoseReplies {
				links = append(links, Link{node, peer})
			}
			if f.Kind == Partition {
				links = append(links, Link{peer, node})
			}
		}
	}
	return links
}

func (f Fault) String() string {
	return string(f.Kind) + " " + f.detail(func(i int) string { return fmt.Sprint("n", i) })
}

func (f Fault) detail(name func(int) string) string {
	nodes, peers := strings.Join(names(f.Nodes, name), ","), strings.Join(names(f.Peers, name), ",")
	switch f.Kind {
	case Partition:
		return nodes + " | " + peers
	case Cut, LoseReplies:
		return nodes + " -> " + peers
	case Delay:
		return fmt.Sprintf("%s -> %s by %v", nodes, peers, f.Amount)
	case Lose:
		return fmt.Sprintf("%.0f%% of %s -> %s", 100*f.Share, nodes, peers)
	case Skew, SlowDisk:
		return fmt.Sprintf("%s by %v", nodes, f.Amount)
	}
	return nodes
}

func names(nodes []int, name func(int) string) (list []string) {
	for _, i := range nodes {
		list = append(list, name(i))
	}
	return list
}

// A Schedule is a planned run.
type Schedule struct {
	Seed     uint64
	Duration time.Duration
	Faults   []Fault // in the order they start
}

// Skew returns the most by which the schedule makes any two settings of the
// wall clocks differ, for check.Options.
func (s Schedule) Skew() time.Duration {
	var behind, ahead time.Duration
	for _, f := range s.Faults {
		if f.Kind == Skew {
			behind, ahead = min(behind, f.Amount), max(ahead, f.Amount)
		}
	}
	return ahead - behind
}

// String gives the seed, then the faults one to a line.
func (s Schedule) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d: %d faults in %v", s.Seed, len(s.Faults), s.Duration)
	for _, f := range s.Faults {
		fmt.Fprintf(&b, "\n%9.3fs to %8.3fs  %v", f.Start.Seconds(), f.End.Seconds(), f)
	}
	return b.String()
}
