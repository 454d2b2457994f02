package simnet

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

// A Network connects hosts. It is safe for concurrent use.
type Network struct {
	seed uint64

	// mu guards everything in the network, including its hosts and connections.
	mu       sync.Mutex
	machines map[netip.Addr]*machine
	names    map[string]*machine
	routes   map[pair]*route
	pipes    map[*pipe]struct{}
	faults   map[pair]conditions
	sides    map[*machine]int
	changed  chan struct{} // closed and replaced whenever a fault starts or ends
}

// A machine is what stays of a host across power cuts.
type machine struct {
	ip     netip.Addr
	host   *Host // the latest incarnation
	leader *machine
	paused bool
}

type pair struct{ from, to *machine }

// A route carries traffic in one direction between two machines.
type route struct {
	pair
	conditions
	random *rand.Rand
	sent   int64
}

// New returns a network with no hosts and no faults. The seed decides which
// packets [Network.Lose] drops.
func New(seed uint64) *Network {
	return &Network{
		seed:     seed,
		machines: map[netip.Addr]*machine{},
		names:    map[string]*machine{},
		routes:   map[pair]*route{},
		pipes:    map[*pipe]struct{}{},
		faults:   map[pair]conditions{},
		sides:    map[*machine]int{},
		changed:  make(chan struct{}),
	}
}

// Host returns the latest incarnation of the machine at ip, and adds the
// machine if it is new. It panics if ip is not an IP address.
func (n *Network) Host(ip string) *Host {
	addr := netip.MustParseAddr(ip).Unmap()
	n.mu.Lock()
	defer n.mu.Unlock()
	m := n.machines[addr]
	if m == nil {
		m = &machine{ip: addr}
		m.host = newHost(n, m)
		n.machines[addr] = m
	}
	return m.host
}

// Name makes name resolve to h, in place of any host it resolved to before.
func (n *Network) Name(name string, h *Host) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[name] = h.machine
}

// Sent returns how many bytes, in streams and packets, one machine has sent to
// another, whether or not they arrived.
func (n *Network) Sent(from, to *Host) int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.route(from.machine, to.machine).sent
}

func (n *Network) route(from, to *machine) *route {
	p := pair{from, to}
	r := n.routes[p]
	if r == nil {
		// Each route draws from its own source, so that traffic elsewhere
		// does not change its losses.
		source := rand.NewPCG(n.seed, xxh3.HashString(from.ip.String()+">"+to.ip.String()))
		r = &route{pair: p, conditions: n.conditions(p), random: rand.New(source)}
		n.routes[p] = r
	}
	return r
}

// open reports whether a stream's bytes can travel the route now.
func (r *route) open() bool {
	return !r.cut && r.loss < 1 && !r.from.paused && !r.to.paused
}

func (r *route) drops() bool { return r.loss > 0 && r.random.Float64() < r.loss }

const (
	firstRetransmission = 200 * time.Millisecond
	maxRetransmissions  = 6
)

// transit draws how long one write to a stream takes to arrive.
func (r *route) transit() time.Duration {
	d := r.delay
	for try := 0; try < maxRetransmissions && r.drops(); try++ {
		d += firstRetransmission << try
	}
	return d
}
