package coord

import (
	"slices"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/vclock"
)

// A guard is what a write asks of the values that it finds.
type guard struct {
	condition  *wire.Condition
	keepExpiry bool
	// seenValues is how many live values came with the write's version.
	seenValues int
}

func (g guard) any() bool { return g.keepExpiry || g.condition != nil && g.condition.SizeVT() > 0 }

// guarded makes w a conditional write. It has no second round: it replaces what
// it has checked, and whatever that missed stays as a sibling.
func (w *write) guarded(g guard) *wire.Failure {
	overwrite := w.intent.Overwrite
	if overwrite && g.condition.GetUnchanged() {
		return wire.Fail(wire.Code_INVALID, "the condition that the key is unchanged needs a version")
	}
	w.intent.Overwrite, w.wantEntry = false, true
	begin := func() *wire.Failure {
		return w.afterRead(func(known vclock.Record, _ vclock.Dot) *wire.Failure {
			live := visible(known, w.Clock.Now())
			if f := g.check(live, w.intent.Seen, func() string { return tagOf(w.key.Bucket, w.key.Name, live) }); f != nil {
				return f
			}
			if overwrite || g.condition.GetUnchanged() {
				w.intent.Seen = w.intent.Seen.Join(known.Clock)
			}
			if g.keepExpiry {
				replaced := slices.DeleteFunc(live, func(v vclock.Version) bool { return !w.intent.Seen.Covers(v.Dot) })
				w.intent.Version.Expires = lastExpiry(replaced)
			}
			return nil
		})
	}
	// Two coordinators can each find that the condition holds. So at a level that
	// is meant to be fresh, all members leave the check to the same owner.
	w.inOrder = !w.goal.Sloppy && 2*w.goal.Need > w.bucket.Placement().Settled.Width()
	if !w.owner || w.inOrder && !w.forwarded && w.owners[0] != w.Self.ID {
		return w.forward(begin)
	}
	if wait := w.handover(); wait > 0 {
		w.postpone(wait)
		return nil
	}
	return begin()
}

// check tests the condition against a key's live versions.
func (g guard) check(live []vclock.Version, seen vclock.Clock, tag func() string) *wire.Failure {
	// A version came with every live value that it covers. So if it covers all of
	// these, and they are no fewer, they are the same.
	unseen := func(v vclock.Version) bool { return !seen.Covers(v.Dot) }
	switch c := g.condition; {
	case c.GetAbsent() && len(live) > 0:
		return wire.Fail(wire.Code_PRECONDITION, "the key already has a value")
	case (c.GetPresent() || len(c.GetTags()) > 0) && len(live) == 0:
		return wire.Fail(wire.Code_PRECONDITION, "the key has no value")
	case c.GetUnchanged() && (len(live) != g.seenValues || slices.ContainsFunc(live, unseen)),
		len(c.GetTags()) > 0 && !slices.Contains(c.Tags, tag()):
		return wire.Fail(wire.Code_PRECONDITION, "the key has changed since it was read; read it again")
	}
	return nil
}

// afterRead reads the key at the write's level, and then starts the write. Under
// the key's lock, decide is given the merge of what was read and what this member
// holds by then, and may refuse the write or complete its intent.
func (w *write) afterRead(decide func(known vclock.Record, dot vclock.Dot) *wire.Failure) *wire.Failure {
	r := &read{plan: w.plan}
	r.then = func() *wire.Failure {
		w.intent.Read = r.record
		w.intent.Decide = func(held vclock.Record, dot vclock.Dot) *wire.Failure {
			if w.owner && !w.Replica.Sure(w.key) {
				// Damage can uncover old versions, which no read would ever show.
				held = held.Recent(w.Epochs.Entered())
			}
			return decide(held.Merge(r.record, 0), dot)
		}
		return w.start()
	}
	return r.start()
}
