package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// A Change edits a draft of the next config. It may be tried on several
// versions, so it must check all that it assumes.
type Change func(draft *Config) error

// ErrUnchanged is the error of a change that has nothing left to do.
var ErrUnchanged = errors.New("the config is already so")

// keptRequests is more changes than can pass while one is being proposed.
const keptRequests = 64

// Apply returns the config that follows c by a change, which request names.
func (c *Config) Apply(request string, change Change) (*Config, error) {
	draft, err := Parse(c.encoded)
	if err != nil {
		return nil, err
	}
	draft.Version++
	draft.Requests = append(draft.Requests[max(len(draft.Requests)+1-keptRequests, 0):], request)
	if err := change(draft); err != nil {
		return nil, err
	}
	return draft.seal()
}

// seal turns a draft into a config.
func (c *Config) seal() (*Config, error) {
	c.Format = Format
	slices.SortFunc(c.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	b, err := json.MarshalIndent(c, "", "\t")
	if err != nil {
		return nil, err
	}
	return Parse(b)
}

func (c *Config) plan(previous *ring.Table, n int) (*ring.Table, error) {
	var members []ring.Member
	for _, m := range c.Members {
		if m.placed() {
			members = append(members, ring.Member{ID: m.ID, Zone: m.Zone, Weight: m.Weight})
		}
	}
	return ring.Plan(previous, members, n)
}

// replan begins a change to the present members, in place of any that is open.
// It plans from the settled tables, since only their owners are known to have
// the data. Coming back to those tables undoes the open change.
func (c *Config) replan() error {
	if c.find(Member.placed) == nil {
		return wire.Fail(wire.Code_PRECONDITION, "that would leave no member to hold the data; add another first")
	}
	c.Since, c.Next = c.Version, nil
	for _, t := range c.Tables {
		next, err := c.plan(t, t.N())
		if err != nil {
			return wire.Fail(wire.Code_INVALID, "%v", err)
		}
		c.Next = append(c.Next, next)
	}
	if reflect.DeepEqual(c.Next, c.Tables) {
		c.Next = nil
	}
	return nil
}

// Admit adds a blank node as a member that is arriving.
func Admit(m Member) Change {
	m.Relieves = 0
	return func(c *Config) error { return c.admit(m, Arriving) }
}

// NameTaken is why a node that has a member's name is not admitted.
func NameTaken(name string) *wire.Failure {
	return wire.Fail(wire.Code_PRECONDITION, `the cluster has a member named %q; to take its place, run "shoal node replace %s"`, name, name)
}

func (c *Config) admit(m Member, stage Stage) error {
	if err := m.Check(); err != nil {
		return wire.Fail(wire.Code_INVALID, "%v", err)
	}
	switch _, free := c.Named(m.Name); {
	case c.Serves(m.ID):
		return ErrUnchanged
	case c.byID(m.ID) != nil:
		return wire.Fail(wire.Code_UNAVAILABLE, "the node was declared lost, and is not yet gone from the cluster")
	case free == nil:
		return NameTaken(m.Name)
	case len(c.Members) >= ring.MaxMembers:
		return wire.Fail(wire.Code_TOO_LARGE, "the cluster has %d members, which is the limit", ring.MaxMembers)
	}
	m.Stage, m.Exit = stage, Staying
	c.Members = append(c.Members, m)
	return nil
}

// Place gives a member that has arrived its share, or one that has a share
// another zone and weight.
func Place(id ring.ID, zone string, weight int) Change {
	return func(c *Config) error {
		m := c.byID(id)
		if m == nil || m.Exit != Staying || m.placed() && m.Zone == zone && m.Weight == weight {
			return ErrUnchanged
		}
		if m.Zone, m.Weight = zone, weight; m.Stage == Arriving {
			m.Stage = Joining
		}
		if old := c.byID(m.Relieves); old != nil && old.Exit == Staying {
			old.Exit = Leaving
		}
		m.Relieves = 0
		return c.replan()
	}
}

// Finish lets the next tables stand alone. It rests on the fills of the layout
// that began in version since, and does nothing to any other.
func Finish(since uint64) Change {
	return func(c *Config) error {
		if !c.Joint() || c.Since != since {
			return ErrUnchanged
		}
		c.Since, c.Tables, c.Next = c.Version, c.Next, nil
		c.Members = slices.DeleteFunc(c.Members, func(m Member) bool { return m.Exit == Lost })
		for i := range c.Members {
			if m := &c.Members[i]; m.placed() {
				m.Stage = Joined
			}
		}
		return nil
	}
}

// Depart takes out a leaver that has handed over all that it held.
func Depart(id ring.ID) Change {
	return func(c *Config) error {
		if m := c.byID(id); m == nil || m.Exit != Leaving || c.settled(id) {
			return ErrUnchanged
		}
		c.Members = slices.DeleteFunc(c.Members, func(m Member) bool { return m.ID == id })
		return nil
	}
}
