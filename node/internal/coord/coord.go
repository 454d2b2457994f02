package coord

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/hotkey"
	"github.com/shoal/shoal/node/internal/quota"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/node/internal/traffic"
	"github.com/shoal/shoal/node/internal/walltime"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// Options is what a Coordinator works with.
type Options struct {
	Self    cluster.Member
	Roster  *roster.Roster
	Store   *store.Store
	Replica *replica.Replica
	Hints   *handoff.Hints
	Epochs  *epoch.View
	Clock   *walltime.Clock
	Pool    *work.Pool
	Quotas  *quota.Ledger
}

// A Coordinator serves the methods of KV.Link.
type Coordinator struct {
	Options
	// Traffic counts the requests that came to Serve.
	Traffic *traffic.Meter

	// Keys follows the requests that came to Serve or ServeForwarded.
	Keys hotkey.Watch

	signer       *vclock.Signer
	tasks, scans *work.Tasks // the first for requests that are forwarded, or wait for a config
	hedges       budget
	rounds       rounds
	room         room

	readRepairs, hedgedReads, secondRounds, forwards atomic.Uint64
}

// New returns a coordinator.
func New(o Options) *Coordinator {
	return &Coordinator{
		Options: o, signer: vclock.NewSigner([]byte(o.Roster.Config().Secret)), tasks: work.NewTasks(), scans: work.NewTasks(),
		Traffic: traffic.NewMeter(), rounds: rounds{waiting: map[queueKey][]*increment{}},
	}
}

// Close ends the scans and forwarded requests.
func (c *Coordinator) Close() {
	c.tasks.Close()
	c.scans.Close()
}

// Serve queues requests from a client.
func (c *Coordinator) Serve(requests []link.Request) {
	link.Watch(requests, c.Traffic)
	c.admit(requests, passage{})
}

// ServeForwarded queues requests from another member.
func (c *Coordinator) ServeForwarded(requests []link.Request) {
	c.admit(requests, passage{forwarded: true})
}

// A passage is what has become of a request so far.
type passage struct {
	forwarded bool   // by another member, so it goes no further
	refreshed bool   // the member has since made sure that its config is current
	waited    bool   // for the key's former first owner
	round     *round // whose request this is, if it is no client's
}

// A call is a client's request, on one view of the cluster.
type call struct {
	*Coordinator
	passage
	request *link.Request
	view    *roster.View
}

// admit queues requests that have just arrived.
func (c *Coordinator) admit(requests []link.Request, p passage) {
	others, hot := c.Keys.Sort(requests)
	if len(others) < len(hot) { // the fewer may be served while the rest are refused
		others = link.Detach(others)
	} else if len(hot) > 0 {
		hot = link.Detach(hot)
	}
	c.queue(work.Client, others, p)
	c.queue(work.Hot, hot, p)
}

func (c *Coordinator) queue(class work.Class, requests []link.Request, p passage) {
	if len(requests) == 0 {
		return
	}
	c.Pool.Serve(class, requests, func(r *link.Request) { call{c, p, r, c.Roster.View()}.handle() })
}

// longestWait caps a request's deadline, and so how long it holds memory.
const longestWait = time.Minute

func (c call) handle() {
	// Ending a little early lets the reply, which says who did not answer, reach
	// the caller in time.
	r := c.request
	left := time.Until(r.Deadline)
	r.Deadline = r.Deadline.Add(min(left-min(left/10, 100*time.Millisecond), longestWait) - left)

	f := c.Epochs.Refusal()
	switch {
	case f != nil:
	case left <= 0:
		f = wire.Fail(wire.Code_UNREACHABLE, "the request arrived after its deadline")
	case r.Method == wire.MethodGet:
		f = c.get()
	case r.Method == wire.MethodPut:
		f = c.put()
	case r.Method == wire.MethodDelete:
		f = c.delete()
	case r.Method == wire.MethodIncr:
		f = c.incr()
	case r.Method == wire.MethodScan:
		f = c.scan()
	default:
		f = wire.Fail(wire.Code_INVALID, "there is no method %d", r.Method)
	}
	if f != nil {
		c.refuse(f)
	}
}

// refuse ends a request that has changed nothing, unless a newer config may let
// it through. Only a member that forwarded it is ever told STALE.
func (c call) refuse(f *wire.Failure) {
	switch {
	case f.Code != wire.Code_STALE && f.Code != wire.Code_NO_BUCKET:
		c.request.Reply(nil, f)
	case c.view != c.Roster.View():
		c.restart()
	case c.refreshed && (c.forwarded || f.Code != wire.Code_STALE):
		c.request.Reply(nil, f)
	case c.refreshed:
		c.request.Reply(nil, f.WithCode(wire.Code_UNAVAILABLE))
	default:
		c.tasks.Go(c.request, 0, func(ctx context.Context) {
			if doubt := c.Roster.Refresh(ctx); doubt != nil && f.Code == wire.Code_NO_BUCKET {
				c.request.Reply(nil, wire.Fail(doubt.Code, "%v here, but it may be new: %v", f, doubt))
				return
			}
			c.refreshed = true
			c.restart()
		})
	}
}

// restart begins a request that has changed nothing anew, on the newest view.
func (c call) restart() {
	if c.round != nil {
		c.round.dissolve()
		return
	}
	c.queue(work.Client, []link.Request{*c.request}, c.passage)
}

// catchUp is restart, once the member has the config that another refused it with.
func (c call) catchUp(from ring.ID, stale *wire.Failure) {
	c.tasks.Go(c.request, 0, func(ctx context.Context) {
		if f := c.Roster.CatchUp(ctx, from, stale.Version); f != nil {
			c.request.Reply(nil, f)
			return
		}
		c.restart()
	})
}

// AddCounters fills in the counters that are the coordinator's.
func (c *Coordinator) AddCounters(to *wire.Counters) {
	to.ReadRepairs, to.HedgedReads = c.readRepairs.Load(), c.hedgedReads.Load()
	to.SecondRounds, to.Forwards = c.secondRounds.Load(), c.forwards.Load()
}
