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
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/gossip"
	"github.com/shoal/shoal/node/internal/grpcapi"
	"github.com/shoal/shoal/node/internal/httpapi"
	"github.com/shoal/shoal/node/internal/peerapi"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/node/internal/statefile"
)

// ErrRemoved is why a node stops, and will not start again, once its cluster has
// removed it.
var ErrRemoved = roster.ErrRemoved

// A Node is one running member, or a blank node that waits to become one.
type Node struct {
	config   Config
	dir      *dataDir
	self     cluster.Member
	security security
	listener net.Listener
	sockets  gossip.Sockets
	server   *grpcapi.Server
	peerAPI  *peerapi.Service

	http         *httpapi.Server
	httpListener net.Listener // nil if HTTP is off

	mu     sync.Mutex
	member *member // nil while blank

	stop     context.CancelFunc
	failed   chan error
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
	n := &Node{config: config, failed: make(chan error, 1), done: make(chan struct{})}
	if n.security, err = newSecurity(config); err != nil {
		return nil, err
	}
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
	n.self = cluster.Member{ID: n.dir.identity.ID, Name: c.Name, Zone: c.Zone, Weight: cmp.Or(c.Weight, 1)}
	if n.self.Addr, n.self.Gossip, err = advertised(c, n.Addr(), n.GossipAddr(), thisMachine); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	cert, err := n.certificate()
	if err != nil {
		return err
	}
	if err := n.listenForHTTP(cert); err != nil {
		return err
	}
	n.server, n.peerAPI = grpcapi.New(n.security.guard, cert), peerapi.New(n.self, n.install, c.Logger)
	peerwire.RegisterPeerServer(n.server, n.peerAPI)
	if n.dir.config == nil {
		if len(c.Join) == 0 {
			c.Logger.Info(`the node is blank, and waits for "shoal init"`, "addr", n.Addr())
		}
		return nil
	}
	if len(n.dir.config.Tokens) > 0 && c.KeyFile == "" {
		return fmt.Errorf("%w: the cluster of %s has tokens, which would guard nothing without its key; give --key-file", ErrConfig, c.Dir)
	}
	return n.become(n.dir.config)
}

// install makes a blank node a member. A member takes the config only if it is a
// newer one of its cluster.
func (n *Node) install(ctx context.Context, config *cluster.Config, seen ...cluster.Member) error {
	m, err := n.found(config)
	if err != nil || m.Roster.Config().Cluster != config.Cluster {
		return err // the caller learns whose it is from the reply
	}
	return m.Roster.Meet(ctx, config, seen...)
}

// found returns the node as a member, which config makes it if it is blank.
func (n *Node) found(config *cluster.Config) (*member, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.member != nil {
		return n.member, nil
	}
	if !config.Serves(n.self.ID) {
		return nil, fmt.Errorf("the node %s is not a member of cluster %s", n.self.Name, config.Cluster)
	}
	if config.Version > 1 { // the cluster may be in any epoch by now
		if err := epoch.MarkEmptied(n.dir.file(epochFile)); err != nil {
			return nil, err
		}
	}
	if err := statefile.Write(n.dir.file(configFile), config.Encode()); err != nil {
		return nil, err
	}
	if err := n.become(config); err != nil {
		n.fail(err)
		return nil, err
	}
	return n.member, nil
}

func (n *Node) become(config *cluster.Config) (err error) {
	if n.member, err = n.startMember(config); err != nil {
		return fmt.Errorf("data directory %s: %w", n.dir.path, err)
	}
	n.security.open(n.member)
	n.peerAPI.Open(&n.member.Member)
	n.server.Open(n.member.Admin)
	n.http.Open(n.member.Admin)
	n.config.Logger.Info("serving", "addr", n.Addr(), "advertised", n.self.Addr, "http", n.HTTPAddr(), "cluster", config.Cluster, "members", len(config.Members))
	return nil
}

// run serves until the node is closed, or until its listener or store fails.
func (n *Node) run(ctx context.Context) {
	defer close(n.done)
	served := make(chan error, 1)
	var wg, joining sync.WaitGroup
	mayJoin, stopJoining := context.WithCancel(ctx)
	joining.Go(func() { n.join(mayJoin) })
	wg.Go(func() { served <- n.server.Serve(n.listener) })
	if n.httpListener != nil {
		wg.Go(func() { n.fail(n.http.Serve(n.httpListener)) })
	}
	for check := time.NewTicker(time.Second); n.failure == nil && ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case n.failure = <-served:
		case n.failure = <-n.failed:
		case <-check.C:
			n.failure = n.dir.store.Err()
		}
	}
	stopJoining()
	joining.Wait()
	if errors.Is(n.failure, ErrRemoved) {
		n.config.Logger.Info("the node has been removed from its cluster, and stops; its data directory can be deleted")
		if m, err := n.asMember(); err == nil && m.Links.Draining() { // it left, and was not lost
			n.drain(ctx)
		}
	} else if n.failure != nil {
		n.config.Logger.Error("the node has to stop", "error", n.failure)
	}
	n.closeErr = n.close()
	wg.Wait()
}

// close undoes as much of Start as was done.
func (n *Node) close() error {
	if n.httpListener != nil {
		n.http.Stop()
		n.httpListener.Close()
	}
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
	if err := n.dir.store.Close(); err != nil || n.member == nil {
		return err
	}
	if saved := n.member.Trees.Save(); saved != nil {
		return statefile.Write(n.dir.file(treesFile), saved)
	}
	return nil
}

// fail makes the node stop by itself.
func (n *Node) fail(why error) {
	select {
	case n.failed <- why:
	default:
	}
}

// Shutdown is Close, but first moves clients to other members and answers the
// requests that it has begun, so that none fails. That takes a fraction of a
// second, and at most until ctx ends or about seven seconds have passed.
func (n *Node) Shutdown(ctx context.Context) error {
	n.drain(ctx)
	return n.Close()
}

func (n *Node) drain(ctx context.Context) {
	const longest = 7 * time.Second // clients' time to move, and a request's default deadline
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	if m, err := n.asMember(); err == nil {
		n.server.Shun()
		m.Links.Drain(ctx)
	}
}

// Close stops the node at once, and may be called again. The node stays a member.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.closeErr
}

// Done is closed once the node has stopped.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns why the node stopped by itself, such as a failed disk sync or
// ErrRemoved. It is nil while the node runs, and after Close.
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
