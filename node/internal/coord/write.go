package coord

import (
	"sync"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

const (
	// maxOpenBytes limits the records held by requests that are not yet decided.
	maxOpenBytes = 48 << 20
	// writeBytes is what a write holds beyond its record.
	writeBytes = 1 << 10
)

// A write is one round of a client's write: one dot, sent to all the owners.
type write struct {
	plan
	intent    replica.Intent
	noSync    bool
	wantEntry bool
	second    bool // the second round of an overwrite

	// Set by start, before anything is sent.
	item    store.Item
	message peerwire.Merge

	mu      sync.Mutex
	tally   quorum.Tally
	decided bool
	// unseen joins the clocks of the replicas that hold versions which the
	// overwrite did not cover.
	unseen  vclock.Clock
	targets []target
	inline  [3]target
}

// start makes the dot and sends it. If it returns a failure, nothing was applied.
func (w *write) start() *wire.Failure {
	if f := w.admit(); f != nil {
		return f
	}
	readIn, sure := w.Epochs.Current(), w.Replica.Sure(w.key)
	var err error
	if w.item, err = w.apply(); err != nil {
		return replica.Failure(err)
	}
	w.message = peerwire.Merge{Bucket: w.key.Bucket, Key: w.keyBytes, Record: w.item.Encoded, Epoch: uint64(readIn), NoSync: w.noSync}
	if w.intent.Overwrite {
		w.message.Overwriter = uint64(w.intent.Version.Dot.Actor)
	}
	w.openBytes.Add(w.bytes())

	w.mu.Lock()
	w.tally.Need = w.need
	w.tally.Ask(w.Self.ID, !w.owner)
	if w.mustReplace() && (!sure || !w.Replica.Sure(w.key)) {
		w.tally.Doubt(w.Self.ID)
	}
	w.sendAll()
	w.mu.Unlock()

	// The disk syncs while the others are at work. Should this member crash
	// first, its next actor is a new one, so the dot is never made twice.
	if w.noSync {
		w.Synced(nil)
	} else {
		w.Store.AfterSync(w.item.Seq, w)
	}
	return nil
}

// mustReplace reports whether the write is bound to replace earlier ones that it
// has not seen. Each acknowledgement is then also a read of what a replica holds.
func (w *write) mustReplace() bool { return w.intent.Overwrite && !w.sloppy }

func (w *write) bytes() int64 { return int64(writeBytes + len(w.item.Encoded)) }

// admit refuses a write for which there is no room, or whose level is known to
// be out of reach.
func (w *write) admit() *wire.Failure {
	if w.second {
		return nil
	}
	if w.Store.Crowded() || w.openBytes.Load() > maxOpenBytes {
		return wire.Fail(wire.Code_BUSY, "%s is behind with earlier writes; retry later", w.Self.Name)
	}
	down := 0
	for _, id := range w.owners {
		if id != w.Self.ID && w.Peers.Get(id).Link.Health() == link.Down {
			down++
		}
	}
	unsure := down > 0 && w.mustReplace() && !w.Replica.Sure(w.key)
	if len(w.owners)-down >= w.need && !unsure {
		return nil
	}
	// Play the request through, as if everyone in reach had answered.
	t := &quorum.Tally{Need: w.need}
	t.Ask(w.Self.ID, !w.owner)
	if unsure {
		t.Doubt(w.Self.ID)
	}
	t.End(w.Self.ID, nil)
	candidates := w.otherOwners(nil)
	owners := len(candidates)
	if w.sloppy {
		candidates = append(candidates, w.standIns()...)
	}
	for i, p := range candidates {
		t.Ask(p.ID, i >= owners)
		t.End(p.ID, p.Link.Err())
	}
	if t.Outcome() == quorum.Won {
		return nil
	}
	return w.unavailable(t)
}

// apply makes the write on this member's record or, on a stand-in, its hints.
func (w *write) apply() (store.Item, error) {
	if w.owner {
		return w.Replica.Write(w.key, &w.intent)
	}
	return w.Hints.Write(w.hintKey(), w.owners, func(held vclock.Record, dot vclock.Dot, now vclock.Epoch) (vclock.Record, error) {
		rec, f := w.intent.Apply(held, dot, now)
		if f != nil {
			return rec, f
		}
		return rec, nil
	})
}

// Synced counts this member's own copy.
func (w *write) Synced(err error) {
	var f *wire.Failure
	if err != nil {
		f = replica.Failure(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tally.End(w.Self.ID, f)
	w.settle()
}

// settle replies, or begins the second round, as soon as the tally allows.
func (w *write) settle() {
	outcome := w.tally.Outcome()
	if w.decided || outcome == quorum.Pending {
		return
	}
	w.decided = true
	w.openBytes.Add(-w.bytes())
	switch {
	case outcome == quorum.Lost:
		w.request.Reply(nil, w.missed(wire.Code_INDETERMINATE, &w.tally, ""))
	case w.unseen != nil:
		w.secondRound()
	case w.wantEntry:
		w.request.Reply(w.entry(w.key, w.item.Record, true), nil)
	default:
		w.request.Reply(nil, nil)
	}
}

// secondRound writes the value once more, over the first round and over what
// the counted replicas held beside it. There is no third.
func (w *write) secondRound() {
	w.secondRounds.Add(1)
	next := &write{plan: w.plan, noSync: w.noSync, second: true}
	next.intent = replica.Intent{Version: w.intent.Version, Seen: w.item.Record.Clock.Join(w.unseen), Deadline: w.intent.Deadline}
	fail := func(f *wire.Failure) {
		if f != nil {
			w.request.Reply(nil, wire.Fail(wire.Code_INDETERMINATE, "the value is stored, but older ones could not be replaced: %v", f))
		}
	}
	fail(w.Pool.Run(len(w.item.Encoded), func() { fail(next.start()) }))
}
