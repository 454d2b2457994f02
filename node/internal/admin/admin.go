package admin

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/shoal/shoal/antientropy"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/auth"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/coord"
	"github.com/shoal/shoal/node/internal/query"
	"github.com/shoal/shoal/node/internal/rebalance"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/ring"
)

// An Admin looks at the parts of one member.
type Admin struct {
	*coord.Coordinator
	Links   *link.Server
	Guard   *auth.Guard
	Log     *slog.Logger
	Mover   *rebalance.Mover
	Marks   *replica.Marks
	Trees   *antientropy.Trees
	Healer  *antientropy.Healer
	Courier *handoff.Courier
	Queries *query.Runner
	// RepairOff says that the operator has turned routine repair off.
	RepairOff bool
}

// Do serves one request of a client that has no link, if the pass in ctx allows
// it. The reply may be nil.
func (a *Admin) Do(ctx context.Context, method wire.Method, q wire.Message) (wire.Message, *wire.Failure) {
	return a.Links.Call(ctx, method, q, auth.PassOf(ctx).Gate(a.Serve))
}

// Query runs a query, and gives send its result piece by piece.
func (a *Admin) Query(ctx context.Context, q *wire.QueryRequest, send func(*wire.QueryReply) error) error {
	return a.Queries.Run(ctx, q, send)
}

// Layout returns what clients may know of the config.
func (a *Admin) Layout() *wire.LayoutReply {
	v := a.Roster.View()
	layout := v.ForClients(a.Self.ID, func(id ring.ID) string {
		if id == a.Self.ID {
			return a.Self.Addr
		}
		return v.Peers.Get(id).Addr()
	})
	layout.Draining = a.Links.Draining()
	return layout
}

// Unready says why clients should use another member, or is nil.
func (a *Admin) Unready() *wire.Failure {
	if err := a.Store.Err(); err != nil {
		return replica.Failure(err)
	}
	if a.Links.Draining() {
		return wire.Stopping()
	}
	return a.Epochs.Refusal()
}

// askTimeout is how long status and inspect wait for a member.
const askTimeout = 2 * time.Second

// message is a pointer to the generated type T.
type message[T any] interface {
	*T
	wire.Message
}

// ask calls a method of member m, which may be this one.
func ask[R any, PR message[R], Q wire.Message](ctx context.Context, a *Admin, m cluster.Member, method wire.Method, local func(context.Context, Q) (PR, error), q Q) (PR, error) {
	if m.ID == a.Self.ID {
		return local(ctx, q)
	}
	reply := PR(new(R))
	return reply, a.Roster.Call(ctx, m.ID, method, q, reply)
}

// eachMember calls f for all the members at once, with a short deadline.
func (a *Admin) eachMember(ctx context.Context, v *roster.View, f func(ctx context.Context, i int, m cluster.Member)) {
	timeout := askTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var wg sync.WaitGroup
	for i, m := range v.Members {
		wg.Go(func() { f(ctx, i, m) })
	}
	wg.Wait()
}

func reason(err error) string { return wire.FailureOf(err, wire.Code_UNAVAILABLE).Message }
