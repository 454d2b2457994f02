package cluster

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// A Member is one node of a cluster. Its addresses are where it was last known
// to be; only its id says who it is.
type Member struct {
	ID     ring.ID `json:"id"`
	Name   string  `json:"name"`
	Zone   string  `json:"zone"`
	Weight int     `json:"weight"`
	Addr   string  `json:"addr"`
	Gossip string  `json:"gossip"`
	Stage  Stage   `json:"stage,omitempty"`
	Exit   Exit    `json:"exit,omitempty"`
	// Relieves is a member that begins to leave when this one has arrived.
	Relieves ring.ID `json:"relieves,omitempty"`
}

// A Stage is how far a member has come in joining.
type Stage string

// An Arriving member is in no table yet, so that no request waits for it while
// it starts. A Joining one is in the next tables only.
const (
	Joined   Stage = ""
	Arriving Stage = "arriving"
	Joining  Stage = "joining"
)

// An Exit is the way in which a member is on its way out.
type Exit string

// A Leaving member serves until it has handed over what it holds. A Lost one
// will never serve again.
const (
	Staying Exit = ""
	Leaving Exit = "leaving"
	Lost    Exit = "lost"
)

// Votes reports whether m has a say in the next config.
func (m Member) Votes() bool { return m.Stage == Joined && m.Exit != Lost }

// placed reports whether new tables give m a share.
func (m Member) placed() bool { return m.Stage != Arriving && m.Exit == Staying }

// State is m's stage and exit, as operators see them.
func (m Member) State() wire.MemberStatus_State {
	switch {
	case m.Exit == Lost:
		return wire.MemberStatus_LOST
	case m.Exit == Leaving:
		return wire.MemberStatus_LEAVING
	case m.Stage != Joined:
		return wire.MemberStatus_JOINING
	}
	return wire.MemberStatus_ACTIVE
}

const maxNameBytes = 63

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func checkName(what, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the %s %.80q is not 1 to %d letters, digits, dots, dashes and underscores, starting with a letter or digit", what, name, maxNameBytes)
	}
	return nil
}

// Check refuses a member whose name, zone or weight cannot be used.
func (m Member) Check() error {
	if err := checkName("name", m.Name); err != nil {
		return err
	}
	if err := checkName("zone", m.Zone); err != nil && m.Zone != "" {
		return err
	}
	if m.Weight < 1 || m.Weight > ring.MaxWeight {
		return fmt.Errorf("the weight %d is not from 1 to %d", m.Weight, ring.MaxWeight)
	}
	return nil
}

func (c *Config) find(match func(Member) bool) *Member {
	if i := slices.IndexFunc(c.Members, match); i >= 0 {
		return &c.Members[i]
	}
	return nil
}

func (c *Config) byID(id ring.ID) *Member { return c.find(func(m Member) bool { return m.ID == id }) }

// Member returns the member with the given id.
func (c *Config) Member(id ring.ID) (Member, bool) {
	if m := c.byID(id); m != nil {
		return *m, true
	}
	return Member{}, false
}

// Named returns the member with the given name.
func (c *Config) Named(name string) (Member, *wire.Failure) {
	if m := c.find(func(m Member) bool { return m.Name == name }); m != nil {
		return *m, nil
	}
	return Member{}, wire.Fail(wire.Code_INVALID, `there is no member %.80q; "shoal status" lists them`, name)
}

// Serves reports whether id is a member that is not lost.
func (c *Config) Serves(id ring.ID) bool { return slices.Contains(c.layout.Members, id) }

// ids returns the ids of the members that pass a test, in order of name.
func (c *Config) ids(test func(Member) bool) (ids []ring.ID) {
	for _, m := range c.Members {
		if test(m) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// Voters returns the members that choose the next config.
func (c *Config) Voters() []ring.ID { return c.ids(Member.Votes) }

// Majority reports whether more than half of the voters pass a test.
func (c *Config) Majority(test func(ring.ID) bool) bool {
	return 2*len(c.ids(func(m Member) bool { return m.Votes() && test(m.ID) })) > len(c.Voters())
}
