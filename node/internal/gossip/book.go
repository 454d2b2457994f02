package gossip

import (
	"errors"
	"slices"

	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/ring"
)

// A place is where a member was last seen.
type place struct {
	Addr   string `json:"addr"`
	Gossip string `json:"gossip"`
}

// LastSeen returns the members at the addresses that gossip last saved at path.
// Without it, a member that restarts after all the others have moved finds none.
func LastSeen(path string, members []cluster.Member) ([]cluster.Member, error) {
	var places map[ring.ID]place
	if _, err := statefile.Load(path, &places); err != nil && !errors.Is(err, statefile.ErrDamaged) {
		return nil, err
	}
	members = slices.Clone(members)
	for i, m := range members {
		if p, ok := places[m.ID]; ok {
			members[i].Addr, members[i].Gossip = p.Addr, p.Gossip
		}
	}
	return members, nil
}

// save stores the others' addresses.
func (g *Gossip) save() {
	places := map[ring.ID]place{}
	g.mu.Lock()
	for id, o := range g.others {
		places[id] = o.place
	}
	g.mu.Unlock()
	if err := statefile.Save(g.opts.Path, places); err != nil {
		g.opts.Log.Warn("cannot save the members' addresses", "error", err)
	}
}
