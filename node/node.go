package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/gossip"
	"github.com/shoal/shoal/node/internal/grpcapi"
	"github.com/shoal/shoal/node/internal/peerapi"
	"github.com/shoal/shoal/node/internal/statefile"
)

// A Node is one running member, or a blank node that waits to become one.
type Node struct {
	config   Config
	dir      *dataDir
	self     cluster.Member
	listener net.Listener
	sockets  gossip.Sockets
	server   *grpcapi.Server
	peerAPI  *peerapi.Service

	mu     sync.Mutex
	member *member // nil while blank

	stop     context.CancelFunc
	done     chan struct{}
	failure  error // why it stopped by itself; set before done is closed
	closeErr error
}

// Start opens the data directory and begins to listen. The node runs until
// Close, whatever becomes of ctx.
func Start(ctx context.Context, config Config) (*Node, error) {
	config, err := config.withDefaults()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	n := &Node{config: config, done: make(chan struct{})}
	if n.dir, err = openDataDir(config); err != nil {
		return nil, err
	}
	if err := n.open(); err != nil {
		return nil, errors.Join(err, n.close())
	}
	running, stop := context.WithCancel(context.Background())
	n.stop = stop
	go n.run(running)
	return n, nil
}

func (n *Node) open() error {
	c := n.config
	listener, err := c.Network.Listen(c.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w", c.Listen, err)
	}
	n.listener = listener
	if n.sockets, err = listenForGossip(c.Network, c.Gossip); err != nil {
		return err
	}
	n.self = cluster.Member{
		ID: n.dir.identity.ID, Name: c.Name, Zone: c.Zone, Weight: c.Weight,
		Addr: cmp.Or(c.Advertise, n.Addr()), Gossip: cmp.Or(c.AdvertiseGossip, n.GossipAddr()),
	}
	n.server, n.peerAPI = grpcapi.New(), peerapi.New(n.self, n.install, c.Logger)
	peerwire.RegisterPeerServer(n.server, n.peerAPI)
	if n.dir.config == nil {
		c.Logger.Info(`the node is blank, and waits for "shoal init"`, "addr", n.Addr())
		return nil
	}
	return n.become(n.dir.config)
}

// install makes a blank node a member, and leaves a member as it is.
func (n *Node) install(config *cluster.Config) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.member != nil {
		return nil
	}
	if _, ok := config.Member(n.self.ID); !ok {
		return fmt.Errorf("the node %s is not a member of cluster %s", n.self.Name, config.Cluster)
	}
	if err := statefile.Write(n.dir.file(configFile), config.Encode()); err != nil {
		return err
	}
	return n.become(config)
}

func (n *Node) become(config *cluster.Config) (err error) {
	if n.member, err = startMember(n.config, n.dir, n.self, config, n.sockets); err != nil {
		return fmt.Errorf("data directory %s: %w", n.dir.path, err)
	}
	n.peerAPI.Open(&n.member.Member)
	n.server.Open(n.member.Admin)
	n.config.Logger.Info("serving", "addr", n.Addr(), "cluster", config.Cluster, "members", len(config.Members))
	return nil
}

// run serves until the node is closed, or until its listener or store fails.
func (n *Node) run(ctx context.Context) {
	defer close(n.done)
	served := make(chan error, 1)
	var wg sync.WaitGroup
	wg.Go(func() { served <- n.server.Serve(n.listener) })
	for check := time.NewTicker(time.Second); n.failure == nil && ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case n.failure = <-served:
		case <-check.C:
			n.failure = n.dir.store.Err()
		}
	}
	if n.failure != nil {
		n.config.Logger.Error("the node has to stop", "error", n.failure)
	}
	n.closeErr = n.close()
	wg.Wait()
}

// close undoes as much of Start as was done.
func (n *Node) close() error {
	if n.server != nil {
		n.server.Stop() // waits for its handlers, so there is no install after it
	}
	if n.listener != nil {
		n.listener.Close()
	}
	if n.member != nil {
		n.member.stop()
	} else if n.sockets.Streams != nil {
		n.sockets.Close()
	}
	if err := n.dir.store.Close(); err != nil || n.member == nil || !n.member.Trees.Built() {
		return err
	}
	return statefile.Write(n.dir.file(treesFile), n.member.Trees.Save())
}

// Close stops the node, and may be called again. The node stays a member.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.closeErr
}

// Done is closed once the node has stopped.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns why the node stopped by itself, such as a failed disk sync. It is
// nil while the node runs, and after Close.
func (n *Node) Err() error {
	select {
	case <-n.done:
		return n.failure
	default:
		return nil
	}
}

// Name returns the node's name.
func (n *Node) Name() string { return n.config.Name }

// Addr returns the gRPC address that the node listens on.
func (n *Node) Addr() string { return n.listener.Addr().String() }

// GossipAddr returns the address of its gossip.
func (n *Node) GossipAddr() string { return n.sockets.Streams.Addr().String() }
