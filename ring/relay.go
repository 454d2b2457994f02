package ring

import "slices"

// A step hands a member's part in one partition to another member.
type step struct{ partition, from, to int }

// relay evens out counts where no single step can: it takes a shortest chain
// of steps from a member above its ceiling to one below its target, and repeats
// while there is one. steps lists what a member could hand over; move takes a
// step and updates counts. No target may be above its ceiling, so each chain
// is progress.
//
// Steps that are legal alone are legal together. Two could only clash by taking
// the last place of one zone in one partition, and then the first giver could
// have reached the second taker directly, by a shorter chain.
func relay(counts, ceilings, targets []int, steps func(from int, reach func(p, to int)), move func(step)) {
	via := make([]step, len(counts))
	for {
		var queue []int
		short := false
		for m, count := range counts {
			via[m] = step{to: nobody}
			if count > ceilings[m] {
				via[m] = step{from: nobody, to: m}
				queue = append(queue, m)
			}
			short = short || count < targets[m]
		}
		end := nobody
		for i := 0; short && i < len(queue) && end == nobody; i++ {
			steps(queue[i], func(p, to int) {
				if via[to].to == nobody {
					via[to] = step{p, queue[i], to}
					queue = append(queue, to)
				}
			})
			if at := slices.IndexFunc(queue, func(m int) bool { return counts[m] < targets[m] }); at >= 0 {
				end = queue[at]
			}
		}
		if end == nobody {
			return
		}
		for s := via[end]; s.from != nobody; s = via[s.from] {
			move(s)
		}
	}
}
