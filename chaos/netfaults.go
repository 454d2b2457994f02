package chaos

import (
	"fmt"
	"time"

	"github.com/shoal/shoal/chaos/simnet"
)

// note adds a line to the list of faults that a failed test prints.
func (c *Cluster) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, fmt.Sprintf("%9.3fs  ", time.Since(c.began).Seconds())+fmt.Sprintf(format, args...))
}

// sever is note for a fault that Heal ends.
func (c *Cluster) sever(format string, args ...any) {
	c.note(format, args...)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.severed = true
}

// Partition splits the network into the given sides, in place of any earlier
// split. The nodes not named form one more side. Traffic between sides stops
// silently, on open connections too.
func (c *Cluster) Partition(sides ...[]int) {
	c.t.Helper()
	hosts, named := make([][]*simnet.Host, len(sides)), map[int]bool{}
	for s, side := range sides {
		for _, i := range side {
			if named[i] {
				c.t.Fatalf("chaos: node %d is named twice in the partition %v", i, sides)
			}
			hosts[s], named[i] = append(hosts[s], c.Host(i)), true
		}
	}
	c.sever("partition %v", sides)
	c.network.Partition(hosts...)
}

// Cut silently stops the traffic from one node to another, and not the reverse.
func (c *Cluster) Cut(from, to int) {
	c.t.Helper()
	c.sever("cut %d -> %d", from, to)
	c.network.Cut(c.Host(from), c.Host(to))
}

// Delay makes the traffic from one node to another take d.
func (c *Cluster) Delay(from, to int, d time.Duration) {
	c.t.Helper()
	c.sever("delay %d -> %d by %v", from, to, d)
	c.network.Delay(c.Host(from), c.Host(to), d)
}

// Lose drops a share, from 0 to 1, of the packets from one node to another. On
// connections that shows as stalls, as it does with TCP.
func (c *Cluster) Lose(from, to int, share float64) {
	c.t.Helper()
	if !(share >= 0 && share <= 1) {
		c.t.Fatalf("chaos: the share of packets to lose must be from 0 to 1, not %v", share)
	}
	c.sever("lose %.0f%% of %d -> %d", 100*share, from, to)
	c.network.Lose(c.Host(from), c.Host(to), share)
}

// LoseReplies lets the requests of node from and its clients reach node to, and
// nothing come back. With from equal to to, it affects only the clients: their
// next writes are applied, and fail as indeterminate.
func (c *Cluster) LoseReplies(from, to int) {
	c.t.Helper()
	c.sever("lose replies to %d from %d", from, to)
	c.network.LoseReplies(c.machine(from).clientHost, c.Host(to))
	if from != to {
		c.network.LoseReplies(c.Host(from), c.Host(to))
	}
}

// Heal mends the network, and nothing else. What was held back on connections
// that are still open arrives at once.
func (c *Cluster) Heal() {
	c.note("heal")
	c.network.Heal()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.severed = false
}
