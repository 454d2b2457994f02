// Package cluster defines the config: who the members are, and who owns what.
// Every member stores it. Gossip says who is alive, and never changes it.
//
// A Config is immutable once made, and one that comes from New or Parse is
// whole: every bucket has its table, and every owner is a member.
package cluster

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// Format is the newest format of config that this release understands.
const Format = 1

// A Config describes one cluster.
type Config struct {
	Format     int    `json:"format"`
	Cluster    string `json:"cluster"`
	Generation string `json:"generation"`
	Version    uint64 `json:"version"`
	// Secret signs the versions that clients are given.
	Secret  string        `json:"secret"`
	Members []Member      `json:"members"` // sorted by name
	Buckets []Bucket      `json:"buckets"`
	Tables  []*ring.Table `json:"tables"` // one for each N in use
}

// A Member is one node of a cluster. Its addresses are where it was last known
// to be; only its id says who it is.
type Member struct {
	ID     ring.ID `json:"id"`
	Name   string  `json:"name"`
	Zone   string  `json:"zone"`
	Weight int     `json:"weight"`
	Addr   string  `json:"addr"`
	Gossip string  `json:"gossip"`
}

// A Bucket is a named set of keys with its own number of replicas.
type Bucket struct {
	ID   uint32 `json:"id"`
	Name string `json:"name"`
	N    int    `json:"n"`
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Check refuses a member whose name, zone or weight cannot be used.
func (m Member) Check() error {
	const rule = "1 to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit"
	switch {
	case !validName.MatchString(m.Name):
		return fmt.Errorf("the name %q is not %s", m.Name, rule)
	case m.Zone != "" && !validName.MatchString(m.Zone):
		return fmt.Errorf("the zone %q is not %s", m.Zone, rule)
	case m.Weight < 1 || m.Weight > ring.MaxWeight:
		return fmt.Errorf("the weight %d is not from 1 to %d", m.Weight, ring.MaxWeight)
	}
	return nil
}

// New returns the first config of a new cluster, whose default bucket has n
// replicas.
func New(members []Member, n int) (*Config, error) {
	members = slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	planned := make([]ring.Member, len(members))
	for i, m := range members {
		planned[i] = ring.Member{ID: m.ID, Zone: m.Zone, Weight: m.Weight}
	}
	table, err := ring.Plan(nil, planned, n)
	if err != nil {
		return nil, err
	}
	c := &Config{
		Format: Format, Cluster: ring.NewID().String(), Generation: ring.NewID().String(), Version: 1, Secret: rand.Text(),
		Members: members, Buckets: []Bucket{{ID: 1, Name: wire.DefaultBucket, N: n}}, Tables: []*ring.Table{table},
	}
	return c, c.check()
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
	return c, c.check()
}

// Encode returns c as JSON.
func (c *Config) Encode() []byte {
	b, _ := json.MarshalIndent(c, "", "\t") // every field has an encoding
	return b
}

func (c *Config) check() error {
	if c.Format < 1 || c.Cluster == "" || c.Secret == "" || len(c.Buckets) == 0 || slices.Contains(c.Tables, nil) {
		return errors.New("malformed config: a part is missing")
	}
	var ids []ring.ID
	for i, m := range c.Members {
		if err := m.Check(); err != nil {
			return err
		}
		if i > 0 && c.Members[i-1].Name >= m.Name {
			return fmt.Errorf("two nodes are named %q; give each its own name", m.Name)
		}
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	for _, b := range c.Buckets {
		if c.Table(b.N) == nil {
			return fmt.Errorf("malformed config: bucket %q has no table", b.Name)
		}
	}
	if slices.ContainsFunc(c.Tables, func(t *ring.Table) bool { return !slices.Equal(t.Members(), ids) }) {
		return errors.New("malformed config: a table is not for these members")
	}
	return nil
}

// Member returns the member with the given id.
func (c *Config) Member(id ring.ID) (Member, bool) {
	if i := slices.IndexFunc(c.Members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return c.Members[i], true
	}
	return Member{}, false
}

// Table returns the table for n replicas, or nil.
func (c *Config) Table(n int) *ring.Table {
	for _, t := range c.Tables {
		if t.N() == n {
			return t
		}
	}
	return nil
}

// Bucket finds a bucket by the name in a request.
func (c *Config) Bucket(name string) (Bucket, *wire.Failure) {
	name = cmp.Or(name, wire.DefaultBucket)
	for _, b := range c.Buckets {
		if b.Name == name {
			return b, nil
		}
	}
	return Bucket{}, wire.Fail(wire.Code_NO_BUCKET, "there is no bucket %.80q", name)
}

// N returns the number of replicas of the bucket with the given id, or zero.
func (c *Config) N(bucket uint32) int {
	for _, b := range c.Buckets {
		if b.ID == bucket {
			return b.N
		}
	}
	return 0
}

// Layout returns what clients may know of c, as told by the member from, which
// has last seen each member at addr(id).
func (c *Config) Layout(from ring.ID, addr func(ring.ID) string) *wire.LayoutReply {
	l := &wire.LayoutReply{Cluster: c.Cluster, Version: c.Version, From: uint64(from)}
	for _, m := range c.Members {
		l.Members = append(l.Members, &wire.LayoutReply_Member{Id: uint64(m.ID), Name: m.Name, Address: addr(m.ID)})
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
