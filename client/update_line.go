package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// A line is the updates of one key, with the same options, that are under way in
// one Client. They take turns, in the order in which they came. One reads the key
// and opens a draft, those behind it make their changes to that draft, and one
// write stores them all. So a hot key costs two requests per round, however many
// callers it has, and they never make each other start again.
type line struct {
	turn  chan struct{} // full while an update has the turn
	draft *draft        // the latest; guarded by the turn
	users int           // guarded by the mutex of lines
}

func newLine() *line { return &line{turn: make(chan struct{}, 1)} }

func (l *line) release() { <-l.turn }

type lineKey struct {
	bucket, key string
	settings    settings
}

// lines holds the lines that have users.
type lines struct {
	mu    sync.Mutex
	byKey map[lineKey]*line
}

func (ls *lines) enter(k lineKey) (l *line, leave func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byKey == nil {
		ls.byKey = map[lineKey]*line{}
	}
	if l = ls.byKey[k]; l == nil {
		l = newLine()
		ls.byKey[k] = l
	}
	l.users++
	return l, func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(ls.byKey, k)
		}
	}
}

// A draft is the next value of a key, with the changes of one or more updates.
type draft struct {
	version Version // of the read that it began with
	opened  time.Time
	losses  int // how many drafts in a row before it found the key changed

	// These change only under the line's turn, and while the draft is not closed.
	value           []byte
	shared          bool
	soonest, latest time.Time // among its updates' deadlines

	closed  atomic.Bool   // it is being written, or never will be
	done    chan struct{} // closed once failure is set
	failure *wire.Failure
}

// errWithdrawn is the end of a draft that was never sent, because an update
// whose change is in it gave up.
var errWithdrawn = wire.Fail(wire.Code_UNREACHABLE, "the draft was withdrawn")

const (
	// gatherTime is how long a draft takes more changes. The longer it is open,
	// the likelier it is that another client writes first.
	gatherTime = 20 * time.Millisecond
	// ampleTime is enough for a write in a healthy cluster.
	ampleTime = time.Second
)

// admits reports whether an update with the given deadline may join d. The write
// gets the soonest of the deadlines, so an update that is nearly out of time
// must not share it with others.
func (d *draft) admits(deadline time.Time) bool {
	left := time.Until(deadline)
	least, most := min(left, time.Until(d.soonest)), max(left, time.Until(d.latest))
	return !d.closed.Load() && time.Since(d.opened) < gatherTime && least >= min(most/2, ampleTime)
}

func (d *draft) add(value []byte, deadline time.Time) {
	d.value, d.shared = value, true
	if deadline.Before(d.soonest) {
		d.soonest = deadline
	}
	if deadline.After(d.latest) {
		d.latest = deadline
	}
}

// close reports whether this call closed d. The caller must then finish it.
func (d *draft) close() bool { return d.closed.CompareAndSwap(false, true) }

func (d *draft) finish(f *wire.Failure) {
	d.failure = f
	close(d.done)
}

// lost reports, of a draft that is done, whether it found the key changed.
func (d *draft) lost() bool { return d.failure.GetCode() == wire.Code_PRECONDITION }

// wait reports whether d was done before ctx.
func (d *draft) wait(ctx context.Context) bool {
	select {
	case <-d.done:
		return true
	case <-ctx.Done():
		return false
	}
}
