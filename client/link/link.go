package link

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// MaxMessageBytes limits what a member may send. Merges are never refused for
// size, so it is far above what one client write can leave in a record.
const MaxMessageBytes = 512 << 20

// maxCalls limits the calls that wait for an answer on one link.
const maxCalls = 1 << 14

// A Call is a request to send.
type Call struct {
	Method   wire.Method
	Body     wire.Message
	Deadline time.Time
	// Patience is the least time after which the call is overdue; on a link
	// that is usually slow it is more. Zero marks background work, which is
	// never overdue and says nothing of the link's speed.
	Patience time.Duration
}

// A Handler hears how a call goes. Its methods run on the link's goroutines,
// with no lock held, and must not block.
type Handler interface {
	// Done is called once. The reply shares memory with other replies.
	Done(reply []byte, failure *wire.Failure)
	// Overdue is called every tick once the call is overdue, until it returns
	// true. It may race with Done.
	Overdue(waited time.Duration) bool
}

type state int32

const (
	idle       state = iota // never dialled
	connecting              // calls queue
	up
	down // calls fail at once, while dialling goes on behind them
	closed
)

// A Link is the calling end. It dials on first use and redials by itself.
type Link struct {
	target Target
	began  time.Time
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	wake   signal // of the sender
	retry  signal // of the dialler

	// These are read without the lock, to rank links.
	state       atomic.Int32
	draining    atomic.Bool
	silentBeats atomic.Int32
	silentTicks atomic.Int32
	latency     atomic.Int64 // a moving average, as a time.Duration
	sampled     atomic.Int64 // when latency last changed, on the link's clock

	mu       sync.Mutex
	out      outbox
	calls    calls
	sentID   uint64        // no later call has left the outbox
	whyDown  *wire.Failure // set when down or closed
	offset   offset
	ticker   *time.Timer
	ticking  bool
	tickedID uint64 // the last id at the last tick
}

// New returns a link to target.
func New(target Target) *Link {
	l := &Link{target: target, began: time.Now(), wake: newSignal(), retry: newSignal()}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

func (l *Link) now() time.Duration { return time.Since(l.began) }

func (l *Link) is(s state) bool { return state(l.state.Load()) == s }

// Start sends a call, and has encoded its body when it returns. If it returns
// a failure, nothing was sent and h is never called.
func (l *Link) Start(c Call, h Handler) *wire.Failure {
	p := measure(c.Body)
	if p.large() { // not worth encoding in vain
		l.mu.Lock()
		f := l.refusalLocked()
		l.mu.Unlock()
		if f != nil {
			return f
		}
	}
	p = p.sealed()
	now := l.now()
	entry := pending{handler: h, began: now, deadline: max(c.Deadline.Sub(l.began), 0), timed: c.Patience > 0}
	if entry.timed {
		entry.overdue = now + min(max(c.Patience, 4*time.Duration(l.latency.Load())), 10*c.Patience)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.refusalLocked(); f != nil {
		return f
	}
	l.dialLocked()
	l.out.add(header{l.calls.add(entry), byte(c.Method), uint64(entry.deadline.Microseconds())}, p)
	l.tickLocked()
	if l.out.rouses(l.sentCallsLocked()) {
		l.wake.send()
	}
	return nil
}

func (l *Link) refusalLocked() *wire.Failure {
	switch {
	case l.is(down) || l.is(closed):
		return l.whyDown
	case l.out.bytes >= queueBytes || l.calls.count >= maxCalls:
		return errBacklog
	}
	return nil
}

var errBacklog = wire.Busy(Tick, "too many requests are waiting to be sent")

// Connect starts dialling, if the link has not yet been used.
func (l *Link) Connect() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dialLocked()
}

func (l *Link) dialLocked() {
	if l.is(idle) {
		l.state.Store(int32(connecting))
		l.wg.Go(l.run)
	}
}

// Revive tells a link that is down that the other end is back. It dials at
// once, and calls wait for it.
func (l *Link) Revive() {
	if l.state.CompareAndSwap(int32(down), int32(connecting)) {
		l.retry.send()
	}
}

// Up reports whether the link has an open stream.
func (l *Link) Up() bool { return l.is(up) }

// Err says why the link is down, or returns nil.
func (l *Link) Err() *wire.Failure {
	if !l.is(down) && !l.is(closed) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.whyDown
}

// Retire is Close, but first waits until the open calls have ended, or ctx has.
func (l *Link) Retire(ctx context.Context) {
	defer l.Close()
	for l.busy() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(Tick):
		}
	}
}

func (l *Link) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls.count > 0
}

// Close fails every open call and waits for the link's goroutines.
func (l *Link) Close() {
	l.fail(closed, "the link is closed")
	l.cancel()
	l.wg.Wait()
}

// fail moves the link to a state without a stream, and ends every open call.
func (l *Link) fail(next state, reason string) {
	unsent := wire.Fail(wire.Code_UNREACHABLE, "%s", reason)
	l.mu.Lock()
	if l.is(closed) {
		l.mu.Unlock()
		return
	}
	l.whyDown = unsent
	l.state.Store(int32(next))
	open, sentID := l.calls, l.sentID
	l.calls, l.out = calls{lastID: open.lastID}, outbox{}
	if next == closed && l.ticking && l.ticker.Stop() {
		l.wg.Done()
	}
	l.mu.Unlock()

	sent := unsent.WithCode(wire.Code_INDETERMINATE)
	for c := range open.all() {
		if c.id <= sentID {
			c.handler.Done(nil, sent)
		} else {
			c.handler.Done(nil, unsent)
		}
	}
}
