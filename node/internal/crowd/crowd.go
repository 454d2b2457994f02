package crowd

import (
	"container/list"
	"net"
	"sync"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// A Rank is how many connections may be in use before a caller is refused.
type Rank int

// Members have room for a link and one more call from each of the most that a
// cluster can have, however many clients there are.
const (
	Client Rank = 4096
	Member      = Client + 512
)

// Places is the most connections that a room holds.
const Places = int(Member) + 512

// A Room holds the connections to one port. The zero value is empty.
type Room struct {
	mu    sync.Mutex
	idle  list.List // of *conn, with the longest idle first
	inUse int
}

// Enter gives raw a place, which closing the result gives back.
func (r *Room) Enter(raw net.Conn) net.Conn {
	c := &conn{Conn: raw, room: r}
	var ousted *conn
	r.mu.Lock()
	if r.inUse+r.idle.Len() >= Places {
		ousted = r.idle.Front().Value.(*conn)
		ousted.leave()
	}
	c.idle = r.idle.PushBack(c)
	r.mu.Unlock()
	if ousted != nil {
		ousted.Conn.Close()
	}
	return c
}

// Listener returns l, with each of its connections entered.
func (r *Room) Listener(l net.Listener) net.Listener { return listener{l, r} }

type listener struct {
	net.Listener
	room *Room
}

func (l listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.room.Enter(raw), nil
}

type conn struct {
	net.Conn
	room *Room

	// Under room.mu. One that has left has no calls, and is not idle.
	idle  *list.Element
	calls int
}

func (c *conn) leave() {
	if c.idle != nil {
		c.room.idle.Remove(c.idle)
	} else if c.calls > 0 {
		c.room.inUse--
	}
	c.idle, c.calls = nil, 0
}

func (c *conn) Close() error {
	c.room.mu.Lock()
	c.leave()
	c.room.mu.Unlock()
	return c.Conn.Close()
}

func (c *conn) LocalAddr() net.Addr { return Place{c.Conn.LocalAddr(), c} }

// A Place is the local address of a connection that has entered a room. That is
// what both gRPC and net/http show a handler of its connection, through any TLS.
type Place struct {
	net.Addr
	conn *conn
}

// Begin starts a call, if the connection is in use or may be. End must follow.
func (p Place) Begin(rank Rank) *wire.Failure {
	c, r := p.conn, p.conn.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.calls == 0 {
		if c.idle == nil || r.inUse >= int(rank) {
			return wire.Busy(time.Second, "the node has %d connections in use, which is its limit; share connections, or retry later", rank)
		}
		c.leave()
		r.inUse++
	}
	c.calls++
	return nil
}

// End ends a call.
func (p Place) End() {
	c, r := p.conn, p.conn.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.calls == 1 {
		c.leave()
		c.idle = r.idle.PushBack(c)
	} else if c.calls > 1 {
		c.calls--
	}
}
