package coord

import (
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/epoch"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/node/internal/walltime"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// Options is what a Coordinator works with.
type Options struct {
	Self    cluster.Member
	Config  *cluster.Config
	Peers   *peer.Set
	Store   *store.Store
	Replica *replica.Replica
	Hints   *handoff.Hints
	Epochs  *epoch.View
	Clock   *walltime.Clock
	Pool    *work.Pool
}

// A Coordinator serves the methods of KV.Link.
type Coordinator struct {
	Options
	signer       *vclock.Signer
	members      []ring.ID
	tasks, scans *work.Tasks // the first for forwarded requests
	hedges       budget
	// openBytes is the size of the records held by requests that are not yet decided.
	openBytes atomic.Int64

	readRepairs, hedgedReads, secondRounds, forwards atomic.Uint64
}

// New returns a coordinator.
func New(o Options) *Coordinator {
	c := &Coordinator{Options: o, signer: vclock.NewSigner([]byte(o.Config.Secret)), tasks: work.NewTasks(), scans: work.NewTasks()}
	for _, m := range o.Config.Members {
		c.members = append(c.members, m.ID)
	}
	return c
}

// Close ends the scans and forwarded requests.
func (c *Coordinator) Close() {
	c.tasks.Close()
	c.scans.Close()
}

// Serve queues requests from a client.
func (c *Coordinator) Serve(requests []link.Request) {
	c.Pool.Serve(work.Client, requests, func(r *link.Request) { c.handle(r, true) })
}

// ServeForwarded queues requests from another member.
func (c *Coordinator) ServeForwarded(requests []link.Request) {
	c.Pool.Serve(work.Client, requests, func(r *link.Request) { c.handle(r, false) })
}

// longestWait caps a request's deadline, and so how long it holds memory.
const longestWait = time.Minute

func (c *Coordinator) handle(r *link.Request, mayForward bool) {
	// Ending a little early lets the reply, which says who did not answer, reach
	// the caller in time.
	left := time.Until(r.Deadline)
	r.Deadline = r.Deadline.Add(min(left-min(left/10, 100*time.Millisecond), longestWait) - left)

	f := c.Epochs.Refusal()
	switch {
	case f != nil:
	case left <= 0:
		f = wire.Fail(wire.Code_UNREACHABLE, "the request arrived after its deadline")
	case r.Method == wire.MethodGet:
		f = c.get(r, mayForward)
	case r.Method == wire.MethodPut:
		f = c.put(r, mayForward)
	case r.Method == wire.MethodDelete:
		f = c.delete(r, mayForward)
	case r.Method == wire.MethodScan:
		f = c.scan(r)
	default:
		f = wire.Fail(wire.Code_INVALID, "there is no method %d", r.Method)
	}
	if f != nil {
		r.Reply(nil, f)
	}
}

// AddCounters fills in the counters that are the coordinator's.
func (c *Coordinator) AddCounters(to *wire.Counters) {
	to.ReadRepairs, to.HedgedReads = c.readRepairs.Load(), c.hedgedReads.Load()
	to.SecondRounds, to.Forwards = c.secondRounds.Load(), c.forwards.Load()
}
