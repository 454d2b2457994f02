package gossip

import (
	"errors"
	"maps"

	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/ring"
)

// A place is where a member was last seen.
type place struct {
	Addr   string `json:"addr"`
	Gossip string `json:"gossip"`
}

// load reads the saved addresses. Without them, a member that restarts after
// all the others have moved finds none.
func (g *Gossip) load() error {
	var places map[ring.ID]place
	if _, err := statefile.Load(g.opts.Path, &places); err != nil && !errors.Is(err, statefile.ErrDamaged) {
		return err
	}
	for id, at := range places {
		g.others[id] = &other{place: at}
	}
	return nil
}

// save stores the other members' addresses.
func (g *Gossip) save() {
	places := map[ring.ID]place{}
	g.mu.Lock()
	for id, o := range g.others {
		if o.member {
			places[id] = o.place
		}
	}
	g.mu.Unlock()
	if err := statefile.Save(g.opts.Path, places); err != nil {
		g.opts.Log.Warn("cannot save the members' addresses", "error", err)
	}
}

// other and move need the lock.
func (g *Gossip) other(id ring.ID) *other {
	if g.others[id] == nil {
		g.others[id] = new(other)
	}
	return g.others[id]
}

func (g *Gossip) move(o *other, to place) {
	if o.place != to {
		o.place = to
		g.news.Send()
	}
}

// SetMembers says who the members are, and has each new one heard of: where it
// was last seen, which may not be where the config says.
func (g *Gossip) SetMembers(members []cluster.Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	listed := map[ring.ID]bool{}
	for _, m := range members {
		if listed[m.ID] = m.ID != g.opts.Self.ID && m.Exit != cluster.Lost; !listed[m.ID] {
			continue
		}
		o := g.other(m.ID)
		if o.place == (place{}) {
			g.move(o, place{m.Addr, m.Gossip})
		}
		if !o.member {
			o.member = true
			g.opts.Hear(News{ID: m.ID, Alive: o.alive, Unknown: !o.alive, Addr: o.Addr})
		}
	}
	maps.DeleteFunc(g.others, func(id ring.ID, o *other) bool {
		o.member = listed[id]
		return !o.member && !o.alive
	})
}

// Suggest tells of a member that was met at an address by some other way.
func (g *Gossip) Suggest(m cluster.Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if o := g.others[m.ID]; o != nil && o.member && !o.alive {
		g.move(o, place{m.Addr, m.Gossip})
		g.opts.Hear(News{ID: m.ID, Unknown: true, Addr: m.Addr})
	}
}
