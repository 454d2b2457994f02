package chaos

import (
	"errors"
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// running returns node i, and fails the test if it is stopped.
func (c *Cluster) running(i int) *node.Node {
	c.t.Helper()
	n := c.Node(i)
	if n == nil {
		c.t.Fatalf("chaos: %s is stopped; Restart it first", c.Name(i))
	}
	return n
}

// requireRunning fails the test if a member is stopped.
func (c *Cluster) requireRunning() {
	c.t.Helper()
	for _, i := range c.Members() {
		c.running(i)
	}
}

// Owners returns the nodes that own a key, in the order that clients try them.
// During a change of members, the old owners are followed by the new ones.
func (c *Cluster) Owners(bucket, key string) []int {
	c.t.Helper()
	witness, _ := c.survey()
	owners, err := c.owners(witness, bucket, key)
	if err != nil {
		c.t.Fatalf("chaos: owners of %q: %v", key, err)
	}
	return owners
}

func (c *Cluster) owners(witness *node.Node, bucket, key string) (owners []int, _ error) {
	if witness == nil {
		return nil, errors.New("every member is stopped; Restart one first")
	}
	names, err := witness.Owners(bucket, key)
	for _, name := range names {
		owners = append(owners, slices.IndexFunc(c.all(), func(m *machine) bool { return m.name == name }))
	}
	return owners, err
}

// Others returns the members that are not among the given nodes.
func (c *Cluster) Others(nodes ...int) []int {
	return slices.DeleteFunc(c.Members(), func(i int) bool { return slices.Contains(nodes, i) })
}

// A Copy is what one node holds of a key.
type Copy struct {
	// Values are the siblings that are not deletes, whether expired or not.
	Values [][]byte
	// Record is all of it: the clock, the dots and the tombstones.
	Record vclock.Record
}

func copyOf(r vclock.Record) Copy {
	c := Copy{Record: r}
	for _, v := range r.Versions {
		if v.Kind != vclock.Tombstone {
			c.Values = append(c.Values, slices.Clone(v.Value))
		}
	}
	return c
}

// Replica returns node i's copy of a key, without its hints. It works across a
// partition, and repairs nothing.
func (c *Cluster) Replica(i int, bucket, key string) Copy {
	c.t.Helper()
	return copyOf(c.record(i, bucket, key).Record)
}

func (c *Cluster) record(i int, bucket, key string) store.Item {
	c.t.Helper()
	item, err := c.running(i).Record(bucket, key)
	if err != nil {
		c.t.Fatalf("chaos: %q on %s: %v", key, c.Name(i), err)
	}
	return item
}

// Status returns node i's report on itself, with counters of the hints, repairs
// and purges since it last started.
func (c *Cluster) Status(i int) *wire.MemberStatus {
	c.t.Helper()
	status, err := c.running(i).Status()
	if err != nil {
		c.t.Fatalf("chaos: status of %s: %v", c.Name(i), err)
	}
	return status
}

// status is Status, or nil for a node that is stopped or blank.
func (c *Cluster) status(i int) *wire.MemberStatus {
	n := c.Node(i)
	if n == nil || n.Err() != nil {
		return nil
	}
	status, _ := n.Status()
	return status
}
