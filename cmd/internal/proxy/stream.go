package proxy

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

const (
	// One direction of a connection holds back this much, and then its sender blocks.
	chunkBytes, maxChunks = 16 << 10, 64
	// retransmitTime is how long a lost segment stalls a stream: Linux's least timeout.
	retransmitTime = 200 * time.Millisecond
	// acceptPause follows a failed accept, such as for want of file descriptors.
	acceptPause = 50 * time.Millisecond
)

// A chunk is what one read gave. With no data, it is the end of the stream.
type chunk struct {
	data []byte
	sent time.Time
}

func (p *Proxy) acceptStreams(front *net.TCPListener, r Route) {
	for {
		caller, err := front.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			sleepUntil(p.ctx, time.Now().Add(acceptPause))
		default:
			p.wg.Go(func() { p.relayStream(caller, r) })
		}
	}
}

func (p *Proxy) relayStream(caller *net.TCPConn, r Route) {
	way := pair{caller.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), r.Front.Addr()}
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	requests, wanted := p.receive(ctx, caller)
	// A handshake needs both directions.
	if !p.await(wanted, way, Link.open) || !p.await(wanted, way.reverse(), Link.open) {
		return
	}
	callee, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(r.Back))
	if err != nil {
		return
	}
	replies, _ := p.receive(ctx, callee)
	var both sync.WaitGroup
	both.Go(func() { p.deliver(ctx, requests, way, Link.open, callee) })
	both.Go(func() { p.deliver(ctx, replies, way.reverse(), Link.openToReplies, caller) })
	both.Wait()
}

// receive reads conn, and closes it when ctx ends. The context that it returns
// ends with the stream.
func (p *Proxy) receive(ctx context.Context, conn *net.TCPConn) (<-chan chunk, context.Context) {
	chunks := make(chan chunk, maxChunks)
	open, end := context.WithCancel(ctx)
	p.wg.Go(func() {
		<-ctx.Done()
		conn.Close()
	})
	p.wg.Go(func() {
		defer end()
		buffer := make([]byte, chunkBytes)
		for more := true; more; {
			n, _ := conn.Read(buffer) // TCP gives data or an error, never both
			select {
			case chunks <- chunk{bytes.Clone(buffer[:n]), time.Now()}:
				more = n > 0
			case <-ctx.Done():
				return
			}
		}
	})
	return chunks, open
}

// deliver writes chunks as the link allows, until the end of the stream has
// passed too, or the receiver is gone.
func (p *Proxy) deliver(ctx context.Context, chunks <-chan chunk, way pair, passes func(Link) bool, to *net.TCPConn) {
	defer func() { _ = to.CloseWrite() }() // it fails only if the receiver is gone
	for {
		var c chunk
		select {
		case c = <-chunks:
		case <-ctx.Done():
			return
		}
		link, _ := p.link(way)
		due := c.sent.Add(link.Delay)
		if rand.Float64() < link.Loss {
			due = due.Add(retransmitTime)
		}
		if !sleepUntil(ctx, due) || !p.await(ctx, way, passes) || len(c.data) == 0 {
			return
		}
		if _, err := to.Write(c.data); err != nil {
			return
		}
	}
}

func (l Link) open() bool          { return !l.Cut && l.Loss < 1 }
func (l Link) openToReplies() bool { return l.open() && !l.NoReplies }

// await reports whether a link came to pass traffic before ctx ended.
func (p *Proxy) await(ctx context.Context, way pair, passes func(Link) bool) bool {
	for {
		link, changed := p.link(way)
		if passes(link) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
