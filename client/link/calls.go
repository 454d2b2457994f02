package link

import (
	"iter"
	"time"
)

// A pending is a call that has not ended.
type pending struct {
	id      uint64 // zero in a free place
	handler Handler
	// On the link's clock. An overdue of zero is never.
	began, overdue, deadline time.Duration
	timed                    bool
}

// calls gives each pending call a rising id, and keeps it in the place that the
// id's low bits name. Calls that start together thus lie together in memory.
type calls struct {
	places []pending // a power of two, at most half of them in use
	count  int
	lastID uint64
}

func (c *calls) place(id uint64) *pending { return &c.places[id&uint64(len(c.places)-1)] }

func (c *calls) add(p pending) (id uint64) {
	if c.count++; 2*c.count > len(c.places) {
		old := *c
		c.places = make([]pending, max(2*len(c.places), 8))
		for q := range old.all() {
			*c.place(q.id) = *q
		}
	}
	for c.lastID++; c.place(c.lastID).id != 0; {
		c.lastID++
	}
	p.id = c.lastID
	*c.place(p.id) = p
	return p.id
}

// find returns nil if the call has ended.
func (c *calls) find(id uint64) *pending {
	if id == 0 || c.count == 0 || c.place(id).id != id {
		return nil
	}
	return c.place(id)
}

func (c *calls) remove(p *pending) {
	*p = pending{}
	c.count--
}

func (c *calls) all() iter.Seq[*pending] {
	return func(yield func(*pending) bool) {
		for i := range c.places {
			if p := &c.places[i]; p.id != 0 && !yield(p) {
				return
			}
		}
	}
}

// fit gives back the memory that a burst took, once no call is open.
func (c *calls) fit() {
	if c.count == 0 {
		c.places = nil
	}
}
