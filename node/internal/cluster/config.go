package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/grant"
	"github.com/shoal/shoal/ring"
)

// Format is the newest format of config that this release understands. Format
// 1 is the same, with the fields that may be empty left out.
const Format = 2

// A Config describes one cluster.
type Config struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	// A new Generation begins when an operator overrules a majority that is lost.
	Generation string   `json:"generation"`
	Forebears  []string `json:"forebears,omitempty"` // the generations before it
	Version    uint64   `json:"version"`
	// Since is the version in which the tables last changed.
	Since uint64 `json:"since,omitempty"`
	// Requests names the last few changes, so that a proposer can tell whether
	// another has finished its own.
	Requests []string `json:"requests,omitempty"`
	// Secret signs the versions that clients are given.
	Secret  string   `json:"secret"`
	Members []Member `json:"members"` // sorted by name
	Buckets []Bucket `json:"buckets"` // sorted by id
	// LastBucket is the highest id ever given, if that bucket was not the first.
	LastBucket uint32        `json:"last_bucket,omitempty"`
	Tables     []*ring.Table `json:"tables"` // one for each N in use
	// Next makes the config joint. It is what Tables will be, in the same order.
	Next   []*ring.Table `json:"next,omitempty"`
	Tokens []grant.Grant `json:"tokens,omitempty"` // sorted by name

	layout  *ring.Layout
	buckets map[string]*Bucket
	tokens  map[string]*grant.Grant // by hash
	encoded []byte
	digest  uint64
}

// New returns the first config of a new cluster, whose default bucket has n
// replicas.
func New(members []Member, n int) (*Config, error) {
	c := &Config{
		Cluster: ring.NewID().String(), Generation: ring.NewID().String(), Version: 1, Secret: rand.Text(),
		Members: slices.Clone(members), Buckets: []Bucket{{ID: 1, Name: wire.DefaultBucket, N: n}},
	}
	table, err := c.plan(nil, n)
	if err != nil {
		return nil, err
	}
	c.Tables = []*ring.Table{table}
	return c.seal()
}

// Parse reads what Encode wrote.
func Parse(b []byte) (*Config, error) {
	var head struct{ Format int }
	if err := json.Unmarshal(b, &head); err == nil && head.Format > Format {
		return nil, fmt.Errorf("the config has format %d, and this release knows %d; upgrade Shoal", head.Format, Format)
	}
	c := new(Config)
	if err := json.Unmarshal(b, c); err != nil {
		return nil, fmt.Errorf("malformed config: %w", err)
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	c.encoded, c.digest = slices.Clone(b), xxh3.Hash(b)
	c.index()
	return c, nil
}

// Encode returns c as JSON, in the same bytes on every member. Do not change them.
func (c *Config) Encode() []byte { return c.encoded }

// Digest tells apart two configs that claim one version.
func (c *Config) Digest() uint64 { return c.digest }

// Joint reports whether members are changing places.
func (c *Config) Joint() bool { return c.Next != nil }

// Layout returns who owns what.
func (c *Config) Layout() *ring.Layout { return c.layout }

func (c *Config) check() error {
	if c.Format < 1 || c.Cluster == "" || c.Secret == "" || len(c.Buckets) == 0 || c.Since > c.Version ||
		slices.Contains(c.Tables, nil) || slices.Contains(c.Next, nil) || c.Joint() && len(c.Next) != len(c.Tables) {
		return errors.New("malformed config: a part is missing")
	}
	for i, m := range c.Members {
		if err := m.Check(); err != nil {
			return err
		}
		if i > 0 && c.Members[i-1].Name >= m.Name {
			return fmt.Errorf("two nodes are named %q; give each its own name", m.Name)
		}
	}
	if len(c.Voters()) == 0 {
		return errors.New("malformed config: no member votes")
	}
	for _, b := range c.Buckets {
		if c.table(b.N) < 0 {
			return fmt.Errorf("malformed config: bucket %q has no table", b.Name)
		}
	}
	placed := slices.Sorted(slices.Values(c.ids(Member.placed)))
	for i, t := range c.Tables {
		last := t
		if c.Joint() {
			last = c.Next[i]
		}
		stranger := func(id ring.ID) bool { return c.byID(id) == nil }
		if c.table(last.N()) != i || !slices.Equal(last.Members(), placed) || slices.ContainsFunc(t.Members(), stranger) {
			return errors.New("malformed config: a table is not for these members")
		}
	}
	return nil
}

// table returns the index of the table for n replicas, or -1.
func (c *Config) table(n int) int {
	return slices.IndexFunc(c.Tables, func(t *ring.Table) bool { return t.N() == n })
}

// settled reports whether the settled tables were planned with id.
func (c *Config) settled(id ring.ID) bool { return slices.Contains(c.Tables[0].Members(), id) }

func (c *Config) index() {
	l := &ring.Layout{
		Version: c.Version, Since: c.Since, Buckets: map[uint32]*ring.Placement{},
		Members:  c.ids(func(m Member) bool { return m.Exit != Lost }),
		StandIns: c.ids(func(m Member) bool { return m.placed() || m.Exit == Leaving && c.settled(m.ID) }),
	}
	lost := c.ids(func(m Member) bool { return m.Exit == Lost })
	for i, t := range c.Tables {
		var next *ring.Table
		if c.Joint() {
			next = c.Next[i]
		}
		l.Placements = append(l.Placements, ring.NewPlacement(t, next, lost))
	}
	c.tokens = map[string]*grant.Grant{}
	for i := range c.Tokens {
		c.tokens[c.Tokens[i].Hash] = &c.Tokens[i]
	}
	c.layout, c.buckets = l, map[string]*Bucket{}
	for i := range c.Buckets {
		b := &c.Buckets[i]
		b.placement = l.Placements[c.table(b.N)]
		c.buckets[b.Name], l.Buckets[b.ID] = b, b.placement
	}
}

// Gate refuses work that was planned on a version of the config with other tables.
func (c *Config) Gate(version uint64) *wire.Failure {
	if version >= c.Since {
		return nil
	}
	return c.Stale()
}

// Stale tells another member to catch up with c.
func (c *Config) Stale() *wire.Failure {
	return &wire.Failure{Code: wire.Code_STALE, Message: "the layout has changed", Version: c.Version}
}

// ForClients returns what clients may know of c, as told by the member from,
// which has last seen each member at addr(id). They get the settled tables,
// whose owners have the data.
func (c *Config) ForClients(from ring.ID, addr func(ring.ID) string) *wire.LayoutReply {
	l := &wire.LayoutReply{Cluster: c.Cluster, Version: c.Version, From: uint64(from)}
	for _, m := range c.Members {
		if m.Exit != Lost {
			l.Members = append(l.Members, &wire.LayoutReply_Member{Id: uint64(m.ID), Name: m.Name, Address: addr(m.ID)})
		}
	}
	for _, b := range c.Buckets {
		l.Buckets = append(l.Buckets, &wire.LayoutReply_Bucket{Name: b.Name, N: uint32(b.N)})
	}
	for _, t := range c.Tables {
		encoded, _ := t.MarshalBinary() // a table always has an encoding
		l.Tables = append(l.Tables, encoded)
	}
	return l
}
