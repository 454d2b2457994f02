package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/shoal/shoal/client/link"
)

// Sockets are what gossip runs over: a stream and a packet socket on one port.
type Sockets struct {
	Streams net.Listener
	Packets net.PacketConn
	Dial    link.Dialer
}

// Close closes both sockets.
func (s Sockets) Close() error { return errors.Join(s.Streams.Close(), s.Packets.Close()) }

// A transport is a memberlist.Transport over Sockets.
type transport struct {
	sockets Sockets
	addr    string // advertised
	packets chan *memberlist.Packet
	streams chan net.Conn
	ctx     context.Context
	cancel  context.CancelFunc
	wg      sync.WaitGroup
}

func newTransport(sockets Sockets, addr string) *transport {
	t := &transport{sockets: sockets, addr: addr, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	buffer := make([]byte, 1<<16)
	t.wg.Go(func() {
		pump(t, t.packets, func() (*memberlist.Packet, error) {
			n, from, err := sockets.Packets.ReadFrom(buffer)
			return &memberlist.Packet{Buf: bytes.Clone(buffer[:max(n, 0)]), From: from, Timestamp: time.Now()}, err
		})
	})
	t.wg.Go(func() { pump(t, t.streams, func() (net.Conn, error) { return t.track(sockets.Streams.Accept()) }) })
	return t
}

// pump passes on what next returns, until shutdown.
func pump[T any](t *transport, to chan<- T, next func() (T, error)) {
	const pauseAfterError = 100 * time.Millisecond
	for t.ctx.Err() == nil {
		v, err := next()
		out, pause := to, (<-chan time.Time)(nil)
		if err != nil {
			out, pause = nil, time.After(pauseAfterError)
		}
		select {
		case out <- v:
		case <-pause:
		case <-t.ctx.Done():
		}
	}
}

// A trackedConn is closed at shutdown, which memberlist does not do.
type trackedConn struct {
	net.Conn
	untrack func() bool
}

func (t *transport) track(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return trackedConn{conn, context.AfterFunc(t.ctx, func() { conn.Close() })}, nil
}

func (c trackedConn) Close() error {
	c.untrack()
	return c.Conn.Close()
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	addr, err := netip.ParseAddrPort(t.addr)
	return addr.Addr().AsSlice(), int(addr.Port()), err
}

// WriteTo hides send errors: memberlist takes one for a local fault, and then
// never suspects the member.
func (t *transport) WriteTo(b []byte, addr string) (time.Time, error) {
	if to, err := netip.ParseAddrPort(addr); err == nil {
		_, _ = t.sockets.Packets.WriteTo(b, net.UDPAddrFromAddrPort(to))
	}
	return time.Now(), nil
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return t.track(t.sockets.Dial(ctx, addr))
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) Shutdown() error {
	t.cancel()
	err := t.sockets.Close()
	t.wg.Wait()
	return err
}
