package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/chaos/simnet"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

// TB is the part of testing.TB that a cluster uses.
type TB interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Config describes a cluster. The zero value is three nodes with three replicas.
type Config struct {
	// Nodes is the number of members at first. With those that are added, there
	// can be 250.
	Nodes int
	// N is the number of replicas of the bucket "default".
	N int
	// Seed decides which packets are lost and what survives a power cut. Zero
	// picks one, which a failed test prints.
	Seed uint64
	// Logger gets the nodes' logs. By default there are none.
	Logger *slog.Logger
	// Configure may change node i's settings before each of its starts. They
	// are the production defaults, but for less memory, epochs of ten seconds
	// and, on real time, repair every second.
	Configure func(i int, config *node.Config)
}

const (
	maxNodes      = 250
	epochInterval = 10 * time.Second
	memoryBytes   = 16 << 20
)

// A Cluster is a set of running nodes, and the faults that can befall them.
type Cluster struct {
	t        TB
	config   Config
	tempo    tempo
	began    time.Time
	network  *simnet.Network
	dir      string
	machines atomic.Pointer[[]*machine]

	mu      sync.Mutex
	clients []*client.Client
	faults  []string
	newest  node.Outline
	severed bool // the network has faults that Heal would end
}

// A machine is a node's place, which outlasts its starts and stops.
type machine struct {
	name, ip, dir string
	// clientHost is beside the node, and outlives its crashes.
	clientHost *simnet.Host
	skew       atomic.Int64
	options    []Option
	joins      bool // it is no founder, and is told of the other members

	// Guarded by the cluster's lock.
	disk   *simdisk.Disk
	node   *node.Node // nil while stopped
	paused bool
	// admitted says that the node is no longer blank, and dismissed that it knows
	// it has been removed.
	admitted, dismissed bool
}

func (m *machine) addr() string { return net.JoinHostPort(m.ip, "7420") }

func start(t TB, config Config, tempo tempo) *Cluster {
	t.Helper()
	config.Nodes, config.N = cmp.Or(config.Nodes, 3), cmp.Or(config.N, node.DefaultN)
	config.Seed = cmp.Or(config.Seed, rand.Uint64())
	if config.Nodes < 1 || config.Nodes > maxNodes {
		t.Fatalf("chaos: a cluster has 1 to %d nodes, not %d", maxNodes, config.Nodes)
	}
	c := &Cluster{t: t, config: config, tempo: tempo, began: time.Now(), network: simnet.New(config.Seed)}
	c.dir = t.TempDir()
	c.machines.Store(new([]*machine))
	for range config.Nodes {
		c.build()
	}
	t.Cleanup(c.close)
	for i := range c.all() {
		c.boot(i)
	}
	ctx, cancel := context.WithTimeout(context.Background(), tempo.patience)
	defer cancel()
	if _, err := node.Init(ctx, strings.Split(c.Addrs(), ","), node.InitOptions{N: config.N, Network: c.all()[0].clientHost}); err != nil {
		t.Fatalf("chaos: cannot form the cluster: %v", err)
	}
	c.await("form", c.outOfContact)
	return c
}

// build adds a machine, and returns its number.
func (c *Cluster) build(options ...Option) int {
	c.t.Helper()
	i := len(c.all())
	if i == maxNodes {
		c.t.Fatalf("chaos: a cluster has at most %d nodes, counting those that were removed", maxNodes)
	}
	name := fmt.Sprint("n", i)
	m := &machine{
		name: name, ip: fmt.Sprint("127.0.1.", i+1), dir: filepath.Join(c.dir, name), options: options, joins: i >= c.config.Nodes,
		clientHost: c.network.Host(fmt.Sprint("127.0.2.", i+1)), disk: simdisk.New(c.config.Seed + uint64(i)),
	}
	c.network.Follow(m.clientHost, c.network.Host(m.ip))
	c.machines.Store(new(append(slices.Clip(c.all()), m)))
	return i
}

// all returns the machines, with those of removed nodes.
func (c *Cluster) all() []*machine { return *c.machines.Load() }

