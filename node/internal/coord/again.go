package coord

import (
	"context"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// This file has the two ways in which a write that has a dot goes round again.

// giveUp ends a write that has a dot, if f is set.
func (w *write) giveUp(what string, f *wire.Failure) {
	if f != nil {
		w.request.Reply(nil, wire.Fail(wire.Code_INDETERMINATE, "%s: %v", what, f))
	}
}

// untilCurrent calls try with the write's plan on the newest view, and again
// for as long as the layout changes beneath it.
func (w *write) untilCurrent(try func(plan) *wire.Failure) *wire.Failure {
	for {
		p, f := w.replan()
		if f == nil {
			f = try(p)
		}
		if f.GetCode() != wire.Code_STALE {
			return f
		}
	}
}

// outdated takes in a replica's word that it has a newer config. An undecided
// write is sent again under that, with the same dot, and counted afresh. It runs
// under the write's lock.
func (w *write) outdated(from ring.ID, version uint64) {
	if w.decided {
		w.Roster.Hear(from, version, 0)
		return
	}
	w.decide()
	w.superseded = true
	const what = "the layout changed during the write"
	w.giveUp(what, w.tasks.Try(w.request, len(w.item.Encoded), func(ctx context.Context) {
		f := w.Roster.CatchUp(ctx, from, version)
		if f == nil {
			f = w.untilCurrent(w.resend)
		}
		w.giveUp(what, f)
	}))
}

func (w *write) resend(p plan) *wire.Failure {
	next := &write{plan: p, intent: w.intent, noSync: w.noSync, wantEntry: w.wantEntry, second: w.second, resent: true, item: w.item}
	next.message.Epoch = w.message.Epoch
	if !p.owner {
		next.spread(nil)
		return nil
	}
	sure := w.Replica.Sure(w.key)
	held, err := w.Replica.Merge(w.key, w.item.Record, vclock.Epoch(w.message.Epoch), p.view.Version)
	if err != nil {
		return replica.Failure(err)
	}
	if w.intent.Overwrite && misses(w.item.Record, w.intent.Version.Dot.Actor, held.Record) {
		next.unseen = held.Record.Clock
	}
	next.spread(&ownCopy{seq: held.Seq, sure: sure})
	return nil
}

// secondRound writes the value once more, over the first round and over what
// the counted replicas held beside it. There is no third.
func (w *write) secondRound() {
	w.secondRounds.Add(1)
	const what = "the value is stored, but older ones could not be replaced"
	seen := w.item.Record.Clock.Join(w.unseen)
	round := func(p plan) *wire.Failure {
		next := &write{plan: p, noSync: w.noSync, second: true}
		next.intent = replica.Intent{Version: w.intent.Version, Seen: seen, Config: p.view.Version, Deadline: w.intent.Deadline}
		if p.owner || !w.owner && !w.resent {
			return next.start()
		}
		// The member has ceased to be an owner. An actor that writes only once
		// keeps the actor rule with no record of its own.
		next.resent, next.message.Epoch = true, uint64(w.Epochs.Current())
		rec, f := next.intent.Apply(vclock.Record{}, vclock.Dot{Actor: vclock.NewActor(), Counter: 1}, w.Epochs.Entered())
		if f == nil {
			next.item.Record, next.item.Encoded = rec, rec.Append(nil)
			next.spread(nil)
		}
		return f
	}
	w.giveUp(what, w.Pool.Run(len(w.item.Encoded), func() { w.giveUp(what, w.untilCurrent(round)) }))
}
