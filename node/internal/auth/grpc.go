package auth

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/grant"
)

// Credentials returns a gRPC server's, which present cert if the node has a key.
func (g *Guard) Credentials(cert tls.Certificate) credentials.TransportCredentials {
	if g.keys == nil {
		return insecure.NewCredentials()
	}
	return g.keys.Acceptor(cert)
}

// ServerOptions makes a gRPC server that has g's Credentials give each handler a
// context with the caller's Pass.
func (g *Guard) ServerOptions() []grpc.ServerOption {
	options := []grpc.ServerOption{grpc.ChainUnaryInterceptor(g.unary), grpc.ChainStreamInterceptor(g.stream)}
	if g.keys != nil {
		options = append(options, grpc.InTapHandle(g.tap))
	}
	return options
}

// IsForNodes reports whether a gRPC method is one of the peer service.
func IsForNodes(method string) bool {
	return strings.HasPrefix(method, "/"+peerwire.Peer_ServiceDesc.ServiceName+"/")
}

// enter checks who makes a call, and returns what its requests take, if anything.
func (g *Guard) enter(ctx context.Context, method string) (Pass, func(any) grant.Need, *wire.Failure) {
	if g.keys == nil {
		return Pass{root: true}, nil, nil
	}
	v := trust.VisitorOf(ctx)
	r, ruled := rules[method]
	switch {
	case !v.TLS:
		g.missing.Add(1)
		return Pass{}, nil, wire.Unknown("the node has a cluster key, and takes only TLS; give a token (--token) or the key (--key-file)")
	case v.Certified && v.Role == trust.Nobody:
		g.invalid.Add(1)
		return Pass{}, nil, wire.Unknown("the caller's key is not, or is no longer, one that the node accepts; it accepts %s", strings.Join(g.keys.IDs(), " and "))
	case IsForNodes(method):
		if v.Role != trust.Node {
			return Pass{}, nil, wire.Fail(wire.Code_DENIED, "only a node may make this call; that takes the cluster's key")
		}
		return Pass{}, nil, nil
	case !ruled:
		return Pass{}, nil, wire.Fail(wire.Code_DENIED, "no rule says who may call %s", method)
	case r.public:
		return Pass{}, nil, nil
	case v.Role != trust.Nobody:
		return Pass{root: true}, nil, nil
	}
	p, f := g.Admit(ctx, strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","))
	return p, r.need, f
}

func (g *Guard) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	p, need, f := g.enter(ctx, info.FullMethod)
	if f == nil && need != nil {
		f = p.Spend(need(request))
	}
	if f != nil {
		return nil, f
	}
	welcome(ctx)
	return handle(p.Attach(ctx), request)
}

func (g *Guard) stream(service any, s grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	p, need, f := g.enter(s.Context(), info.FullMethod)
	switch {
	case f != nil:
		return f
	case rules[info.FullMethod].public:
		return handle(service, publicStream{s})
	}
	if welcome(s.Context()); need == nil {
		// A link stays open when its token ends, and refuses each request. To cut
		// it would leave the writes that are under way in doubt.
		return handle(service, passedStream{s, p.Attach(s.Context())})
	}
	ctx, stop := p.Watch(p.Attach(s.Context()))
	defer stop()
	err := handle(service, checkedStream{passedStream{s, ctx}, p, need})
	if f, ended := errors.AsType[*wire.Failure](context.Cause(ctx)); ended && err != nil {
		return f
	}
	return err
}

type passedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s passedStream) Context() context.Context { return s.ctx }

// A checkedStream takes only allowed requests, and sends nothing once the token has ended.
type checkedStream struct {
	passedStream
	pass Pass
	need func(any) grant.Need
}

func (s checkedStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	if f := s.pass.Spend(s.need(request)); f != nil {
		return f
	}
	return nil
}

func (s checkedStream) SendMsg(reply any) error {
	if f := s.pass.Check(grant.Anyone()); f != nil {
		return f
	}
	return s.ServerStream.SendMsg(reply)
}
