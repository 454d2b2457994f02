package client

import (
	"context"
	"slices"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// addresses lists where to look for a member: one that has a newer layout, the
// seeds, then the rest.
func (c *Client) addresses() []string {
	addrs := slices.Clone(c.seeds)
	if m := c.informant.Swap(nil); m != nil {
		addrs = slices.Insert(addrs, 0, *m.addr.Load())
	}
	add := func(addr string) {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if l := c.layout.Load(); l != nil {
		for _, m := range l.members {
			add(*m.addr.Load())
		}
	}
	for _, m := range c.newest.Load().GetMembers() {
		add(m.Address)
	}
	return addrs
}

// findMember returns a connection to the first member that gives its layout.
// It tries each address when the one before has failed or is slow.
func (c *Client) findMember(ctx context.Context) (*link.Conn, string, *wire.LayoutReply, *wire.Failure) {
	const stagger, patience = 100 * time.Millisecond, 2 * time.Second
	type found struct {
		conn    *link.Conn
		addr    string
		reply   *wire.LayoutReply
		failure *wire.Failure
	}
	ctx, cancel := context.WithCancel(ctx)
	defer context.AfterFunc(c.ctx, cancel)()
	addrs, results := c.addresses(), make(chan found)
	try := func(addr string) {
		r := found{addr: addr}
		r.conn, r.reply, r.failure = c.askLayout(ctx, addr, patience)
		results <- r
	}
	var best found
	open := 0
	take := func(r found) {
		switch open--; {
		case r.failure != nil && best.conn == nil:
			best.failure = link.Worse(best.failure, r.failure)
		case r.failure != nil:
		case best.conn == nil:
			best = r
		default:
			r.conn.Close()
		}
	}
	for best.conn == nil && open+len(addrs) > 0 {
		var next <-chan time.Time
		if len(addrs) > 0 {
			go try(addrs[0])
			addrs, open, next = addrs[1:], open+1, time.After(stagger)
		}
		select {
		case r := <-results:
			take(r)
		case <-next:
		}
	}
	for cancel(); open > 0; {
		take(<-results)
	}
	c.refusal.note(best.failure)
	if best.conn == nil {
		return nil, "", nil, link.Worse(best.failure, wire.Fail(wire.Code_UNREACHABLE, "no member answered"))
	}
	return best.conn, best.addr, best.reply, nil
}

func (c *Client) askLayout(ctx context.Context, addr string, patience time.Duration) (*link.Conn, *wire.LayoutReply, *wire.Failure) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := link.NewConn(c.dial, addr)
	if err != nil {
		return nil, nil, wire.Fail(wire.Code_UNREACHABLE, "%s: %v", addr, err)
	}
	reply, err := wire.NewKVClient(conn).Layout(ctx, new(wire.LayoutRequest))
	if known := c.layout.Load(); err == nil && known != nil && known.cluster != reply.Cluster {
		// The caller's keys would read as absent there.
		err = wire.Fail(wire.Code_UNAVAILABLE, "it belongs to another cluster; dial again to use that one")
	}
	if err == nil && reply.Version >= c.newest.Load().GetVersion() {
		c.newest.Store(reply)
	}
	if err == nil && reply.Draining {
		err = wire.Stopping()
	}
	if err != nil {
		conn.Close()
		f := conn.Explain(err)
		return nil, nil, wire.Fail(f.Code, "%s: %s", addr, f.Message)
	}
	return conn, reply, nil
}
