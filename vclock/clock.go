package vclock

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
)

// An Actor is one unbroken run of writes by one node. It is never zero.
type Actor uint64

// NewActor returns a fresh random actor.
func NewActor() Actor { return Actor(max(rand.Uint64(), 1)) }

// An Epoch is a step of the cluster-wide counter that decides when forgetting
// is safe.
type Epoch uint64

// A Dot names one write.
type Dot struct {
	Actor   Actor
	Counter uint64
}

// Compare orders dots by actor, then by counter.
func (d Dot) Compare(o Dot) int {
	return cmp.Or(cmp.Compare(d.Actor, o.Actor), cmp.Compare(d.Counter, o.Counter))
}

func (d Dot) String() string { return fmt.Sprintf("%016x:%d", uint64(d.Actor), d.Counter) }

// An Entry says that every write of Actor up to Counter has been seen. Epoch
// is the last epoch in which one of them was made or replaced.
type Entry struct {
	Actor   Actor
	Counter uint64
	Epoch   Epoch
}

// A Clock is a set of seen writes: one entry per actor, sorted by actor.
type Clock []Entry

func (c Clock) find(a Actor) (int, bool) {
	return slices.BinarySearchFunc(c, a, func(e Entry, a Actor) int { return cmp.Compare(e.Actor, a) })
}

// Covers reports whether the write d has been seen.
func (c Clock) Covers(d Dot) bool {
	i, ok := c.find(d.Actor)
	return ok && c[i].Counter >= d.Counter
}

// Join returns a new clock that has seen what c and o have. Each entry takes
// the larger counter and the larger epoch.
func (c Clock) Join(o Clock) Clock {
	out := make(Clock, 0, max(len(c), len(o))+1)
	for len(c) > 0 && len(o) > 0 {
		switch x, y := c[0], o[0]; {
		case x.Actor < y.Actor:
			out, c = append(out, x), c[1:]
		case x.Actor > y.Actor:
			out, o = append(out, y), o[1:]
		default:
			out = append(out, Entry{x.Actor, max(x.Counter, y.Counter), max(x.Epoch, y.Epoch)})
			c, o = c[1:], o[1:]
		}
	}
	return append(append(out, c...), o...)
}

// stamp records that d was made or replaced in epoch now. It changes c in
// place, so c must be fresh from Join.
func (c Clock) stamp(d Dot, now Epoch) Clock {
	i, ok := c.find(d.Actor)
	if !ok {
		return slices.Insert(c, i, Entry{d.Actor, d.Counter, now})
	}
	c[i] = Entry{d.Actor, max(c[i].Counter, d.Counter), max(c[i].Epoch, now)}
	return c
}
