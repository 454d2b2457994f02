package link

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// An answer is the end of a call or, if nil, word that it is overdue.
type answer = *waiter

// A waiter is the Handler of a call that a goroutine waits for.
type waiter struct {
	answers chan answer
	from    int
	hedge   atomic.Bool // it has yet to say that it is overdue
	reply   []byte
	failure *wire.Failure
}

func (w *waiter) Done(reply []byte, failure *wire.Failure) {
	w.reply, w.failure = reply, failure
	w.answers <- w
}

func (w *waiter) Overdue(time.Duration) bool {
	if w.hedge.Swap(false) {
		w.answers <- nil
	}
	return true
}

// Do sends a call once and waits for its end.
func (l *Link) Do(ctx context.Context, c Call) ([]byte, *wire.Failure) {
	reply, _, failure := Race(ctx, []*Link{l}, c)
	return reply, failure
}

// Race sends a call on the first link, and on each next one when an earlier
// one is overdue or meets a transient failure. So with more than one link, the
// call must be safe to repeat. It returns the first reply and the index of its
// link, or else the most telling failure.
func Race(ctx context.Context, links []*Link, c Call) (reply []byte, from int, failure *wire.Failure) {
	if err := ctx.Err(); err != nil {
		return nil, 0, wire.Fail(wire.Code_UNREACHABLE, "%v", err)
	}
	answers := make(chan answer, 2*len(links))
	for next, open := 0, 0; ; {
		for started := false; !started && next < len(links); next++ {
			w := &waiter{answers: answers, from: next}
			w.hedge.Store(next < len(links)-1)
			if f := links[next].Start(c, w); f != nil {
				failure = Worse(failure, f)
			} else {
				started, open = true, open+1
			}
		}
		if open == 0 {
			return nil, 0, failure
		}
		select {
		case <-ctx.Done():
			return nil, 0, Worse(failure, wire.Fail(wire.Code_INDETERMINATE, "%v", ctx.Err()))
		case w := <-answers:
			if w == nil {
				continue
			}
			if w.failure == nil || !w.failure.Code.Transient() {
				return w.reply, w.from, w.failure
			}
			failure, open = Worse(failure, w.failure), open-1
		}
	}
}

// Worse picks the more telling of two transient failures, of which the first
// may be nil: what a member said beats what kept a call from reaching one.
func Worse(a, b *wire.Failure) *wire.Failure {
	rank := func(f *wire.Failure) int {
		switch f.Code {
		case wire.Code_UNREACHABLE:
			return 0
		case wire.Code_INDETERMINATE:
			return 1
		case wire.Code_UNAVAILABLE:
			return 2
		}
		return 3
	}
	if a == nil || rank(b) > rank(a) {
		return b
	}
	return a
}
