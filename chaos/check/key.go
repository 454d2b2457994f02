package check

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/shoal/shoal/chaos/history"
)

// forever is later than every event.
var forever = history.Moment{Seq: math.MaxInt64, Time: math.MaxInt64}

// A key is everything known of one key. Keys are judged apart from each other.
type key struct {
	name    string
	owners  int      // the largest N that any operation claimed
	writes  []*write // all that did not fail, in the order they began
	strict  []*write // those with a quorum, in the order they ended
	replies []*reply // in the order they began

	byValue  map[string]*write
	refused  map[string]*history.Op
	report   *Report
	reported map[finding]bool
}

// A write is a write or delete that may have been applied.
type write struct {
	*history.Op
	index   int // in key.writes
	basis   *reply
	durable bool
	quorum  int // how many owners are sure to know of it once it has ended
	// reach is how many of key.writes, from the first, it may have replaced through
	// an overwrite: its own, or one that it rests on.
	reach int
	// hidden is when it may first be a version that no reply shows: a delete, or an
	// expired value.
	hidden history.Moment
	// gone is when it, or a write that may have replaced it, may first be hidden.
	gone history.Moment
}

// A reply is what one operation showed of the key.
type reply struct {
	*history.Op
	shown []*write // a write's reply always counts the write itself
	// needs is the least quorum of the writes that it is bound to be fresh for.
	// Zero means that it is bound to none.
	needs int
}

type finding struct {
	promise Promise
	value   string
}

