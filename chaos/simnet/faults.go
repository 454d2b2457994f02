package simnet

import (
	"fmt"
	"syscall"
	"time"
)

// conditions are the faults on one direction between two machines.
type conditions struct {
	cut         bool
	repliesLost bool // on connections dialled in the opposite direction
	delay       time.Duration
	loss        float64
}

// Partition splits the network, in place of any earlier partition. Hosts that
// are not named form one more side, except that a follower goes with its leader.
// Between sides, packets are dropped, dials hang, and what is written to open
// connections is held back.
func (n *Network) Partition(sides ...[]*Host) {
	n.change(func() {
		clear(n.sides)
		for i, side := range sides {
			for _, h := range side {
				n.sides[h.machine] = i + 1
			}
		}
	})
}

// Cut stops traffic in one direction. Dials hang in both, since a handshake
// needs an answer.
func (n *Network) Cut(from, to *Host) {
	n.fault(from, to, func(c *conditions) { c.cut = true })
}

// Delay makes traffic in one direction take d to arrive. Zero ends the fault.
func (n *Network) Delay(from, to *Host, d time.Duration) {
	if d < 0 {
		panic(fmt.Sprintf("simnet: delay %v is negative", d))
	}
	n.fault(from, to, func(c *conditions) { c.delay = d })
}

// Lose drops a share, from 0 to 1, of the packets in one direction. That share
// of writes to streams stalls instead, for 200 ms and twice as long with each
// further loss, up to six. A share of 1 acts as a cut.
func (n *Network) Lose(from, to *Host, share float64) {
	if valid := share >= 0 && share <= 1; !valid {
		panic(fmt.Sprintf("simnet: share %v is not between 0 and 1", share))
	}
	n.fault(from, to, func(c *conditions) { c.loss = share })
}

// LoseReplies holds back everything that to writes on connections that from
// dialled, now or later. Requests still arrive. Packets, and connections
// dialled the other way, are not affected.
func (n *Network) LoseReplies(from, to *Host) {
	n.fault(to, from, func(c *conditions) { c.repliesLost = true })
}

// Heal ends every partition, cut, delay and loss. Bytes that were held back
// arrive at once. Hosts that are paused or off stay so.
func (n *Network) Heal() {
	n.change(func() {
		clear(n.sides)
		clear(n.faults)
	})
}

// Follow puts follower in leader's place in the network, as a client is beside
// its server: it shares the leader's side of a partition and its cuts, delays
// and losses, but not its pauses or power cuts. Faults that name the follower
// apply as well. Following is not transitive.
func (n *Network) Follow(follower, leader *Host) {
	n.change(func() { follower.machine.leader = leader.machine })
}

// Pause stops all traffic into and out of h. What is sent to it meanwhile, and
// what it writes to streams, arrives after [Network.Resume]. The packets that
// it sends are dropped. Its goroutines and timers keep running.
func (n *Network) Pause(h *Host) { n.change(func() { h.machine.paused = true }) }

// Resume ends a pause.
func (n *Network) Resume(h *Host) { n.change(func() { h.machine.paused = false }) }

// PowerOff cuts the power of h's machine, which also ends a pause. From now on
// the Host and everything opened through it fail with [ErrPoweredOff]. Bytes
// still on their way out are lost, and peers hear nothing.
func (n *Network) PowerOff(h *Host) {
	n.change(func() {
		h := h.machine.host
		h.off, h.machine.paused = true, false
		for _, l := range h.listeners {
			l.ready.Broadcast()
		}
		for p := range n.pipes {
			if p.writer.host == h {
				p.dropInFlight()
			}
			n.forget(p)
		}
	})
}

// PowerOn starts a new incarnation of h's machine and returns it. Connections
// to the previous one are reset, as soon as the reset can reach the peer. If
// the machine is on already, PowerOn returns its present Host.
func (n *Network) PowerOn(h *Host) (on *Host) {
	m := h.machine
	n.change(func() {
		if old := m.host; old.off {
			m.host = newHost(n, m)
			for p := range n.pipes {
				if p.writer.host == old {
					p.send(segment{end: syscall.ECONNRESET})
				}
			}
		}
		on = m.host
	})
	return on
}

func (n *Network) fault(from, to *Host, set func(*conditions)) {
	n.change(func() {
		p := pair{from.machine, to.machine}
		c := n.faults[p]
		set(&c)
		n.faults[p] = c
	})
}

// change applies a fault and wakes whatever it may concern. Delivery is lazy,
// so what was due under the old conditions is delivered first.
func (n *Network) change(apply func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	type state struct {
		conditions
		open bool
	}
	before := map[*pipe]state{}
	for p := range n.pipes {
		if p.deliver(); len(p.inFlight) > 0 {
			before[p] = state{p.route.conditions, p.open()}
		}
	}

	apply()

	for _, r := range n.routes {
		r.conditions = n.conditions(r.pair)
	}
	for p, was := range before {
		if was != (state{p.route.conditions, p.open()}) {
			p.resend()
		}
	}
	for p := range n.pipes {
		p.moved.Broadcast()
	}
	for _, m := range n.machines {
		for _, c := range m.host.packetConns {
			c.ready.Broadcast()
		}
	}
	close(n.changed)
	n.changed = make(chan struct{})
}

// conditions combines the faults that name either machine or its leader.
func (n *Network) conditions(p pair) conditions {
	if p.from == p.to {
		return conditions{}
	}
	c := conditions{cut: n.side(p.from) != n.side(p.to)}
	for _, from := range []*machine{p.from, p.from.leader} {
		for _, to := range []*machine{p.to, p.to.leader} {
			if from == to {
				continue
			}
			f := n.faults[pair{from, to}]
			c.cut = c.cut || f.cut
			c.repliesLost = c.repliesLost || f.repliesLost
			c.delay = max(c.delay, f.delay)
			c.loss = max(c.loss, f.loss)
		}
	}
	return c
}

func (n *Network) side(m *machine) int {
	if side, named := n.sides[m]; named {
		return side
	}
	return n.sides[m.leader]
}
