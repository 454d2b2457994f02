package coord

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// An increment hides its key until it is synced, so a second one would hold a
// worker for that long. Instead, those that arrive during a round wait for the
// next, and share its read, its dot and its sync.

// A queueKey names the increments that can share a round.
type queueKey struct {
	key    store.Key
	level  wire.Level
	count  uint32
	sloppy bool
}

// rounds is the increments that a member is coordinating.
type rounds struct {
	mu sync.Mutex
	// waiting has an entry, which may be empty, for each round under way.
	waiting map[queueKey][]*increment
	// open counts those entries by partition.
	open [ring.Partitions]atomic.Int32
}

// A round is one write that carries several increments. Its request is its own.
type round struct {
	plan
	queue      queueKey
	increments []*increment
}

func (in *increment) bytes() int64 { return int64(writeBytes + len(in.request.Body)) }

func (c *Coordinator) enqueue(in *increment) *wire.Failure {
	if f := in.noRoom(); f != nil {
		return f
	}
	c.room.hold(in.partition, in.bytes())
	k := queueKey{in.key, in.consistency.GetLevel(), in.consistency.GetCount(), in.goal.Sloppy}
	c.rounds.mu.Lock()
	waiting, underWay := c.rounds.waiting[k]
	if underWay {
		waiting = append(waiting, in)
	}
	c.rounds.waiting[k] = waiting
	c.rounds.mu.Unlock()
	if !underWay {
		c.rounds.open[in.partition].Add(1)
		newRound(k, []*increment{in}).start()
	}
	return nil
}

// newRound takes the newest of the increments' views, and the latest of their deadlines.
func newRound(k queueKey, increments []*increment) *round {
	r := &round{plan: increments[len(increments)-1].plan, queue: k, increments: increments}
	deadline := r.request.Deadline
	for _, in := range increments {
		if in.request.Deadline.After(deadline) {
			deadline = in.request.Deadline
		}
	}
	r.passage = passage{round: r}
	r.request = new(link.LocalRequest(wire.MethodIncr, new(wire.IncrRequest), deadline, func(_ wire.Message, f *wire.Failure) {
		r.end(func(in *increment) { in.request.Reply(in.reply, cmp.Or(in.refusal, f)) })
	}))
	return r
}

func (r *round) start() {
	w := &write{plan: r.plan}
	w.intent.Version.Kind, w.intent.Config, w.intent.Deadline = vclock.Counter, r.view.Version, r.request.Deadline
	if f := w.afterRead(func(known vclock.Record, dot vclock.Dot) *wire.Failure { return r.add(known, dot, &w.intent) }); f != nil {
		r.refuse(f)
	}
}

// dissolve starts each increment again by itself. The round has changed nothing.
func (r *round) dissolve() { r.end(func(in *increment) { in.restart() }) }

// end disposes of each increment, and begins the next round.
func (r *round) end(dispose func(*increment)) {
	r.rounds.mu.Lock()
	waiting := r.rounds.waiting[r.queue]
	if r.rounds.waiting[r.queue] = nil; len(waiting) == 0 {
		delete(r.rounds.waiting, r.queue)
		r.rounds.open[r.partition].Add(-1)
	}
	r.rounds.mu.Unlock()
	for _, in := range r.increments {
		r.room.hold(in.partition, -in.bytes())
		dispose(in)
	}
	if len(waiting) > 0 {
		next := newRound(r.queue, waiting)
		if f := r.Pool.Run(0, next.start); f != nil {
			next.request.Reply(nil, f)
		}
	}
}

// A veiledWrite is an increment that may not be sent until it is synced here. If
// a crash then lost it, this member's next total would replace it, and be less.
type veiledWrite struct {
	*write
	sure bool
}

// Synced implements store.Waiter.
func (v veiledWrite) Synced(err error) {
	const what = "the increment was not passed on"
	if err != nil {
		v.giveUp(what, wire.FailureOf(err, wire.Code_INDETERMINATE))
		return
	}
	v.giveUp(what, v.Pool.Run(0, func() { v.spread(&ownCopy{sure: v.sure}) }))
}
