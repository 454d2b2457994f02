package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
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
	var names []string
	for _, i := range nodes {
		names = append(names, c.Name(i))
	}
	c.mustOrder("remove "+strings.Join(names, ", "), removal(names...))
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
	c.mustOrder("replace "+c.Name(i), c.replacement(i))
}

// renew starts a blank node in the place of node i.
func (c *Cluster) renew(i int) {
	c.t.Helper()
	m := c.machine(i)
	c.erase(i, m.dir)
	m.joins = true
	c.boot(i)
}

// An order is what an operator asks of a cluster. It may be given again.
type order func(context.Context, *client.Client) (*wire.Removal, error)

func removal(names ...string) order {
	inDoubt := false
	return func(ctx context.Context, operator *client.Client) (*wire.Removal, error) {
		r, err := operator.Remove(ctx, false, names...)
		if inDoubt && errors.Is(err, client.ErrInvalid) { // an earlier try has taken effect
			return nil, nil
		}
		inDoubt = inDoubt || errors.Is(err, client.ErrIndeterminate)
		return r, err
	}
}

func (c *Cluster) replacement(i int) order {
	return func(ctx context.Context, operator *client.Client) (*wire.Removal, error) {
		if c.status(i) != nil { // an earlier try has taken effect
			return nil, nil
		}
		return operator.Replace(ctx, false, c.Name(i))
	}
}

func (c *Cluster) mustOrder(what string, o order) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), c.tempo.patience)
	defer cancel()
	if _, err := c.insist(ctx, o); err != nil {
		c.t.Fatalf("chaos: cannot %s: %v", what, err)
	}
}

// insist gives an order beside each running node in turn, until it is taken. The
// removal is nil if the reply to that was lost.
func (c *Cluster) insist(ctx context.Context, o order) (*wire.Removal, error) {
	const patience, longestPause = 10 * time.Second, time.Second
	last := errors.New("no node is running")
	for turn, pause := 0, 20*time.Millisecond; ctx.Err() == nil; turn, pause = turn+1, min(2*pause, longestPause) {
		c.survey() // so that a node is known to have been a member before it goes
		if nodes, _ := c.active(); len(nodes) > 0 {
			operator, err := c.dial(nodes[turn%len(nodes)])
			if err != nil {
				return nil, err
			}
			try, cancel := context.WithTimeout(ctx, patience)
			r, err := o(try, operator)
			cancel()
			operator.Close()
			if err == nil || errors.Is(err, client.ErrInvalid) {
				return r, err
			}
			if ctx.Err() == nil {
				last = err
			}
		}
		time.Sleep(pause)
	}
	return nil, last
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
	for i, m := range c.all() {
		if !c.awake(i) {
			continue
		}
		switch s := c.status(i); {
		case c.Removed(i):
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
	var best node.Outline
	for i := range c.all() {
		if n := c.Node(i); n != nil && n.Err() == nil {
			if o, err := n.Outline(); err == nil && o.Version > best.Version {
				witness, best = n, o
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if best.Version > c.newest.Version {
		c.newest = best
		for _, m := range c.all() {
			m.admitted = m.admitted || slices.Contains(best.Members, m.name)
		}
	}
	return witness, c.newest
}

// Removed reports whether node i has left the cluster, or has been declared lost.
func (c *Cluster) Removed(i int) bool {
	c.t.Helper()
	c.machine(i)
	return !slices.Contains(c.Members(), i)
}

// Members returns the nodes that are not removed, whether they are running or not.
func (c *Cluster) Members() (nodes []int) {
	_, newest := c.survey()
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, m := range c.all() {
		dismissed := m.node != nil && errors.Is(m.node.Err(), node.ErrRemoved)
		if m.admitted = m.admitted || dismissed; !dismissed && (!m.admitted || slices.Contains(newest.Members, m.name)) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}
