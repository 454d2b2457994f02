package grpcapi

import (
	"context"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/shoal/shoal/node/internal/auth"
	"github.com/shoal/shoal/node/internal/crowd"
)

// limitConnections must follow the guard's interceptors, so that a stranger's
// connection is never in use.
func limitConnections(handshake credentials.TransportCredentials) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.Creds(entrance{handshake, new(crowd.Room)}),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
			err = use(ctx, info.FullMethod, func() error {
				reply, err = handle(ctx, request)
				return err
			})
			return reply, err
		}),
		grpc.ChainStreamInterceptor(func(service any, s grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return use(s.Context(), info.FullMethod, func() error { return handle(service, s) })
		}),
	}
}

// An entrance enters connections at the handshake. A listener that wrapped them
// would hide the socket, on which gRPC sets a timeout for bytes that no one takes.
type entrance struct {
	credentials.TransportCredentials
	room *crowd.Room
}

func (e entrance) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	entered := e.room.Enter(raw)
	conn, info, err := e.TransportCredentials.ServerHandshake(entered)
	if err != nil {
		entered.Close()
	}
	return conn, info, err
}

// use has the connection of a call in use while it is served.
func use(ctx context.Context, method string, serve func() error) error {
	rank := crowd.Client
	switch {
	case strings.HasPrefix(method, "/grpc.health."):
		return serve()
	case auth.IsForNodes(method):
		rank = crowd.Member
	}
	caller, _ := peer.FromContext(ctx)
	place := caller.LocalAddr.(crowd.Place)
	if f := place.Begin(rank); f != nil {
		return f
	}
	defer place.End()
	return serve()
}
