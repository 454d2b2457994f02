package peer

import (
	"context"
	"log/slog"

	"google.golang.org/grpc"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/gossip"
	"github.com/shoal/shoal/ring"
)

// Options says how a member reaches its peers.
type Options struct {
	Self ring.ID
	Dial link.Dialer
	// Config returns the member's newest. It is asked before each dial.
	Config func() *cluster.Config
	Log    *slog.Logger
}

// A Set is the other members of one config, without those that are lost. It
// never changes; a peer outlives it, in the next set.
type Set struct {
	opts Options
	all  []*Peer
	byID map[ring.ID]*Peer
}

// NewSet returns an empty set.
func NewSet(o Options) *Set { return &Set{opts: o} }

// For returns the set for a later config. New links dial on first use.
func (s *Set) For(config *cluster.Config) *Set {
	next := &Set{opts: s.opts, byID: map[ring.ID]*Peer{}}
	for _, m := range config.Members {
		if m.ID == s.opts.Self || m.Exit == cluster.Lost {
			continue
		}
		p := s.byID[m.ID]
		if p == nil {
			p = s.opts.newPeer(m)
		}
		p.name.Store(&m.Name)
		next.all, next.byID[m.ID] = append(next.all, p), p
	}
	return next
}

func (o Options) newPeer(m cluster.Member) *Peer {
	p := &Peer{ID: m.ID}
	p.addr.Store(&m.Addr)
	p.Link = link.New(link.Target{Addr: p.Addr, Dial: o.Dial,
		Open: func(ctx context.Context, conn grpc.ClientConnInterface) (link.Stream, error) {
			config := o.Config()
			hello := link.Hello{Cluster: config.Cluster, Generation: config.Generation, From: o.Self.String(), To: m.ID.String()}
			return peerwire.NewPeerClient(conn).Link(hello.Attach(ctx))
		},
	})
	return p
}

// Get returns the peer with the given id, or nil.
func (s *Set) Get(id ring.ID) *Peer { return s.byID[id] }

// All returns the peers by name. The caller must not change the slice.
func (s *Set) All() []*Peer { return s.all }

// Hear takes in news from gossip.
func (s *Set) Hear(news gossip.News) {
	p := s.byID[news.ID]
	if p == nil {
		return
	}
	if news.Alive || news.Unknown {
		p.addr.Store(&news.Addr)
		p.Link.Revive()
	}
	if news.Unknown {
		return
	}
	switch old := p.news.Swap(&news); {
	case !news.Alive:
		s.opts.Log.Warn("member is down", "member", p.Name())
	case old == nil || !old.Alive:
		s.opts.Log.Info("member is up", "member", p.Name(), "addr", news.Addr)
	}
}

// Close closes the links that are not in kept, which may be nil. That ends
// their open calls.
func (s *Set) Close(kept *Set) {
	for _, p := range s.all {
		if kept == nil || kept.byID[p.ID] != p {
			p.Link.Close()
		}
	}
}
