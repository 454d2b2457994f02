package auth

import (
	"context"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"

	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
)

// gRPC reads a unary request whole before any interceptor sees it. So a call is
// looked at as soon as its headers arrive, and only a few at a time may go on
// with no credential that the member already knows. They are not refused there,
// since a fresh token takes a refresh, and that step must not wait.
const maxStrangers = 16

// strangerTimeout is how long such a call has to be let in. Health checks are
// among them, and calls that never send their request would keep those out.
const strangerTimeout = 10 * time.Second

type strangerKey struct{}

// tap implements tap.ServerInHandle.
func (g *Guard) tap(ctx context.Context, call *tap.Info) (context.Context, error) {
	if trust.VisitorOf(ctx).Role != trust.Nobody || g.knows(strings.Join(call.Header["authorization"], ",")) {
		return ctx, nil
	}
	if g.strangers.Add(1) > maxStrangers {
		g.strangers.Add(-1)
		return ctx, wire.Fail(wire.Code_BUSY, "too many calls with no known token are in progress; retry later")
	}
	ctx, cancel := context.WithCancel(ctx)
	late := time.AfterFunc(strangerTimeout, cancel)
	leave := sync.OnceFunc(func() {
		late.Stop()
		g.strangers.Add(-1)
	})
	context.AfterFunc(ctx, leave)
	return context.WithValue(ctx, strangerKey{}, leave), nil
}

func (g *Guard) knows(authorization string) bool {
	hash, f := hashOf(authorization)
	m := g.member.Load()
	return f == nil && m != nil && m.Grant(hash) != nil
}

// welcome gives back a stranger's place, once its call has been let in.
func welcome(ctx context.Context) {
	if leave, ok := ctx.Value(strangerKey{}).(func()); ok {
		leave()
	}
}

// A publicStream needs no credential, and takes one request.
type publicStream struct{ grpc.ServerStream }

func (s publicStream) RecvMsg(request any) error {
	defer welcome(s.Context())
	return s.ServerStream.RecvMsg(request)
}
