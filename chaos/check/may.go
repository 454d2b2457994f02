package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/shoal/shoal/chaos/history"
)

// excuses is a growing set of writes that may have been replaced. With each
// write it holds all that the write's basis showed, so none is visited twice.
//
// An overwrite's reach is never passed on to the overwrites within it. Each link
// of a real chain of replacements is earlier than the next, so the last overwrite
// reaches them all; and with steady concurrency such a closure would reach everything.
type excuses struct {
	writes []*write
	has    []bool
	prefix int
	added  func(*write)
}

func (k *key) newExcuses(added func(*write)) *excuses {
	return &excuses{writes: k.writes, has: make([]bool, len(k.writes)), added: added}
}

// add excuses w and all that it may have replaced.
func (e *excuses) add(w *write) {
	e.addBehind(w, w.reach)
	e.mark(w)
}

// addBehind excuses the first reach writes and all that w rests on.
func (e *excuses) addBehind(w *write, reach int) {
	for ; e.prefix < reach; e.prefix++ {
		e.mark(e.writes[e.prefix])
	}
	for stack := []*write{w}; len(stack) > 0; {
		for _, seen := range pop(&stack).saw() {
			if e.mark(seen) {
				stack = append(stack, seen)
			}
		}
	}
}

func (e *excuses) mark(w *write) (isNew bool) {
	if e.has[w.index] {
		return false
	}
	e.has[w.index] = true
	if e.added != nil {
		e.added(w)
	}
	return true
}

func pop(stack *[]*write) *write {
	last := len(*stack) - 1
	w := (*stack)[last]
	*stack = (*stack)[:last]
	return w
}

// expiryRounding allows for a time and a TTL that are each kept in whole milliseconds.
const expiryRounding = 2 * time.Millisecond

// findGone sets write.hidden and write.gone.
func (k *key) findGone(skew time.Duration) {
	var hiding []*write
	for _, w := range k.writes {
		switch life := w.TTL - skew - expiryRounding; {
		case w.Kind.Deletes() || w.TTL > 0 && life <= 0:
			w.hidden = w.Start
		case w.TTL > 0:
			w.hidden = history.Moment{Time: w.Start.Time + min(life, forever.Time-w.Start.Time)}
		default:
			continue
		}
		hiding = append(hiding, w)
	}
	slices.SortFunc(hiding, func(a, b *write) int { return compare(a.hidden, b.hidden) })
	var now history.Moment
	gone := k.newExcuses(func(w *write) { w.gone = now })
	for _, w := range hiding {
		now = w.hidden
		gone.add(w)
	}
}

// compare orders moments, including those of expiries, which have no Seq.
func compare(a, b history.Moment) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Seq, b.Seq))
}

func (w *write) goneBy(m history.Moment) bool { return compare(w.gone, m) < 0 }
