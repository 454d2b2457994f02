// Package peer keeps the link to each other member, and judges the member by
// both that link and gossip.
package peer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/gossip"
	"github.com/shoal/shoal/ring"
)

// A Peer is another member.
type Peer struct {
	ID   ring.ID
	Name string
	Link *link.Link

	addr atomic.Pointer[string]
	news atomic.Pointer[gossip.News] // nil until gossip has any
}

// Addr is where the member was last known to be.
func (p *Peer) Addr() string { return *p.addr.Load() }

// Alive reports whether gossip lists the member.
func (p *Peer) Alive() bool {
	news := p.news.Load()
	return news != nil && news.Alive
}

// Suspect reports whether the member is unlikely to answer. An open link
// outweighs gossip.
func (p *Peer) Suspect() bool {
	news := p.news.Load()
	return p.Link.Health() >= link.Stalled || news != nil && !news.Alive && !p.Link.Up()
}

// LinkOf is for link.Rank.
func LinkOf(p *Peer) *link.Link { return p.Link }

// callTimeout is the deadline of a background call whose context has none.
const callTimeout = time.Minute

// Call makes one background call and waits for its reply. A failure is a
// *wire.Failure inside an error that names the member.
func (p *Peer) Call(ctx context.Context, method wire.Method, request, reply wire.Message) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(callTimeout)
	}
	body, f := p.Link.Do(ctx, link.Call{Method: method, Body: request, Deadline: deadline})
	if f == nil {
		f = wire.Decode(body, reply)
	}
	if f != nil {
		return fmt.Errorf("%s: %w", p.Name, f)
	}
	return nil
}

// A Set is all the other members of a config.
type Set struct {
	all  []*Peer
	byID map[ring.ID]*Peer
	log  *slog.Logger
}

// NewSet returns the peers of self. Their links dial on first use.
func NewSet(config *cluster.Config, self ring.ID, dial link.Dialer, log *slog.Logger) *Set {
	s := &Set{byID: map[ring.ID]*Peer{}, log: log}
	for _, m := range config.Members {
		if m.ID == self {
			continue
		}
		p := &Peer{ID: m.ID, Name: m.Name}
		p.addr.Store(&m.Addr)
		hello := link.Hello{Cluster: config.Cluster, Generation: config.Generation, From: self.String(), To: m.ID.String()}
		p.Link = link.New(link.Target{Addr: p.Addr, Dial: dial,
			Open: func(ctx context.Context, conn grpc.ClientConnInterface) (link.Stream, error) {
				return peerwire.NewPeerClient(conn).Link(hello.Attach(ctx))
			},
		})
		s.all, s.byID[m.ID] = append(s.all, p), p
	}
	return s
}

// Get returns the peer with the given id, or nil.
func (s *Set) Get(id ring.ID) *Peer { return s.byID[id] }

// All returns the peers by name. The caller must not change the slice.
func (s *Set) All() []*Peer { return s.all }

// Call is Peer.Call by id.
func (s *Set) Call(ctx context.Context, to ring.ID, method wire.Method, request, reply wire.Message) error {
	p := s.byID[to]
	if p == nil {
		return errors.New("there is no other member " + to.String())
	}
	return p.Call(ctx, method, request, reply)
}

// Hear takes in news from gossip.
func (s *Set) Hear(news gossip.News) {
	p := s.byID[news.ID]
	old := p.news.Swap(&news)
	if news.Alive {
		p.addr.Store(&news.Addr)
		p.Link.Revive()
	}
	switch {
	case !news.Alive:
		s.log.Warn("member is down", "member", p.Name)
	case old == nil || !old.Alive:
		s.log.Info("member is up", "member", p.Name, "addr", news.Addr)
	}
}

// Close closes every link, which ends every open call.
func (s *Set) Close() {
	for _, p := range s.all {
		p.Link.Close()
	}
}
