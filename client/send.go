package client

import (
	"context"
	"slices"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// A request is a call and what is needed to route it.
type request struct {
	method      wire.Method
	body        wire.Message
	bucket, key string
	// repeatable marks a read, which may be sent to several members.
	repeatable bool
	// anywhere marks a sloppy read, which any member can answer.
	anywhere bool
}

// patience is how long a read waits for one member before it also asks the next.
const patience = 50 * time.Millisecond

// send routes r and returns its reply. It keeps trying, until the deadline,
// while the cluster is busy or no member can be reached. A member's word that
// the level cannot be met ends it once the other owners have said the same.
func (c *Client) send(ctx context.Context, r request) ([]byte, *wire.Failure) {
	call := link.Call{Method: r.method, Body: r.body, Deadline: c.deadline(ctx), Patience: patience}
	if f := c.awaitLayout(ctx, call.Deadline); f != nil {
		return nil, f
	}
	var worst *wire.Failure
	retry := newBackoff()
	for attempt := 0; ; attempt++ {
		l := c.layout.Load()
		var buffer [ring.MaxN + 1]*link.Link
		links := l.route(buffer[:0], r, r.anywhere || worst != nil && worst.Code == wire.Code_UNREACHABLE)

		var reply []byte
		var f *wire.Failure
		if r.repeatable {
			if reply, _, f = link.Race(ctx, links, call); f != nil && f.Code == wire.Code_INDETERMINATE {
				f = f.WithCode(wire.Code_UNREACHABLE)
			}
		} else {
			reply, f = writeOnce(ctx, links, call, attempt)
		}
		if f == nil || !f.Code.Transient() {
			return reply, f
		}
		if f.Code == wire.Code_UNREACHABLE || f.Code == wire.Code_INDETERMINATE {
			c.doubtLayout()
			for _, m := range l.members {
				m.link.Connect()
			}
		}
		if f.Code == wire.Code_INDETERMINATE || f.Code == wire.Code_UNAVAILABLE {
			return nil, f
		}
		if refused := c.refusal.last.Load(); refused != nil && f.Code == wire.Code_UNREACHABLE {
			return nil, refused
		}
		retry.next = max(retry.next, time.Duration(f.RetryAfterMs)*time.Millisecond)
		if worst = link.Worse(worst, f); c.ctx.Err() != nil || !retry.sleep(ctx, call.Deadline) {
			if worst.Code == wire.Code_UNREACHABLE {
				return nil, wire.Fail(worst.Code, "no member answered: %s", worst.Message)
			}
			return nil, worst
		}
	}
}

// writeOnce offers a write to each link in turn, for as long as it has
// certainly not been applied. A busy member is given a few attempts before the
// next is tried, because two coordinators of one key can make siblings.
func writeOnce(ctx context.Context, links []*link.Link, call link.Call, attempt int) ([]byte, *wire.Failure) {
	const loyalAttempts = 5
	var worst *wire.Failure
	for _, l := range links {
		reply, f := l.Do(ctx, call)
		if f == nil || !f.Code.Transient() || f.Code == wire.Code_INDETERMINATE ||
			f.Code == wire.Code_BUSY && attempt < loyalAttempts {
			return reply, f
		}
		worst = link.Worse(worst, f)
	}
	return nil, worst
}

func (c *Client) awaitLayout(ctx context.Context, deadline time.Time) *wire.Failure {
	if c.layout.Load() != nil {
		return nil
	}
	for refused := c.refusal.first; ; refused = nil {
		select {
		case <-c.haveLayout:
			return nil
		case <-refused:
			if f := c.refusal.last.Load(); f != nil {
				return f
			}
			continue
		case <-ctx.Done():
		case <-c.ctx.Done():
		case <-time.After(time.Until(deadline)):
		}
		break
	}
	if f := c.noLayout.Load(); f != nil {
		return wire.Fail(wire.Code_UNREACHABLE, "no member answered: %s", f.Message)
	}
	return wire.Fail(wire.Code_UNREACHABLE, "no member answered")
}

// route appends the links to try, best first. A key goes to its owners, in the
// table's order while they are healthy. If none is, or if wide is set, the
// other members follow: they can forward the request, or stand in.
func (l *layout) route(links []*link.Link, r request, wide bool) []*link.Link {
	add := func(m *member) {
		if m != nil && !slices.Contains(links, m.link) {
			links = append(links, m.link)
		}
	}
	add(l.preferred)
	partition, _ := ring.Locate(r.key)
	if table := l.tables[r.bucket]; table != nil {
		for _, id := range table.Owners(partition) {
			add(l.byID[id])
		}
	}
	itself := func(l *link.Link) *link.Link { return l }
	link.Rank(links, itself, r.repeatable)
	if wide || len(links) == 0 || links[0].Health() != link.Good {
		for i := range l.members {
			add(l.members[(int(partition)+i)%len(l.members)])
		}
		link.Rank(links, itself, r.repeatable)
	}
	return links
}
