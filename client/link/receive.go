package link

import (
	"time"

	"github.com/shoal/shoal/client/wire"
)

// An offset estimates the other end's monotonic clock minus this end's. A
// frame was stamped before it arrived, so every sample is too low, and the
// highest is the best. Old samples are dropped, because clocks drift.
type offset struct {
	best, at time.Duration
}

const offsetLifetime = 10 * time.Second

func (o *offset) sample(theirs, ours time.Duration, first bool) {
	if first || theirs-ours >= o.best || ours-o.at > offsetLifetime {
		*o = offset{theirs - ours, ours}
	}
}

type reply struct {
	header
	body    []byte
	handler Handler
}

// receive ends the calls that f answers. replies is scratch space.
func (l *Link) receive(f *wire.Frame, first bool, in *inbox, replies []reply) ([]reply, error) {
	err := in.unpack(f, func(h header, body []byte) { replies = append(replies, reply{header: h, body: body}) })
	if err != nil {
		return nil, err
	}
	now := l.now()
	l.silentBeats.Store(0)
	l.silentTicks.Store(0)
	l.draining.Store(f.Draining)
	if l.target.Heard != nil {
		l.target.Heard(f.Version)
	}

	l.mu.Lock()
	l.offset.sample(time.Duration(f.ClockUs)*time.Microsecond, now, first)
	if first && !l.is(closed) {
		l.state.Store(int32(up))
	}
	latency, timed := l.usualLatency(now), false
	for i := range replies {
		c := l.calls.find(replies[i].id)
		if c == nil {
			continue // it timed out, or was the ticker's ping
		}
		replies[i].handler = c.handler
		if c.timed {
			latency, timed = latency+(now-c.began-latency)/8, true
		}
		l.calls.remove(c)
	}
	if l.out.added > 0 && l.out.ripe(l.sentCallsLocked()) {
		l.wake.send()
	}
	if timed {
		l.latency.Store(int64(latency))
		l.sampled.Store(int64(now))
	}
	l.mu.Unlock()

	for _, r := range replies {
		switch {
		case r.handler == nil:
		case r.kind == outcomeOK:
			r.handler.Done(r.body, nil)
		default:
			failure := new(wire.Failure)
			if f := wire.Decode(r.body, failure); f != nil {
				failure = f.WithCode(wire.Code_INDETERMINATE)
			}
			r.handler.Done(nil, failure)
		}
	}
	clear(replies)
	return replies, nil
}
