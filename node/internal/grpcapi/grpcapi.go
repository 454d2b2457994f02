// Package grpcapi is the public gRPC edge. Unary calls and the batched stream
// become the same requests, in the same queue, for the same coordinator.
package grpcapi

import (
	"context"
	"crypto/tls"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/admin"
	"github.com/shoal/shoal/node/internal/auth"
)

// maxStreams limits the calls in progress on one connection.
const maxStreams = 1024

// maxHeaderBytes is in place of gRPC's 16 MiB, which it reads before any check.
const maxHeaderBytes = 64 << 10

// streamWorkers goroutines are kept for calls, and any more are made as needed.
// Growing a new one's stack is a sixth of the cost of a unary read.
const streamWorkers = 256

// handshakeTimeout also bounds Stop, which waits for connections that say nothing.
const handshakeTimeout = 2 * time.Second

// A Server is a node's gRPC server. Until Open, it refuses every request.
type Server struct {
	*grpc.Server
	health *health.Server
	member atomic.Pointer[admin.Admin]
	unsent *link.Unsent
}

// New returns a server with the public services, health and reflection. It
// presents cert if the guard has keys.
func New(guard *auth.Guard, cert tls.Certificate) *Server {
	unsent := new(link.Unsent)
	guarded := append(guard.ServerOptions(), limitConnections(guard.Credentials(cert))...)
	s := &Server{health: health.NewServer(), unsent: unsent, Server: grpc.NewServer(append(guarded,
		grpc.ForceServerCodecV2(countingCodec{unsent: unsent}),
		grpc.MaxRecvMsgSize(wire.MaxRequestBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(link.WindowBytes),
		grpc.StaticConnWindowSize(link.WindowBytes),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.WaitForHandlers(true),
		grpc.ConnectionTimeout(handshakeTimeout),
	)...)}
	s.health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	wire.RegisterKVServer(s, kv{server: s})
	wire.RegisterQueryServer(s, queries{server: s})
	wire.RegisterAdminServer(s, operator{server: s})
	grpc_health_v1.RegisterHealthServer(s, s.health)
	reflection.Register(s)
	return s
}

// Open begins to serve, now that the node is a member of a cluster.
func (s *Server) Open(member *admin.Admin) {
	s.member.Store(member)
	s.health.Resume()
}

// Shun makes health checks fail from now on, so that load balancers move away.
func (s *Server) Shun() { s.health.Shutdown() }

func (s *Server) get() (*admin.Admin, error) {
	if m := s.member.Load(); m != nil {
		return m, nil
	}
	return nil, wire.Blank()
}

type kv struct {
	wire.UnimplementedKVServer
	server *Server
}

func (k kv) Link(stream wire.KV_LinkServer) error {
	m, err := k.server.get()
	if err != nil {
		return err
	}
	if _, err := link.Greet(stream.Context(), m.Roster.Config().Cluster, m.Self.ID.String()); err != nil {
		return err
	}
	return m.Links.Serve(stream.Context(), stream, wire.MaxRequestBytes, auth.PassOf(stream.Context()).Gate(m.Serve))
}

func (k kv) Layout(ctx context.Context, _ *wire.LayoutRequest) (*wire.LayoutReply, error) {
	m, err := k.server.get()
	if err != nil {
		return nil, err
	}
	layout := m.Layout()
	layout.Buckets = slices.DeleteFunc(layout.Buckets, func(b *wire.LayoutReply_Bucket) bool { return !auth.PassOf(ctx).Sees(b.Name) })
	return layout, nil
}

func (k kv) Get(ctx context.Context, q *wire.GetRequest) (*wire.Entry, error) {
	return unary[wire.Entry](ctx, k.server, wire.MethodGet, q)
}

func (k kv) Put(ctx context.Context, q *wire.PutRequest) (*wire.Entry, error) {
	return unary[wire.Entry](ctx, k.server, wire.MethodPut, q)
}

func (k kv) Delete(ctx context.Context, q *wire.DeleteRequest) (*wire.Entry, error) {
	return unary[wire.Entry](ctx, k.server, wire.MethodDelete, q)
}

func (k kv) Incr(ctx context.Context, q *wire.IncrRequest) (*wire.Entry, error) {
	return unary[wire.Entry](ctx, k.server, wire.MethodIncr, q)
}

func (k kv) Scan(ctx context.Context, q *wire.ScanRequest) (*wire.Page, error) {
	return unary[wire.Page](ctx, k.server, wire.MethodScan, q)
}

func unary[R any](ctx context.Context, s *Server, method wire.Method, q wire.Message) (*R, error) {
	m, err := s.get()
	if err != nil {
		return nil, err
	}
	body, f := m.Do(ctx, method, q)
	if f == nil && body != nil {
		f = s.unsent.Refusal(method, body.SizeVT())
	}
	if f != nil {
		return nil, f
	}
	if reply, ok := any(body).(*R); ok {
		return reply, nil
	}
	return new(R), nil
}
