package client

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// A layout is the client's immutable view of who owns what.
type layout struct {
	cluster   string
	version   uint64
	members   []*member
	byID      map[ring.ID]*member
	tables    map[string]*ring.Table // by bucket
	preferred *member
}

// A member outlives layouts, and its link with it.
type member struct {
	name string
	addr atomic.Pointer[string]
	link *link.Link
}

const (
	// layoutLifetime is how often the layout is fetched when all is well.
	layoutLifetime = time.Minute
	// layoutPause is the least time between fetches, once there is a layout.
	layoutPause = 250 * time.Millisecond
)

// followLayout keeps c.layout current until the client is closed.
func (c *Client) followLayout() {
	defer func() {
		if l := c.layout.Load(); l != nil {
			c.retireLinks(l, new(layout))
		}
		c.retiring.Wait()
	}()
	for retry := newBackoff(); ; {
		f := c.fetchLayout()
		if f != nil {
			c.noLayout.Store(f)
			c.log.Debug("shoal: no member gave the layout", "error", f)
			var pause time.Duration
			if f.Code == wire.Code_DENIED { // which seldom passes, and costs the members a round of calls
				pause = layoutPause
			}
			if !retry.outwait(c.ctx, pause) {
				return
			}
			continue
		}
		retry = newBackoff()
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(layoutPause):
		}
		select {
		case <-c.ctx.Done():
			return
		case <-c.stale:
		case <-time.After(layoutLifetime):
		}
	}
}

func (c *Client) doubtLayout() {
	select {
	case c.stale <- struct{}{}:
	default:
	}
}

func (c *Client) fetchLayout() *wire.Failure {
	conn, addr, reply, f := c.findMember(c.ctx)
	if f != nil {
		return f
	}
	conn.Close()
	old := c.layout.Load()
	first := old == nil
	if first {
		old = new(layout)
	}
	if old.version > reply.Version {
		return nil
	}
	next, err := c.newLayout(reply, addr, old)
	if err != nil {
		return wire.Fail(wire.Code_UNAVAILABLE, "%s sent a layout that cannot be read: %v", addr, err)
	}
	c.layout.Store(next)
	if first {
		close(c.haveLayout)
	}
	c.retireLinks(old, next)
	return nil
}

// newLayout builds the layout that came from addr, with the links of old.
func (c *Client) newLayout(reply *wire.LayoutReply, addr string, old *layout) (*layout, error) {
	l := &layout{cluster: reply.Cluster, version: reply.Version, byID: map[ring.ID]*member{}, tables: map[string]*ring.Table{}}
	for _, encoded := range reply.Tables {
		table := new(ring.Table)
		if err := table.UnmarshalBinary(encoded); err != nil {
			return nil, err
		}
		for _, b := range reply.Buckets {
			if int(b.N) == table.N() {
				l.tables[b.Name] = table
			}
		}
	}
	for _, info := range reply.Members {
		id := ring.ID(info.Id)
		m := old.byID[id]
		if m == nil {
			m = c.newMember(l.cluster, id, info.Name)
		}
		switch {
		case info.Id == reply.From:
			// This address works from here, which the advertised one may not.
			m.addr.Store(&addr)
			m.link.Revive()
		case m.addr.Load() == nil || m.link.Health() == link.Down:
			m.addr.Store(&info.Address)
		}
		if m.name == c.prefer {
			l.preferred = m
		}
		l.members, l.byID[id] = append(l.members, m), m
	}
	return l, nil
}

func (c *Client) newMember(cluster string, id ring.ID, name string) *member {
	m := &member{name: name}
	hello := link.Hello{Cluster: cluster, To: id.String()}
	m.link = link.New(link.Target{
		Addr: func() string { return *m.addr.Load() },
		Dial: c.dial,
		Heard: func(version uint64) {
			if version > c.layout.Load().version {
				c.informant.Store(m)
				c.doubtLayout()
			}
		},
		Open: func(ctx context.Context, conn grpc.ClientConnInterface) (link.Stream, error) {
			return wire.NewKVClient(conn).Link(hello.Attach(ctx))
		},
	})
	return m
}

// retireLinks closes the links of old that next does not have. A member that has
// left may still be answering what it was last asked.
func (c *Client) retireLinks(old, next *layout) {
	for id, m := range old.byID {
		if next.byID[id] != m {
			c.retiring.Go(func() { m.link.Retire(c.ctx) })
		}
	}
}
