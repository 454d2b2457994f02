package check

import "fmt"

// checkFresh looks for writes of the given quorum that a later read neither
// showed nor showed a successor of.
//
// Asking that of every write for every read would be quadratic. But a read that
// accounts for a write also accounts for all behind it, so only a frontier is
// asked about. A write leaves the frontier for good when a later one that is owed
// stands for it. It leaves for a while when a read shows a successor that is not
// owed: that stands in until some read fails to account for it.
func (k *key) checkFresh(quorum int, reads []*reply) {
	var (
		acknowledged = ended{k.strict, quorum}
		retired      = k.newExcuses(nil)
		debts        = make([]debt, len(k.writes))
		search       = ancestry{found: make([]descent, len(k.writes))}
		frontier     []*write
		asking       []*write
		bound        bool
	)
	for _, r := range reads {
		for w := acknowledged.next(r.Start); w != nil; w = acknowledged.next(r.Start) {
			retired.addBehind(w, min(w.reach, w.index))
			debts[w.index].owed, bound = true, true
			frontier = append(frontier, w)
		}
		if bound {
			k.report.FreshReads++
		}
		search.start(r)
		asking, frontier = frontier, asking
		for len(asking) > 0 {
			w := pop(&asking)
			d := &debts[w.index]
			if d.askedOf == r || retired.has[w.index] || w.goneBy(r.Start) {
				continue
			}
			d.askedOf = r
			switch successor := search.successor(w); {
			case successor != nil && successor.index > w.index:
				s := &debts[successor.index]
				s.standsFor = append(s.standsFor, w)
				asking = append(asking, successor)
			case successor != nil || w.goneBy(r.End):
				frontier = append(frontier, w)
			case d.owed:
				k.stale(r, w)
			default:
				asking, d.standsFor = append(asking, d.standsFor...), nil
			}
		}
	}
}

type debt struct {
	owed      bool // every read from now on must account for the write
	standsFor []*write
	askedOf   *reply
}

func (k *key) stale(r *reply, missed *write) {
	values := make([]string, len(r.shown))
	for i, w := range r.shown {
		values[i] = w.Value
	}
	k.violate(Fresh, missed.Value, fmt.Sprintf(
		"%s %.60q; expected %.60q or a successor, as #%d was acknowledged before it began and R + W > N",
		witness(r.Op), values, missed.Value, missed.ID), missed.Op, r.Op)
}

// An ancestry searches backwards from the writes that a reply showed, no further
// than it is asked to.
type ancestry struct {
	reply    *reply
	farthest *write    // the shown write with the greatest reach
	found    []descent // by write.index
	edge     []*write  // found, but their bases not yet followed
	spare    []*write
}

// A descent says that a reply showed the write itself or one that rests on it.
type descent struct {
	reply *reply
	shown *write
}

func (a *ancestry) start(r *reply) {
	a.reply, a.farthest, a.edge = r, nil, append(a.edge[:0], r.shown...)
	for _, w := range r.shown {
		a.found[w.index] = descent{r, w}
		if a.farthest == nil || w.reach > a.farthest.reach {
			a.farthest = w
		}
	}
}

// successor returns a shown write that is w or may have replaced it, or nil.
func (a *ancestry) successor(w *write) *write {
	found := &a.found[w.index]
	if found.reply != a.reply {
		if a.farthest != nil && w.index < a.farthest.reach {
			return a.farthest
		}
		a.extend(w.index)
	}
	if found.reply != a.reply {
		return nil
	}
	return found.shown
}

// extend follows the bases of all found writes that began after the one at index.
func (a *ancestry) extend(index int) {
	stack := a.edge
	a.edge = a.spare
	for len(stack) > 0 {
		w := pop(&stack)
		if w.index <= index {
			a.edge = append(a.edge, w)
			continue
		}
		for _, seen := range w.saw() {
			if a.found[seen.index].reply != a.reply {
				a.found[seen.index] = a.found[w.index]
				stack = append(stack, seen)
			}
		}
	}
	a.spare = stack
}
