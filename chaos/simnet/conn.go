package simnet

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// A conn is one end of a stream.
type conn struct {
	socket
	in, out                     *pipe
	readDeadline, writeDeadline time.Time
	writing                     bool // a Write is under way; others must not interleave with it
}

func connect(from, to socket) (dialled, accepted *conn) {
	dialled, accepted = &conn{socket: from}, &conn{socket: to}
	n := from.host.network
	lay := func(writer, reader *conn) {
		p := &pipe{
			writer: writer, reader: reader, replies: reader == dialled,
			route: n.route(writer.host.machine, reader.host.machine),
		}
		p.moved.L = &n.mu
		writer.out, reader.in = p, p
		n.pipes[p] = struct{}{}
	}
	lay(dialled, accepted)
	lay(accepted, dialled)
	return dialled, accepted
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.out.reader.local) }

func (c *conn) Read(b []byte) (int, error) {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	for p := c.in; ; p.moved.waitUntil(c.readDeadline, p.nextArrival()) {
		p.deliver()
		switch {
		case c.failure() != nil:
			return 0, c.error("read", c.failure())
		case passed(c.readDeadline):
			return 0, c.error("read", os.ErrDeadlineExceeded)
		case p.arrived > 0 || len(b) == 0:
			n := copy(b, p.buffer.Next(min(len(b), p.arrived)))
			p.arrived -= n
			p.moved.Broadcast()
			return n, nil
		case p.end == io.EOF: //nolint:errorlint // set by Close, never wrapped
			return 0, io.EOF
		case p.end != nil:
			return 0, c.error("read", p.end)
		}
	}
}

func (c *conn) Write(b []byte) (written int, err error) {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	p, mine := c.out, false
	defer func() {
		if mine {
			c.writing = false
			p.moved.Broadcast()
		}
	}()
	for ; ; p.moved.waitUntil(c.writeDeadline, c.in.nextArrival()) {
		if err := c.writeFailure(); err != nil {
			return written, c.error("write", err)
		}
		if c.writing && !mine {
			continue
		}
		c.writing, mine = true, true
		if n := min(len(b)-written, streamBuffer-p.buffer.Len()); n > 0 {
			p.buffer.Write(b[written : written+n])
			p.route.sent += int64(n)
			p.send(segment{size: n})
			written += n
		}
		if written == len(b) {
			return written, nil
		}
	}
}

func (c *conn) writeFailure() error {
	c.in.deliver()
	switch {
	case c.failure() != nil:
		return c.failure()
	case passed(c.writeDeadline):
		return os.ErrDeadlineExceeded
	case c.in.end == io.EOF: //nolint:errorlint // set by Close, never wrapped
		return syscall.EPIPE
	}
	return c.in.end
}

func (c *conn) Close() error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	if c.closed {
		return c.error("close", net.ErrClosed)
	}
	c.hangUp(io.EOF)
	return nil
}

// hangUp closes this end. The peer reads what was written, and then end.
func (c *conn) hangUp(end error) {
	c.closed = true
	if !c.host.off {
		c.out.send(segment{end: end})
	}
	c.in.moved.Broadcast()
	c.host.network.forget(c.in)
	c.host.network.forget(c.out)
}

func (c *conn) SetDeadline(t time.Time) error {
	return c.set(func() { c.readDeadline, c.writeDeadline = t, t })
}
func (c *conn) SetReadDeadline(t time.Time) error  { return c.set(func() { c.readDeadline = t }) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.set(func() { c.writeDeadline = t }) }

func (c *conn) set(deadlines func()) error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	if err := c.failure(); err != nil {
		return c.error("set", err)
	}
	deadlines()
	c.in.moved.Broadcast()
	c.out.moved.Broadcast()
	return nil
}

func (c *conn) error(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}
