package ring

import (
	"math"
	"slices"
)

// How far a member may stray from its fair share before data is moved to
// correct it. Zones often bar the members under quota from a leaver's
// partitions, and exact quotas would then cost a second move for each.
const (
	mostOfShare  = 1.05
	leastOfShare = 0.9
)

// balance brings every member within bounds, and a newcomer up to its quota.
func (d *draft) balance() {
	most, least := slices.Clone(d.quotas), slices.Clone(d.quotas)
	veteran := make([]bool, len(d.ids))
	for _, owners := range d.before {
		for _, m := range owners {
			veteran[m] = true
		}
	}
	for m, share := range d.shares {
		most[m] = max(most[m], int(share*mostOfShare))
		if veteran[m] {
			least[m] = min(least[m], int(math.Ceil(share*leastOfShare)))
		}
	}
	// Redirecting a replica that must be sent anyway costs nothing.
	d.shift(d.quotas, d.quotas, d.arriving)
	d.shift(most, most, d.arriving)
	d.shift(d.quotas, least, d.arriving, d.untouched, anyReplica)
	d.shift(most, d.quotas, d.arriving, d.untouched, anyReplica)
}

// A choice says whether m's replica of p may be moved.
type choice func(p, m int) bool

// untouched chooses the partitions in which nothing moves yet, so that a change
// leaves as many of each partition's owners in place as it can.
func (d *draft) untouched(p, _ int) bool {
	return !slices.ContainsFunc(d.owners[p], func(m int) bool { return d.arriving(p, m) })
}

func anyReplica(_, _ int) bool { return true }

// shift moves replicas from members above their ceiling to members below their
// target, until one kind runs out or no move is left. Choices go from the
// cheapest to the widest.
func (d *draft) shift(ceilings, targets []int, choices ...choice) {
	for _, movable := range choices {
		for _, i := range d.random.Perm(Partitions * d.width) {
			p, slot := i/d.width, i%d.width
			from := d.owners[p][slot]
			if d.loads[from] <= ceilings[from] || !movable(p, from) {
				continue
			}
			if to := d.pick(p, slot, from, targets); to != nobody {
				d.move(step{p, from, to})
			}
		}
	}
	widest := choices[len(choices)-1]
	steps := func(from int, reach func(p, to int)) {
		for _, movable := range []choice{d.arriving, widest} {
			for p, owners := range d.owners {
				if !slices.Contains(owners, from) || !movable(p, from) {
					continue
				}
				for to := range d.ids {
					if d.allows(p, from, to) {
						reach(p, to)
					}
				}
			}
		}
	}
	relay(d.loads, ceilings, targets, steps, d.move)
}

func (d *draft) move(s step) {
	owners := d.owners[s.partition]
	owners[slices.Index(owners, s.from)] = s.to
	d.loads[s.from]--
	d.loads[s.to]++
}

// firstOwners picks each partition's first owner, so that every member is
// first in 1/width of its partitions. It keeps the previous one where it can.
func (d *draft) firstOwners() []int {
	firsts, counts := make([]int, Partitions), make([]int, len(d.ids))
	for p, owners := range d.owners {
		firsts[p] = owners[d.random.IntN(d.width)]
		if before := d.before[p]; len(before) > 0 && slices.Contains(owners, before[0]) {
			firsts[p] = before[0]
		}
		counts[firsts[p]]++
	}
	floors, ceilings := make([]int, len(d.ids)), make([]int, len(d.ids))
	for m, load := range d.loads {
		floors[m], ceilings[m] = load/d.width, (load+d.width-1)/d.width
	}
	move := func(s step) {
		firsts[s.partition] = s.to
		counts[s.from]--
		counts[s.to]++
	}
	steps := func(from int, reach func(p, to int)) {
		for p, first := range firsts {
			if first == from {
				for _, to := range d.owners[p] {
					reach(p, to)
				}
			}
		}
	}
	relay(counts, ceilings, ceilings, steps, move)
	relay(counts, floors, floors, steps, move)
	return firsts
}
