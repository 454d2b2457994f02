package main

import (
	"context"
	"encoding/binary"
	"errors"
	"sort"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// The client would cost more than the refusals that are being measured, and would
// back off. So a hose speaks the link's framing itself. Its requests are encoded
// once, all with an id and a deadline of zero: it only counts the replies, and a
// frame's clock is added to its deadlines.
const (
	lengthBytes = 4
	headerBytes = 3 // id, method or outcome, deadline
	frameBytes  = 256 << 10
	// pulse is the pause between bursts at a fixed rate.
	pulse = 5 * time.Millisecond
	// longestDebt is how far a hose catches up after it was held back.
	longestDebt = 200 * time.Millisecond
)

// A script is the requests for one node, end to end.
type script struct {
	encoded []byte
	ends    []int
}

func (s *script) add(method wire.Method, q wire.Message) {
	size := q.SizeVT()
	s.encoded = binary.BigEndian.AppendUint32(s.encoded, uint32(headerBytes+size))
	s.encoded = wire.Append(append(s.encoded, 0, byte(method), 0), q, size)
	s.ends = append(s.ends, len(s.encoded))
}

// A tally counts requests.
type tally struct{ sent, served, busy, failed int64 }

func (t tally) plus(o tally) tally {
	return tally{t.sent + o.sent, t.served + o.served, t.busy + o.busy, t.failed + o.failed}
}

func (t tally) open() int64 { return t.sent - t.served - t.busy - t.failed }

// A hose sends a script to one node, over and over.
type hose struct {
	script
	next     int
	stream   link.Stream
	answered chan struct{}
	// began is when the node's clock was zero, in microseconds of this one's.
	began   atomic.Int64
	failure atomic.Pointer[wire.Failure] // the last that was not "busy"

	sent, served, busy, failed atomic.Int64
}

func (h *hose) tally() tally {
	return tally{h.sent.Load(), h.served.Load(), h.busy.Load(), h.failed.Load()}
}

var errReply = errors.New("a node sent a frame that is not whole small replies")

// receive takes in one frame.
func (h *hose) receive() error {
	f, err := h.stream.Recv()
	if err != nil {
		return err
	}
	if began := time.Now().UnixMicro() - f.ClockUs; h.began.Load() == 0 || began < h.began.Load() {
		h.began.Store(began)
	}
	var got tally
	var last string // the encoding of the last "busy", which need not be decoded again
	for rest := f.Messages; len(rest) > 0; {
		if len(rest) < lengthBytes+headerBytes {
			return errReply
		}
		end := lengthBytes + int(binary.BigEndian.Uint32(rest))
		if end < lengthBytes+headerBytes || end > len(rest) {
			return errReply
		}
		outcome, body := rest[lengthBytes+1], rest[lengthBytes+headerBytes:end]
		switch rest = rest[end:]; {
		case outcome == 0:
			got.served++
		case string(body) == last:
			got.busy++
		case h.isBusy(body):
			got.busy, last = got.busy+1, string(body)
		default:
			got.failed++
		}
	}
	h.served.Add(got.served)
	h.busy.Add(got.busy)
	h.failed.Add(got.failed)
	select {
	case h.answered <- struct{}{}:
	default:
	}
	return nil
}

func (h *hose) isBusy(body []byte) bool {
	f := new(wire.Failure)
	if wire.Decode(body, f) == nil && f.Code == wire.Code_BUSY {
		return true
	}
	h.failure.Store(f)
	return false
}

// send sends the next count requests.
func (h *hose) send(count int) error {
	for count > 0 {
		start := 0
		if h.next > 0 {
			start = h.ends[h.next-1]
		}
		n := min(count, max(sort.SearchInts(h.ends[h.next:], start+frameBytes), 1))
		deadline := time.Now().Add(wire.DefaultTimeout).UnixMicro() - h.began.Load()
		h.sent.Add(int64(n))
		if err := h.stream.Send(&wire.Frame{Messages: h.encoded[start:h.ends[h.next+n-1]], ClockUs: deadline}); err != nil {
			return err
		}
		h.next, count = (h.next+n)%len(h.ends), count-n
	}
	return nil
}

// keepOpen keeps a number of requests unanswered, until ctx ends.
func (h *hose) keepOpen(ctx context.Context, window int) error {
	for {
		if err := h.send(window - int(h.tally().open())); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-h.answered:
		}
	}
}

// pour sends at a rate, whatever the answers, until ctx ends.
func (h *hose) pour(ctx context.Context, rate float64) error {
	for last, owed := time.Now(), 0.0; ctx.Err() == nil; time.Sleep(pulse) {
		now := time.Now()
		owed, last = owed+rate*min(now.Sub(last), longestDebt).Seconds(), now
		if err := h.send(int(owed)); err != nil {
			return err
		}
		owed -= float64(int(owed))
	}
	return nil
}
