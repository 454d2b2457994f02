package chaos

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shoal/shoal/node"
)

// An Option is a setting of a node that is added. It holds for each of the
// node's starts, and overrides Config.Configure.
type Option func(*node.Config)

// Zone puts the node in a zone.
func Zone(name string) Option { return func(c *node.Config) { c.Zone = name } }

// Weight gives the node a larger share of the data, from 1 to 100.
func Weight(weight int) Option { return func(c *node.Config) { c.Weight = weight } }

// Add starts a new node, waits until it has joined and the data has moved, and
// returns its number.
func (c *Cluster) Add(options ...Option) int {
	c.t.Helper()
	i := c.BeginAdd(options...)
	c.Settle()
	return i
}

// BeginAdd is Add with no wait: the node is blank when it returns, and keeps
// asking to join. Several calls in a row make nodes join at once. In a partition
// the node is on the side of those not named.
func (c *Cluster) BeginAdd(options ...Option) int {
	c.t.Helper()
	i := c.build(options...)
	c.note("add %d", i)
	c.boot(i)
	return i
}

// Remove takes nodes out of the cluster, and waits until the data has moved. A
// node that some member can reach hands over what it holds, and stops. Any other
// is declared lost. Their numbers are not used again.
//
// It fails the test if the removal needs force; call Client(i).Remove for that.
func (c *Cluster) Remove(nodes ...int) {
	c.t.Helper()
	c.BeginRemove(nodes...)
	c.Settle()
}

// BeginRemove is Remove, but returns once the members have agreed on it.
func (c *Cluster) BeginRemove(nodes ...int) {
	c.t.Helper()
	c.note("remove %v", nodes)
	for _, i := range nodes {
		if c.Removed(i) {
			c.t.Fatalf("chaos: %s has been removed already", c.Name(i))
		}
	}
	c.mustOrder(fmt.Sprint("remove ", nodes), c.removal(false, nodes...))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range nodes {
		c.all()[i].admitted = true // though it may have died before it heard of that
	}
}

// Replace destroys node i with its whole data directory, puts a blank node in
// its place, and waits until that has filled. It has the same number, name and
// address, and to the cluster it is another member.
func (c *Cluster) Replace(i int) {
	c.t.Helper()
	c.BeginReplace(i)
	c.Settle()
}

// BeginReplace is Replace, but returns once the members have agreed on it.
func (c *Cluster) BeginReplace(i int) {
	c.t.Helper()
	c.note("replace %d", i)
	c.renew(i)
	c.mustOrder("replace "+c.Name(i), c.replacement(false, i))
}

// renew starts a blank node in the place of node i.
func (c *Cluster) renew(i int) {
	c.t.Helper()
	m := c.machine(i)
	c.erase(i, m.dir)
	c.mu.Lock()
	m.joins, m.admitted, m.dismissed = true, false, false
	c.mu.Unlock()
	c.boot(i)
}

// Settle lets time pass until no change of members is open: every running node
// has joined or left, and none holds what it no longer owns.
func (c *Cluster) Settle() {
	c.t.Helper()
	c.await("finish the change of members", func() []string { return append(c.unsettled(), c.outOfContact()...) })
}

// unsettled says what each running node has yet to do in a change.
func (c *Cluster) unsettled() (lines []string) {
	_, newest := c.survey()
	_, whole := c.active()
	members := c.Members()
	for i, m := range c.all() {
		removed := !slices.Contains(members, i)
		if removed && slices.Contains(newest.Members, m.name) {
			lines = append(lines, m.name+" has left, and the others have not heard")
		}
		if !c.awake(i) {
			continue
		}
		switch s := c.status(i); {
		case removed:
			if whole {
				lines = append(lines, m.name+" is removed, and has not stopped")
			}
		case s == nil:
			lines = append(lines, m.name+" is blank, and has not joined")
		case !s.Settled || s.FormerPartitions > 0 || whole && s.ConfigVersion != newest.Version:
			lines = append(lines, fmt.Sprintf("%s is %v in config %d of %d, has filled %d of %d partitions, and has %d to hand over %q",
				m.name, s.State, s.ConfigVersion, newest.Version, s.FilledPartitions, s.FillPartitions, s.FormerPartitions, s.Problems))
		}
	}
	return lines
}

// survey returns the newest config that any node has been seen with, and the
// running node with the newest, or nil. Members come and go by the cluster's own
// doing, and by any client's, so this is how their state is known.
func (c *Cluster) survey() (witness *node.Node, newest node.Outline) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var best uint64
	for _, m := range c.all() {
		if m.node == nil {
			continue
		}
		m.dismissed = m.dismissed || errors.Is(m.node.Err(), node.ErrRemoved)
		o, err := m.node.Outline()
		if m.admitted = m.admitted || err == nil; o.Version > c.newest.Version {
			c.newest = o
		}
		if o.Version > best && m.node.Err() == nil {
			witness, best = m.node, o.Version
		}
	}
	return witness, c.newest
}

func (c *Cluster) admitted(i int) bool {
	c.survey()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.all()[i].admitted
}

// Removed reports whether node i has left the cluster, or has been declared lost.
func (c *Cluster) Removed(i int) bool {
	c.t.Helper()
	c.machine(i)
	return !slices.Contains(c.Members(), i)
}

// Members returns the nodes that are not removed, whether they are running or not.
func (c *Cluster) Members() (nodes []int) {
	c.survey()
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, m := range c.all() {
		if !m.dismissed && (!m.admitted || slices.Contains(c.newest.Members, m.name)) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}
