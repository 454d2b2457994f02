package simnet

import (
	"context"
	"net"
	"syscall"
	"time"
)

// backlog is how many connections may wait for Accept. More are refused.
const backlog = 1024

type listener struct {
	socket
	waiting []*conn
	ready   signal
}

// Listen accepts streams at addr, which is "host:port". The host is this one's
// address or name, or is left out. Port 0 picks a free port.
func (h *Host) Listen(addr string) (net.Listener, error) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	local, err := bind(h, addr, h.listeners)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: givenAddr{"tcp", addr}, Err: err}
	}
	l := &listener{socket: socket{host: h, local: local}}
	l.ready.L = &h.network.mu
	h.listeners[local.Port()] = l
	return l, nil
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.local) }

func (l *listener) Accept() (net.Conn, error) {
	l.ready.L.Lock()
	defer l.ready.L.Unlock()
	for {
		if err := l.failure(); err != nil {
			return nil, &net.OpError{Op: "accept", Net: "tcp", Addr: l.Addr(), Err: err}
		}
		if len(l.waiting) > 0 {
			c := l.waiting[0]
			l.waiting[0], l.waiting = nil, l.waiting[1:]
			return c, nil
		}
		l.ready.Wait()
	}
}

func (l *listener) Close() error {
	l.ready.L.Lock()
	defer l.ready.L.Unlock()
	if l.closed {
		return &net.OpError{Op: "close", Net: "tcp", Addr: l.Addr(), Err: net.ErrClosed}
	}
	l.closed = true
	delete(l.host.listeners, l.local.Port())
	for _, c := range l.waiting {
		c.hangUp(syscall.ECONNRESET)
	}
	l.waiting = nil
	l.ready.Broadcast()
	return nil
}

// Dial opens a stream to addr, which is "host:port". It takes one round trip,
// and waits for as long as a fault keeps the peer from answering. An address
// that no machine has fails at once with EHOSTUNREACH.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	c, err := h.dial(ctx, addr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: givenAddr{"tcp", addr}, Err: err}
	}
	return c, nil
}

func (h *Host) dial(ctx context.Context, addr string) (*conn, error) {
	remote, err := h.resolve(addr)
	if err != nil {
		return nil, err
	}
	peer := h.network.machines[remote.Addr()]
	if peer == nil {
		return nil, syscall.EHOSTUNREACH
	}
	if err := h.handshake(ctx, peer); err != nil {
		return nil, err
	}
	l := peer.host.listeners[remote.Port()]
	if l == nil || len(l.waiting) >= backlog {
		return nil, syscall.ECONNREFUSED
	}
	local, err := pickPort(h, h.listeners)
	if err != nil {
		return nil, err
	}
	dialled, accepted := connect(socket{host: h, local: local}, l.socket)
	l.waiting = append(l.waiting, accepted)
	l.ready.Broadcast()
	return dialled, nil
}

// handshake waits until a round trip to peer has succeeded. It releases the
// network's lock while it waits.
func (h *Host) handshake(ctx context.Context, peer *machine) error {
	n := h.network
	out, back := n.route(h.machine, peer), n.route(peer, h.machine)
	var (
		answer time.Time // zero while no handshake is under way
		under  [2]conditions
	)
	for {
		if h.off {
			return ErrPoweredOff
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		var answered <-chan time.Time
		if !out.open() || !back.open() || peer.host.off {
			answer = time.Time{}
		} else {
			if now := [2]conditions{out.conditions, back.conditions}; answer.IsZero() || now != under {
				answer, under = time.Now().Add(out.transit()+back.transit()), now
			}
			if passed(answer) {
				return nil
			}
			answered = time.After(time.Until(answer))
		}
		changed := n.changed
		n.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-changed:
		case <-answered:
		}
		n.mu.Lock()
	}
}

// A givenAddr shows an address in an error as the caller wrote it.
type givenAddr struct{ network, text string }

func (a givenAddr) Network() string { return a.network }
func (a givenAddr) String() string  { return a.text }
