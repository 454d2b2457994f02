package check

import (
	"fmt"

	"github.com/shoal/shoal/chaos/history"
)

// replaced is a growing set of writes that must have been replaced, in the eyes
// of anyone who knows of certain other writes.
type replaced struct {
	key    *key
	by     []cause // by write.index
	queues map[int]*ended
}

// A cause is the write that replaced another, and the known write that shows it.
type cause struct{ direct, known *write }

func (k *key) newReplaced() *replaced {
	return &replaced{key: k, by: make([]cause, len(k.writes)), queues: map[int]*ended{}}
}

// learn adds all that known must have replaced. An overwrite must be known in
// full, second round included.
func (r *replaced) learn(known *write) {
	for stack := []*write{known}; len(stack) > 0; {
		w := pop(&stack)
		replace := func(old *write) {
			if r.by[old.index].direct == nil {
				r.by[old.index] = cause{w, known}
				stack = append(stack, old)
			}
		}
		for _, old := range w.saw() {
			if !old.Kind.Overwrites() {
				replace(old)
			}
		}
		quorum, before := r.key.meets(w)
		if quorum == 0 {
			continue
		}
		if r.queues[quorum] == nil {
			r.queues[quorum] = &ended{r.key.strict, quorum}
		}
		for old := r.queues[quorum].next(before); old != nil; old = r.queues[quorum].next(before) {
			replace(old)
		}
	}
}

// meets says that w must replace the writes of at least some quorum that ended
// before some moment. A quorum of zero means none.
func (k *key) meets(w *write) (quorum int, before history.Moment) {
	switch {
	case w.basis != nil:
		return w.basis.needs, w.basis.Start
	case w.Kind.Overwrites() && w.quorum > 0:
		return k.overlap(w.quorum), w.Start
	}
	return 0, before
}

// checkReturns looks for replaced values in reads that are fresh for the writes
// of the given quorum.
func (k *key) checkReturns(quorum int, reads []*reply) {
	dead, acknowledged := k.newReplaced(), ended{k.strict, quorum}
	for _, r := range reads {
		for w := acknowledged.next(r.Start); w != nil; w = acknowledged.next(r.Start) {
			dead.learn(w)
		}
		for _, w := range r.shown {
			if c := dead.by[w.index]; c.direct != nil {
				k.returned(w, c, r.Op)
			}
		}
	}
}

// checkSiblings looks, at every level, for a value shown beside the very write
// that replaced it.
func (k *key) checkSiblings() {
	shownBy := make([]*reply, len(k.writes))
	for _, r := range k.replies {
		if len(r.shown) < 2 {
			continue
		}
		for _, w := range r.shown {
			shownBy[w.index] = r
		}
		for _, w := range r.shown {
			for _, old := range w.saw() {
				if shownBy[old.index] == r && !old.Kind.Overwrites() {
					k.returned(old, cause{w, w}, r.Op)
				}
			}
		}
	}
}

func (k *key) returned(old *write, c cause, seenBy *history.Op) {
	verb := "replaced"
	if c.direct.Kind.Deletes() {
		verb = "deleted"
	}
	problem := fmt.Sprintf("%s %.60q from #%d, which #%d had %s", witness(seenBy), old.Value, old.ID, c.direct.ID, verb)
	if c.known != c.direct {
		problem += fmt.Sprintf("; #%d came after that and keeps it so", c.known.ID)
	}
	var basis *history.Op
	if c.direct.basis != nil {
		basis = c.direct.basis.Op
	}
	k.violate(NothingReturns, old.Value, problem, old.Op, basis, c.direct.Op, c.known.Op, seenBy)
}