func newKey(p part, disks losses, opts Options, report *Report) (*key, error) {
	k := &key{
		name: p.name, report: report, reported: map[finding]bool{},
		byValue: map[string]*write{}, refused: map[string]*history.Op{},
	}
	report.Keys++
	for _, e := range p.entries {
		k.owners = max(k.owners, e.op.Level.N)
		if e.op.Kind.Writes() {
			if err := k.addWrite(e.op, disks); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(k.strict, func(a, b *write) int { return cmp.Compare(a.End.Seq, b.End.Seq) })
	k.addReplies(p.entries)
	for _, w := range k.writes {
		if err := k.link(w, opts.Overrun); err != nil {
			return nil, err
		}
	}
	k.findGone(opts.Skew)
	return k, nil
}

func (k *key) addWrite(op *history.Op, disks losses) error {
	if op.Outcome == history.Failed {
		if !op.Kind.Deletes() {
			k.refused[op.Value] = op
		}
		return nil
	}
	w := &write{Op: op, index: len(k.writes), hidden: forever, gone: forever}
	k.writes = append(k.writes, w)
	if w.durable, w.quorum = disks.strength(op); w.durable {
		k.report.DurableWrites++
	}
	if w.quorum > 0 {
		k.strict = append(k.strict, w)
	}
	if !op.Kind.Deletes() {
		if first := k.byValue[op.Value]; first != nil {
			return fmt.Errorf("%w:\n\t%v\n\t%v", ErrNotUnique, first.Op, op)
		}
		k.byValue[op.Value] = w
	}
	return nil
}

func (k *key) addReplies(entries []entry) {
	writes := k.writes
	for _, e := range entries {
		r := &reply{Op: e.op}
		if e.op.Kind.Writes() {
			if e.op.Outcome != history.Failed {
				r.shown, writes = []*write{writes[0]}, writes[1:]
			}
			if e.op.Outcome != history.Acknowledged {
				continue
			}
		} else if l := e.op.Level; l.R > 0 && !l.Sloppy && !e.op.Degraded {
			r.needs = k.overlap(l.R)
		}
		for _, value := range e.values {
			if w := k.writer(value, e.op); w != nil {
				r.shown = append(r.shown, w)
			}
		}
		k.replies = append(k.replies, r)
	}
}

// overlap is the least number of owners that is sure to include one of count others.
func (k *key) overlap(count int) int { return k.owners - count + 1 }

// writer returns the write of a value that was shown by op or, if op is nil, by
// a replica in the end. If there can be none, it reports that and returns nil.
func (k *key) writer(value string, op *history.Op) *write {
	w := k.byValue[value]
	if w != nil && (op == nil || w.Start.Seq < op.End.Seq) {
		return w
	}
	cause, why := k.refused[value], "no one wrote it"
	if cause != nil {
		why = fmt.Sprintf("its write #%d was refused as certainly not applied", cause.ID)
	} else if w != nil {
		cause, why = w.Op, fmt.Sprintf("its write #%d had not begun", w.ID)
	}
	k.violate(NothingInvented, value, fmt.Sprintf("%s %.60q, but %s", witness(op), value, why), cause, op)
	return nil
}

// link finds a write's basis and reach. Earlier writes must be linked already.
func (k *key) link(w *write, overrun time.Duration) error {
	if w.Kind.Overwrites() {
		w.reach = k.begunBy(w.End)
		if w.Outcome == history.Indeterminate {
			late := sort.Search(len(k.writes), func(i int) bool {
				return w.Deadline != 0 && k.writes[i].Start.Time-overrun > w.Deadline
			})
			w.reach = max(w.reach, late, w.index+1)
		}
		return nil
	}
	if w.Basis == 0 {
		return nil
	}
	i, found := slices.BinarySearchFunc(k.replies, w.Basis, func(r *reply, id history.ID) int { return cmp.Compare(r.ID, id) })
	if !found {
		return fmt.Errorf("history: %v: its basis did not scan this key", w.Op)
	}
	w.basis = k.replies[i]
	for _, seen := range w.basis.shown {
		w.reach = max(w.reach, seen.reach)
	}
	// What the basis showed had done its replacing by the time it was shown.
	w.reach = min(w.reach, k.begunBy(w.basis.End))
	return nil
}

// begunBy counts the writes that began before m.
func (k *key) begunBy(m history.Moment) int {
	return sort.Search(len(k.writes), func(i int) bool { return k.writes[i].Start.Seq > m.Seq })
}

// saw returns the writes that w's basis showed. All of them began before w.
func (w *write) saw() []*write {
	if w.basis == nil {
		return nil
	}
	return w.basis.shown
}

// freshReads groups the reads that are bound to be fresh by the quorum they need.
func (k *key) freshReads() iter.Seq2[int, []*reply] {
	groups := map[int][]*reply{}
	for _, r := range k.replies {
		if r.needs > 0 {
			groups[r.needs] = append(groups[r.needs], r)
		}
	}
	return func(yield func(int, []*reply) bool) {
		for _, quorum := range slices.Sorted(maps.Keys(groups)) {
			if !yield(quorum, groups[quorum]) {
				return
			}
		}
	}
}

// An ended hands out the writes of at least some quorum, once each, in the order
// they ended.
type ended struct {
	rest   []*write
	quorum int
}

// next returns a write that ended before m, or nil if none is left.
func (e *ended) next(m history.Moment) *write {
	for len(e.rest) > 0 && e.rest[0].End.Seq < m.Seq {
		w := e.rest[0]
		if e.rest = e.rest[1:]; w.quorum >= e.quorum {
			return w
		}
	}
	return nil
}

// violate reports a broken promise, once for each value. Nil evidence is left out.
func (k *key) violate(p Promise, value, problem string, evidence ...*history.Op) {
	if k.reported[finding{p, value}] {
		return
	}
	k.reported[finding{p, value}] = true
	v := Violation{Promise: p, Key: k.name, Problem: problem}
	evidence = slices.DeleteFunc(evidence, func(op *history.Op) bool { return op == nil })
	slices.SortFunc(evidence, func(a, b *history.Op) int { return cmp.Compare(a.ID, b.ID) })
	for _, op := range slices.Compact(evidence) {
		v.Ops = append(v.Ops, *op)
	}
	k.report.Violations = append(k.report.Violations, v)
}

// witness begins a sentence about what op showed or, if op is nil, the replicas held.
func witness(op *history.Op) string {
	if op == nil {
		return "the final state holds"
	}
	return fmt.Sprintf("%s #%d showed", op.Kind, op.ID)
}
