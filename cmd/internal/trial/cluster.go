package trial

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/procs"
	"github.com/shoal/shoal/cmd/internal/proxy"
)

// Both are far below production's, so that a calm of some seconds sees records
// repaired and tombstones purged.
const (
	epochInterval  = 500 * time.Millisecond
	repairInterval = 2 * time.Second
)

// Each node has these ports on its own address, counted from one first port.
const (
	frontPort = iota
	frontGossipPort
	listenPort
	gossipPort
	_ // HTTP
	portCount
)

// A cluster is the processes, and the proxy between them.
type cluster struct {
	*procs.Shoal
	proxy   *proxy.Proxy
	port    int
	members []*member
}

type member struct {
	*procs.Child
	ip   netip.Addr
	addr string // where it listens, behind the proxy

	mu sync.Mutex
	// conn is the observer's connection to this life of the process. It is nil
	// while a fault has the process stopped or frozen.
	conn *link.Conn
}

// nodeIP leaves 127.0.0.1, whose links are never broken, to the tools.
func nodeIP(node int) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, byte(2 + node)}) }

func (c *cluster) addr(node, port int) netip.AddrPort {
	return netip.AddrPortFrom(nodeIP(node), uint16(c.port+port))
}

func startCluster(ctx context.Context, config Config, dir string) (c *cluster, err error) {
	c = new(cluster)
	if c.port, err = procs.FreePorts(portCount); err != nil {
		return nil, err
	}
	var calls, gossip []proxy.Route
	for i := range config.Nodes {
		calls = append(calls, proxy.Route{Front: c.addr(i, frontPort), Back: c.addr(i, listenPort)})
		gossip = append(gossip, proxy.Route{Front: c.addr(i, frontGossipPort), Back: c.addr(i, gossipPort)})
	}
	if c.proxy, err = proxy.Start(append(calls, gossip...), gossip); err != nil {
		return nil, fmt.Errorf("%w; %v to %v must be loopback addresses, as they are on Linux", err, nodeIP(0), nodeIP(config.Nodes-1))
	}
	c.Shoal, err = procs.StartShoal(ctx, procs.ShoalConfig{
		Binary: config.Binary, Dir: dir, Nodes: config.Nodes,
		ServeFlags: []string{"--epoch-interval", epochInterval.String(), "--repair-interval", repairInterval.String()},
		Place: func(i int) (string, []string) {
			return calls[i].Back.String(), []string{
				"--advertise", calls[i].Front.String(), "--gossip", gossip[i].Back.String(), "--advertise-gossip", gossip[i].Front.String(),
			}
		},
	})
	if err != nil {
		c.proxy.Close()
		return nil, err
	}
	for i, child := range c.Nodes {
		c.members = append(c.members, &member{Child: child, ip: nodeIP(i), addr: c.Addrs[i]})
	}
	for _, m := range c.members {
		if err := m.attach(ctx); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func (c *cluster) close() {
	for _, m := range c.members {
		m.detach()
	}
	c.Nodes.Kill()
	c.proxy.Close()
}

// dial returns a client that shares a node's links, since it calls from its address.
func (c *cluster) dial(ctx context.Context, node int, options ...client.DialOption) (*client.Client, error) {
	var seeds []string
	for i := range c.members {
		seeds = append(seeds, c.addr((node+i)%len(c.members), frontPort).String())
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: nodeIP(node).AsSlice()}}
	return client.Dial(ctx, strings.Join(seeds, ","), append(options, client.Dialer(func(ctx context.Context, addr string) (net.Conn, error) {
		return dialer.DialContext(ctx, "tcp", addr)
	}))...)
}

// attach waits until the process answers, and then lets the observer call it.
func (m *member) attach(ctx context.Context) error {
	return poll(ctx, m.Name()+" to answer", func(ctx context.Context) (amiss, fatal error) {
		conn, err := link.NewConn(link.DialTCP, m.addr)
		if err != nil {
			return nil, err
		}
		if _, err := askStatus(ctx, wire.NewAdminClient(conn), glance); err != nil {
			conn.Close()
			return err, m.Err()
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.conn = conn
		return nil, nil
	})
}

// detach comes before every fault that halts the process.
func (m *member) detach() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn != nil {
		m.conn.Close()
		m.conn = nil
	}
}

// admin returns a way to call the process, and its id, or nil if it is halted.
func (m *member) admin() (_ wire.AdminClient, pid int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn == nil {
		return nil, 0
	}
	return wire.NewAdminClient(m.conn), m.PID()
}

// died returns an error if the process has ended, and no fault ended it.
func (m *member) died() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn == nil {
		return nil
	}
	return m.Err()
}
