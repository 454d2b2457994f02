// Package peerapi is the edge that other members call. It checks who is at the
// other end of each link, and sorts requests into the member's queues.
package peerapi

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/admin"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// A Member is the parts that serve other members.
type Member struct {
	*admin.Admin
	Keeper     *epoch.Keeper
	Background *work.Tasks
}

// An Installer gives a node a config, and says where some members were just seen.
type Installer func(ctx context.Context, config *cluster.Config, seen ...cluster.Member) error

// A Service implements peerwire.PeerServer.
type Service struct {
	peerwire.UnimplementedPeerServer
	self    cluster.Member
	install Installer
	log     *slog.Logger
	warn    rate.Sometimes
	member  atomic.Pointer[Member]
}

// New returns the service of a node that is blank until Open. install must
// have called Open when it returns nil.
func New(self cluster.Member, install Installer, log *slog.Logger) *Service {
	return &Service{self: self, install: install, log: log, warn: rate.Sometimes{Interval: time.Minute}}
}

// Open begins to serve links.
func (s *Service) Open(m *Member) { s.member.Store(m) }

// Identify implements peerwire.PeerServer.
func (s *Service) Identify(context.Context, *peerwire.Empty) (*peerwire.Identity, error) {
	identity := peer.Identity{Member: s.self}
	if m := s.member.Load(); m != nil {
		identity.Config = m.Roster.Config()
	}
	return identity.Encode(), nil
}

// Install implements peerwire.PeerServer.
func (s *Service) Install(ctx context.Context, q *peerwire.Introduction) (*peerwire.Identity, error) {
	var seen []cluster.Member
	for _, encoded := range q.MembersJson {
		other, f := peer.ParseIdentity(&peerwire.Identity{MemberJson: encoded})
		if f != nil {
			return nil, f
		}
		seen = append(seen, other.Member)
	}
	config, err := cluster.Parse(q.ConfigJson)
	if err == nil {
		err = s.install(ctx, config, seen...)
	}
	if err != nil {
		return nil, wire.Fail(wire.Code_INVALID, "%v", err)
	}
	return s.Identify(ctx, nil)
}

// Join implements peerwire.PeerServer.
func (s *Service) Join(ctx context.Context, q *peerwire.Identity) (*peerwire.Identity, error) {
	m := s.member.Load()
	if m == nil {
		return nil, wire.Blank()
	}
	joiner, f := peer.ParseIdentity(q)
	if f != nil {
		return nil, f
	}
	if err := m.Roster.Join(ctx, joiner.Member); err != nil {
		return nil, wire.FailureOf(err, wire.Code_INTERNAL)
	}
	return s.Identify(ctx, nil)
}

// Link implements peerwire.PeerServer.
func (s *Service) Link(stream peerwire.Peer_LinkServer) error {
	m := s.member.Load()
	if m == nil {
		return wire.Blank()
	}
	from, err := m.greet(stream.Context())
	if err != nil {
		s.warn.Do(func() { s.log.Warn("refused a link from another node", "error", err) })
		return err
	}
	m.Courier.Wake()
	tasks := m.tasks(from)
	return m.Links.Serve(stream.Context(), stream, link.MaxMessageBytes, func(requests []link.Request) { m.sort(from, requests, tasks) })
}

func (m *Member) greet(ctx context.Context) (from ring.ID, err error) {
	v := m.Roster.View()
	hello, err := link.Greet(ctx, v.Cluster, m.Self.ID.String())
	switch {
	case err != nil:
		return 0, err
	case hello.Generation != v.Generation:
		return 0, wire.Fail(wire.Code_INVALID, "the node belongs to generation %s of the cluster, not to %q", v.Generation, hello.Generation)
	case from.UnmarshalText([]byte(hello.From)) != nil || v.Peers.Get(from) == nil:
		return 0, wire.Fail(wire.Code_INVALID, "%q is not another member of the cluster", hello.From)
	}
	v.Peers.Get(from).Link.Revive()
	return from, nil
}
