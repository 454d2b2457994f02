package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// A Removal takes members out of a cluster.
type Removal struct {
	// Exits says how each goes.
	Exits map[ring.ID]Exit
	// Unsure says where the other members may have lost data themselves.
	Unsure map[ring.ID]ring.Set
	// Heir, if set, joins in the same change, and may have the name of one that goes.
	Heir *Member
	// Force goes ahead in spite of risks.
	Force bool
	// Overrule begins a new generation, which needs no agreement.
	Overrule bool
}

// Change is the removal as a Change.
func (r Removal) Change(c *Config) error {
	if risks := r.Risks(c); len(risks) > 0 && !r.Force {
		return wire.Fail(wire.Code_PRECONDITION, "%s; bring a member back if you can, or else use --force", strings.Join(risks, "; "))
	}
	changed, moves := false, false
	if r.Heir != nil && !r.Overrule {
		// A member that runs serves on until its heir can, or requests would wait for that one.
		if old := c.find(func(m Member) bool { return m.Name == r.Heir.Name && m.placed() }); old != nil && r.Exits[old.ID] == Leaving {
			heir := *r.Heir
			heir.Relieves = old.ID
			old.stepAside()
			return c.admit(heir, Arriving)
		}
	}
	for id, exit := range r.Exits {
		m := c.byID(id)
		if m == nil || m.Exit == exit || m.Exit == Lost {
			continue
		}
		changed, moves = true, moves || m.placed() || c.settled(id)
		m.Exit = exit
	}
	// A lost member stays for as long as a table counts it among its owners.
	c.Members = slices.DeleteFunc(c.Members, func(m Member) bool { return m.Exit == Lost && !c.settled(m.ID) })
	if r.Heir != nil {
		if old := c.find(func(m Member) bool { return m.Name == r.Heir.Name && m.Exit != Staying }); old != nil {
			old.stepAside()
		}
		if err := c.admit(*r.Heir, Joining); err != nil {
			return err
		}
		changed, moves = true, true
	}
	if r.Overrule {
		c.Forebears, c.Generation = append(c.Forebears, c.Generation), ring.NewID().String()
		changed = true
	}
	if len(c.Voters()) == 0 { // only joiners are left
		for i := range c.Members {
			if m := &c.Members[i]; m.Exit == Staying && (r.Heir == nil || m.ID != r.Heir.ID) {
				m.Stage = Joined
			}
		}
	}
	switch {
	case !changed:
		return ErrUnchanged
	case moves:
		return c.replan()
	}
	return nil
}

// stepAside frees m's name for its heir.
func (m *Member) stepAside() {
	suffix := "-" + m.ID.String()[:6]
	m.Name = m.Name[:min(len(m.Name), maxNameBytes-len(suffix))] + suffix
}

// Risks says in plain words what the removal may lose.
func (r Removal) Risks(c *Config) (risks []string) {
	if r.Overrule {
		risks = append(risks, "no majority of the members is left, so recent changes to members, buckets and tokens may be lost, and the others can never come back")
	}
	for _, t := range c.Tables {
		most, all, emptied := 0, 0, 0
		for p := range ring.Partition(ring.Partitions) {
			lost, doubtful, newly := 0, 0, false
			for _, id := range t.Owners(p) {
				if was, unsure := c.byID(id).Exit == Lost, r.Unsure[id]; was || r.Exits[id] == Lost {
					lost, newly = lost+1, newly || !was
				} else if unsure.Has(p) {
					doubtful++
				}
			}
			switch quorum := wire.Level_QUORUM.Of(t.Width()); {
			case !newly:
			case lost == t.Width():
				all++
			case lost >= quorum:
				most++
			case lost+doubtful >= quorum:
				emptied++
			}
		}
		var names []string
		for _, b := range c.Buckets {
			if b.N == t.N() {
				names = append(names, b.Name)
			}
		}
		buckets := strings.Join(names, ", ")
		if all > 0 {
			risks = append(risks, fmt.Sprintf("%d of the %d partitions of %s lose all their owners, and so all their keys", all, ring.Partitions, buckets))
		}
		if emptied > 0 {
			risks = append(risks, fmt.Sprintf("in %d of the %d partitions of %s another owner has lost data and is not yet refilled, so acknowledged writes may be only on what is removed", emptied, ring.Partitions, buckets))
		}
		if most > 0 {
			risks = append(risks, fmt.Sprintf("%d of the %d partitions of %s lose a majority of their owners, and any acknowledged write that only those had", most, ring.Partitions, buckets))
		}
	}
	return risks
}