// boot starts node i, unless it knows that it has been removed.
func (c *Cluster) boot(i int) {
	c.t.Helper()
	m := c.all()[i]
	config := node.Config{
		Name: m.name, Dir: m.dir, Listen: m.addr(), Logger: c.config.Logger,
		MemoryBytes: memoryBytes, RepairInterval: c.tempo.repairInterval, EpochInterval: epochInterval,
		Network: c.network.PowerOn(c.network.Host(m.ip)), Files: c.Disk(i).Files(),
		Now: func() time.Time { return time.Now().Add(time.Duration(m.skew.Load())) },
	}
	if m.joins {
		for _, j := range c.Others(i) {
			config.Join = append(config.Join, c.machine(j).addr())
		}
	}
	if c.config.Configure != nil {
		c.config.Configure(i, &config)
	}
	for _, o := range m.options {
		o(&config)
	}
	n, err := node.Start(context.Background(), config)
	if err != nil && !errors.Is(err, node.ErrRemoved) {
		c.t.Fatalf("chaos: cannot start %s: %v", m.name, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m.node, m.dismissed = n, m.dismissed || err != nil
}

// takeNode marks node i as stopped, and returns it or nil.
func (c *Cluster) takeNode(i int) *node.Node {
	c.survey() // it may be the last to know the config
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.all()[i]
	n := m.node
	m.node, m.paused = nil, false
	return n
}

func (c *Cluster) close() {
	c.mu.Lock()
	clients, faults := c.clients, c.faults
	c.mu.Unlock()
	if c.t.Failed() {
		c.t.Logf("chaos: seed %d; faults:\n\t%s", c.config.Seed, cmp.Or(strings.Join(faults, "\n\t"), "none"))
	}
	var wg sync.WaitGroup
	for _, cl := range clients {
		wg.Go(func() { cl.Close() })
	}
	for i, m := range c.all() {
		if n := c.takeNode(i); n != nil {
			c.network.PowerOff(c.network.Host(m.ip))
			c.Disk(i).PowerCut() // the data is about to be thrown away
			wg.Go(func() { n.Close() })
		}
	}
	wg.Wait()
}

func (c *Cluster) machine(i int) *machine {
	c.t.Helper()
	if i < 0 || i >= len(c.all()) {
		c.t.Fatalf("chaos: there is no node %d; they are numbered 0 to %d", i, len(c.all())-1)
	}
	return c.all()[i]
}

// Config returns the cluster's settings, with the defaults filled in.
func (c *Cluster) Config() Config { return c.config }

// Name returns the name of node i.
func (c *Cluster) Name(i int) string {
	c.t.Helper()
	return c.machine(i).name
}

// Node returns node i, or nil while it is stopped.
func (c *Cluster) Node(i int) *node.Node {
	c.t.Helper()
	m := c.machine(i)
	c.mu.Lock()
	defer c.mu.Unlock()
	return m.node
}

// Disk returns the disk under node i's journal, for faults that have no method here.
func (c *Cluster) Disk(i int) *simdisk.Disk {
	c.t.Helper()
	m := c.machine(i)
	c.mu.Lock()
	defer c.mu.Unlock()
	return m.disk
}

// Network returns the network, for faults that have no method here.
func (c *Cluster) Network() *simnet.Network { return c.network }

// Host returns node i's place in Network.
func (c *Cluster) Host(i int) *simnet.Host {
	c.t.Helper()
	return c.network.Host(c.machine(i).ip)
}

// Addrs returns the members' addresses, for client.Dial with Dialer.
func (c *Cluster) Addrs() string {
	var addrs []string
	for _, i := range c.Members() {
		addrs = append(addrs, c.machine(i).addr())
	}
	return strings.Join(addrs, ",")
}

// Dialer puts a client on node i's side of the network, for a service under
// test that calls client.Dial itself.
func (c *Cluster) Dialer(i int) client.DialOption {
	c.t.Helper()
	return client.Dialer(c.machine(i).clientHost.Dial)
}

// Client returns a new client on node i's side of the network, which is closed
// with the cluster. It sends its requests to node i while that is healthy, so a
// test knows who coordinates; with client.Prefer("") it goes to each key's
// owners instead, as in production.
func (c *Cluster) Client(i int, options ...client.DialOption) *client.Client {
	c.t.Helper()
	cl, err := c.dial(i, options...)
	if err != nil {
		c.t.Fatalf("chaos: %v", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients = append(c.clients, cl)
	return cl
}

func (c *Cluster) dial(i int, options ...client.DialOption) (*client.Client, error) {
	c.t.Helper()
	m := c.machine(i)
	return client.Dial(context.Background(), m.addr()+","+c.Addrs(), slices.Concat([]client.DialOption{c.Dialer(i), client.Prefer(m.name)}, options)...)
}
