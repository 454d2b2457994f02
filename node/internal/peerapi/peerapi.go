// Package peerapi is the edge that other members call. It checks who is at the
// other end of each link, and sorts requests into the member's queues.
package peerapi

import (
	"context"
	"encoding/json"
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
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// A Member is the parts that serve other members.
type Member struct {
	*admin.Admin
	Keeper     *epoch.Keeper
	Background *work.Tasks
}

// A Service implements peerwire.PeerServer.
type Service struct {
	peerwire.UnimplementedPeerServer
	self    cluster.Member
	install func(*cluster.Config) error
	log     *slog.Logger
	warn    rate.Sometimes
	member  atomic.Pointer[Member]
}

// New returns the service of a node that is blank until Open. install must
// have called Open when it returns nil.
func New(self cluster.Member, install func(*cluster.Config) error, log *slog.Logger) *Service {
	return &Service{self: self, install: install, log: log, warn: rate.Sometimes{Interval: time.Minute}}
}

// Open begins to serve links.
func (s *Service) Open(m *Member) { s.member.Store(m) }

// Identify implements peerwire.PeerServer.
func (s *Service) Identify(context.Context, *peerwire.Empty) (*peerwire.Identity, error) {
	self, err := json.Marshal(s.self)
	identity := &peerwire.Identity{MemberJson: self}
	if m := s.member.Load(); m != nil {
		identity.Config = &peerwire.Config{Json: m.Config.Encode()}
	}
	return identity, err
}

// Install implements peerwire.PeerServer.
func (s *Service) Install(ctx context.Context, q *peerwire.Config) (*peerwire.Identity, error) {
	config, err := cluster.Parse(q.Json)
	if err == nil {
		err = s.install(config)
	}
	if err != nil {
		return nil, wire.Fail(wire.Code_INVALID, "%v", err)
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
	m.Peers.Get(from).Link.Revive()
	m.Courier.Wake(from)
	tasks := m.tasks(from)
	return link.Serve(stream.Context(), stream, link.MaxMessageBytes, func(requests []link.Request) { m.sort(requests, tasks) })
}

func (m *Member) greet(ctx context.Context) (from ring.ID, err error) {
	hello, err := link.Greet(ctx, m.Config.Cluster, m.Self.ID.String())
	switch {
	case err != nil:
		return 0, err
	case hello.Generation != m.Config.Generation:
		return 0, wire.Fail(wire.Code_INVALID, "the node belongs to generation %s of the cluster, not to %q", m.Config.Generation, hello.Generation)
	case from.UnmarshalText([]byte(hello.From)) != nil || m.Peers.Get(from) == nil:
		return 0, wire.Fail(wire.Code_INVALID, "%q is not another member of the cluster", hello.From)
	}
	return from, nil
}
