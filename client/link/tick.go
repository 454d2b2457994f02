package link

import (
	"time"

	"github.com/shoal/shoal/client/wire"
)

// One timer serves all the calls of a link, and runs only while it has any.
const (
	// Tick is how late a deadline, or an overdue call, may be noticed.
	Tick = 10 * time.Millisecond
	// A link whose calls meet silence is pinged. If that goes unanswered too it is
	// quiet, and later stalled. This tells a member that is cut off or frozen from
	// one that is slow.
	pingTicks    = 2
	quietTicks   = 4
	stalledTicks = 30
)

func (l *Link) tickLocked() {
	if l.ticking || l.is(closed) {
		return
	}
	l.ticking = true
	l.wg.Add(1)
	if l.ticker == nil {
		l.ticker = time.AfterFunc(Tick, l.tick)
	} else {
		l.ticker.Reset(Tick)
	}
}

func (l *Link) tick() {
	defer l.wg.Done()
	now := l.now()
	expired, overdue := l.lateCalls(now)
	for _, c := range expired {
		c.handler.Done(nil, c.failure)
	}
	for _, c := range overdue {
		if c.handler.Overdue(now - c.began) {
			l.mu.Lock()
			if open := l.calls.find(c.id); open != nil {
				open.overdue = 0
			}
			l.mu.Unlock()
		}
	}
}

type expiredCall struct {
	handler Handler
	failure *wire.Failure
}

func (l *Link) lateCalls(now time.Duration) (expired []expiredCall, overdue []pending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.calls.all() {
		switch {
		case now >= c.deadline:
			// One that is still unsent will arrive past its deadline, and be refused.
			code := wire.Code_UNREACHABLE
			if c.id <= l.sentID {
				code = wire.Code_INDETERMINATE
			}
			expired = append(expired, expiredCall{c.handler, &wire.Failure{Code: code, Message: "timeout"}})
			l.calls.remove(c)
		case c.overdue > 0 && now >= c.overdue:
			overdue = append(overdue, *c)
		}
	}
	if l.calls.count > 0 && l.silentTicks.Add(1) == pingTicks {
		l.out.add(header{kind: byte(wire.MethodPing)}, parcel{})
		l.wake.send()
	}
	l.calls.fit()
	l.ticking = false
	if l.calls.count > 0 || l.calls.lastID != l.tickedID {
		l.tickLocked()
	}
	l.tickedID = l.calls.lastID
	return expired, overdue
}
