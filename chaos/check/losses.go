package check

import (
	"sort"

	"github.com/shoal/shoal/chaos/history"
)

// losses are the faults that destroyed a node's data, in the order they began.
type losses []loss

type loss struct {
	history.Fault
	together int // the most that were open at once, of this one and those after it
}

func newLosses(faults []history.Fault) (l losses) {
	for _, f := range faults {
		if f.Destroys {
			l = append(l, loss{Fault: f})
		}
	}
	open, most := make([]int, len(l)), 0 // open[j] counts those open when j began
	for i := len(l) - 1; i >= 0; i-- {
		for j := i; j < len(l) && (l[i].End.IsZero() || l[j].Start.Seq < l[i].End.Seq); j++ {
			open[j]++
			most = max(most, open[j])
		}
		l[i].together = most
	}
	return l
}

// strength says whether a write is sure to last, and how many owners are sure to
// know of it from its end onwards.
func (l losses) strength(op *history.Op) (durable bool, owners int) {
	if op.Outcome != history.Acknowledged || op.Level.NoSync {
		return false, 0
	}
	// A stand-in passes its copy to an owner that may have been counted too.
	copies, owners := 1, 0
	if !op.Level.Sloppy {
		copies, owners = max(op.Level.W, 1), op.Level.W
	}
	later := l[sort.Search(len(l), func(i int) bool { return l[i].Start.Seq > op.Start.Seq }):]
	switch {
	case len(later) == 0:
		return true, owners
	case later[0].Start.Seq < op.End.Seq:
		// An owner may have acknowledged, lost its copy, and been refilled from
		// peers that the write had not reached yet.
		during := sort.Search(len(later), func(i int) bool { return later[i].Start.Seq > op.End.Seq })
		return during+later[0].together < copies, 0
	case later[0].together >= copies:
		return false, 0
	}
	return true, owners
}
