package simnet

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	maxPacket = 65507
	// packetQueue is how many packets a socket holds, on their way or unread.
	packetQueue = 512
)

type packetConn struct {
	socket
	queue                       []packet // by due time
	readDeadline, writeDeadline time.Time
	ready                       signal
}

type packet struct {
	data []byte
	from netip.AddrPort
	due  time.Time
}

// ListenPacket opens a packet socket at addr, which is as for [Host.Listen].
// Its WriteTo takes a [*net.UDPAddr], never blocks, and returns nil whether or
// not the packet can be delivered.
func (h *Host) ListenPacket(addr string) (net.PacketConn, error) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	local, err := bind(h, addr, h.packetConns)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "udp", Addr: givenAddr{"udp", addr}, Err: err}
	}
	c := &packetConn{socket: socket{host: h, local: local}}
	c.ready.L = &h.network.mu
	h.packetConns[local.Port()] = c
	return c, nil
}

func (c *packetConn) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(c.local) }

func (c *packetConn) ReadFrom(b []byte) (int, net.Addr, error) {
	c.ready.L.Lock()
	defer c.ready.L.Unlock()
	for {
		var next time.Time
		if len(c.queue) > 0 && !c.host.machine.paused {
			next = c.queue[0].due
		}
		switch {
		case c.failure() != nil:
			return 0, nil, c.error("read", c.failure())
		case passed(c.readDeadline):
			return 0, nil, c.error("read", os.ErrDeadlineExceeded)
		case passed(next):
			p := c.queue[0]
			c.queue[0], c.queue = packet{}, c.queue[1:]
			return copy(b, p.data), net.UDPAddrFromAddrPort(p.from), nil
		}
		c.ready.waitUntil(c.readDeadline, next)
	}
}

func (c *packetConn) WriteTo(b []byte, addr net.Addr) (int, error) {
	c.ready.L.Lock()
	defer c.ready.L.Unlock()
	to, _ := addr.(*net.UDPAddr)
	switch {
	case c.failure() != nil:
		return 0, c.error("write", c.failure())
	case passed(c.writeDeadline):
		return 0, c.error("write", os.ErrDeadlineExceeded)
	case to == nil:
		return 0, c.error("write", syscall.EINVAL)
	case len(b) > maxPacket:
		return 0, c.error("write", syscall.EMSGSIZE)
	}
	c.send(b, to.AddrPort())
	return len(b), nil
}

func (c *packetConn) send(b []byte, to netip.AddrPort) {
	n := c.host.network
	peer := n.machines[to.Addr().Unmap()]
	if peer == nil {
		return
	}
	r := n.route(c.host.machine, peer)
	r.sent += int64(len(b))
	if r.cut || r.from.paused || r.drops() {
		return
	}
	receiver := peer.host.packetConns[to.Port()]
	if receiver == nil || peer.host.off || len(receiver.queue) >= packetQueue {
		return
	}
	p := packet{data: bytes.Clone(b), from: c.local, due: time.Now().Add(r.delay)}
	at := len(receiver.queue)
	for at > 0 && receiver.queue[at-1].due.After(p.due) {
		at--
	}
	receiver.queue = slices.Insert(receiver.queue, at, p)
	receiver.ready.Broadcast()
}

func (c *packetConn) Close() error {
	c.ready.L.Lock()
	defer c.ready.L.Unlock()
	if c.closed {
		return c.error("close", net.ErrClosed)
	}
	c.closed, c.queue = true, nil
	delete(c.host.packetConns, c.local.Port())
	c.ready.Broadcast()
	return nil
}

func (c *packetConn) SetDeadline(t time.Time) error {
	return c.set(func() { c.readDeadline, c.writeDeadline = t, t })
}

func (c *packetConn) SetReadDeadline(t time.Time) error {
	return c.set(func() { c.readDeadline = t })
}

func (c *packetConn) SetWriteDeadline(t time.Time) error {
	return c.set(func() { c.writeDeadline = t })
}

func (c *packetConn) set(deadlines func()) error {
	c.ready.L.Lock()
	defer c.ready.L.Unlock()
	if err := c.failure(); err != nil {
		return c.error("set", err)
	}
	deadlines()
	c.ready.Broadcast()
	return nil
}

func (c *packetConn) error(op string, err error) error {
	return &net.OpError{Op: op, Net: "udp", Addr: c.LocalAddr(), Err: err}
}
