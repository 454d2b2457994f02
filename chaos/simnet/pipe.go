package simnet

import (
	"bytes"
	"time"
)

// streamBuffer is how many bytes one direction of a stream holds, on their way
// or unread, before Write blocks.
const streamBuffer = 256 << 10

// A pipe is one direction of a stream. Nothing moves its bytes along: whoever
// looks at it first calls deliver.
type pipe struct {
	writer, reader *conn
	route          *route
	replies        bool // the reader dialled

	buffer   bytes.Buffer // the bytes that have arrived, then those in flight
	arrived  int
	inFlight []segment
	end      error // what the reader gets after the last byte, once that has arrived
	moved    signal
}

// A segment is the next size bytes of a pipe, or its end.
type segment struct {
	size int
	end  error
	due  time.Time
}

func (p *pipe) open() bool { return p.route.open() && (!p.replies || !p.route.repliesLost) }

func (p *pipe) send(s segment) {
	if transit := p.route.transit(); transit == 0 && len(p.inFlight) == 0 && p.open() {
		p.arrive(s)
	} else {
		s.due = time.Now().Add(transit)
		p.inFlight = append(p.inFlight, s)
	}
	p.moved.Broadcast()
}

// deliver lets the segments that are due arrive. One that is late holds up
// those behind it.
func (p *pipe) deliver() {
	if len(p.inFlight) == 0 || !p.open() {
		return
	}
	now := time.Now()
	for len(p.inFlight) > 0 && !p.inFlight[0].due.After(now) {
		p.arrive(p.inFlight[0])
		p.inFlight = p.inFlight[1:]
	}
}

func (p *pipe) arrive(s segment) {
	p.arrived += s.size
	if p.end == nil {
		p.end = s.end
	}
}

// nextArrival is zero if nothing will arrive unless something else happens.
func (p *pipe) nextArrival() time.Time {
	if len(p.inFlight) == 0 || !p.open() {
		return time.Time{}
	}
	return p.inFlight[0].due
}

// resend starts everything in flight afresh, under the route's present conditions.
func (p *pipe) resend() {
	due := time.Now().Add(p.route.delay)
	for i := range p.inFlight {
		p.inFlight[i].due = due
	}
}

func (p *pipe) dropInFlight() {
	p.buffer.Truncate(p.arrived)
	p.inFlight = nil
}

// forget stops tracking a pipe that neither end can use.
func (n *Network) forget(p *pipe) {
	if p.writer.failure() != nil && p.reader.failure() != nil {
		delete(n.pipes, p)
		p.moved.Broadcast()
	}
}
