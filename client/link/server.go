package link

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// A Server is the answering end of all the links of one node. The zero value
// is ready to use.
type Server struct {
	sessions           sync.Map // of *session
	version            atomic.Uint64
	draining, refusing atomic.Bool
	// asked and answered count the requests that came by Call.
	asked, answered atomic.Uint64
	open            atomic.Int64
}

// Open returns how many requests are waiting for their replies.
func (srv *Server) Open() int { return int(srv.open.Load()) }

// isClients reports whether m is a client's request, which may have been forwarded.
func isClients(m wire.Method) bool { return m != wire.MethodPing && m < wire.FirstPeerMethod }

// Announce tells every caller the version of the node's layout.
func (srv *Server) Announce(version uint64) {
	srv.version.Store(version)
	srv.wakeAll()
}

func (srv *Server) wakeAll() {
	for sn := range srv.sessions.Range {
		sn.(*session).wake.send()
	}
}

// pass hands requests to handle, but for those that it is too late for.
func (srv *Server) pass(requests []Request, handle func([]Request)) {
	if srv.refusing.Load() {
		requests = slices.DeleteFunc(requests, func(r Request) bool {
			if isClients(r.Method) {
				r.Reply(nil, wire.Stopping())
			}
			return isClients(r.Method)
		})
	}
	handle(requests)
}

// Call gives handle a request that came by some other way than a link, and waits
// for the reply, which may be nil. If ctx has no deadline, the default applies.
func (srv *Server) Call(ctx context.Context, method wire.Method, body wire.Message, handle func([]Request)) (wire.Message, *wire.Failure) {
	srv.asked.Add(1)
	defer srv.answered.Add(1)
	srv.open.Add(1)
	defer srv.open.Add(-1)
	deadline, ok := ctx.Deadline()
	var late <-chan time.Time
	if !ok {
		// A timer costs less than a context, which would register with its parent.
		timer := time.NewTimer(wire.DefaultTimeout)
		defer timer.Stop()
		deadline, late = time.Now().Add(wire.DefaultTimeout), timer.C
	}
	type reply struct {
		body    wire.Message
		failure *wire.Failure
	}
	done := make(chan reply, 1)
	srv.pass([]Request{LocalRequest(method, body, deadline, func(body wire.Message, f *wire.Failure) { done <- reply{body, f} })}, handle)
	select {
	case r := <-done:
		return r.body, r.failure
	case <-ctx.Done():
	case <-late:
	}
	cause := cmp.Or(ctx.Err(), context.DeadlineExceeded)
	if method.Writes() {
		return nil, wire.Fail(wire.Code_INDETERMINATE, "%v", cause)
	}
	return nil, wire.Fail(wire.Code_UNAVAILABLE, "%v", cause)
}

const (
	// quietTime is how long no client may have asked anything. It covers a round
	// trip, in which a client hears the news and its last request arrives.
	quietTime = 100 * time.Millisecond
	// longestShun is how long clients get to move away.
	longestShun = 2 * time.Second
)

// Shun tells every caller to use another node if it can, and waits a little
// for the clients to do so. Those that stay are still served.
func (srv *Server) Shun(ctx context.Context) {
	srv.draining.Store(true)
	srv.wakeAll()
	ctx, cancel := context.WithTimeout(ctx, longestShun)
	defer cancel()
	srv.awaitQuiet(ctx, true)
}

// Drain is Shun, after which it refuses clients' requests, and waits until
// those that it took are answered or ctx ends.
func (srv *Server) Drain(ctx context.Context) {
	srv.Shun(ctx)
	srv.refusing.Store(true)
	srv.awaitQuiet(ctx, false)
}

// Draining reports whether Shun has been called.
func (srv *Server) Draining() bool { return srv.draining.Load() }

// awaitQuiet returns a moment after no request is open, so that the last replies
// are on their way. With noneNew, no request may have come in that moment.
func (srv *Server) awaitQuiet(ctx context.Context, noneNew bool) {
	for {
		before, open := srv.tally()
		select {
		case <-ctx.Done():
			return
		case <-time.After(quietTime):
		}
		if after, _ := srv.tally(); !open && (after == before || !noneNew) {
			return
		}
	}
}

func (srv *Server) tally() (asked uint64, open bool) {
	answered := srv.answered.Load()
	asked = srv.asked.Load()
	for key := range srv.sessions.Range {
		sn := key.(*session)
		sn.mu.Lock()
		asked, answered, open = asked+sn.asked.Load(), answered+sn.answered, open || len(sn.out.large) > 0
		sn.mu.Unlock()
	}
	return asked, open || asked != answered
}
