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

var errCrowded = wire.Busy(replica.FlushTime, "the node's disk is behind with earlier writes; retry later")

// A write is one round of a client's write: one dot, sent to all the owners.
type write struct {
	plan
	intent    replica.Intent
	noSync    bool
	wantEntry bool
	second    bool // the second round of an overwrite
	resent    bool // its dot was made under an older layout

	// Set by start, before anything is sent.
	item    store.Item
	message peerwire.Merge

	mu      sync.Mutex
	tally   quorum.Tally
	decided bool
	// superseded says that the record is being sent again, under a newer layout.
	superseded bool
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
	if w.bucket.MaxBytes > 0 && !w.second {
		w.intent.Quota = func(held, next vclock.Record) *wire.Failure {
			return w.Quotas.Refusal(w.view.Config, w.bucket, next.StoredBytes(w.key.Name)-held.StoredBytes(w.key.Name))
		}
	}
	readIn, sure := w.Epochs.Current(), w.Replica.Sure(w.key)
	var err error
	if w.item, err = w.apply(); err != nil {
		return replica.Failure(err)
	}
	w.message.Epoch = uint64(readIn)
	if w.intent.Version.Kind == vclock.Counter {
		w.Store.AfterSync(w.item.Seq, veiledWrite{w, sure})
	} else {
		w.spread(&ownCopy{seq: w.item.Seq, sure: sure})
	}
	return nil
}

// An ownCopy is a write as this member holds it.
type ownCopy struct {
	seq store.Seq
	// sure is whether the member was sure of the key before it took the write.
	sure bool
}

// spread sends the record to the owners, and counts own too unless that is nil.
func (w *write) spread(own *ownCopy) {
	m := &w.message
	m.Bucket, m.Key, m.Record, m.NoSync, m.Config = w.key.Bucket, w.keyBytes, w.item.Encoded, w.noSync, w.view.Version
	if w.intent.Overwrite {
		m.Overwriter = uint64(w.intent.Version.Dot.Actor)
	}
	w.room.hold(w.partition, w.bytes())

	w.mu.Lock()
	w.tally.Goal = w.goal
	if own != nil {
		w.ask(&w.tally, w.Self.ID)
		if w.mustReplace() && (!own.sure || !w.Replica.Sure(w.key)) {
			w.tally.Doubt(w.Self.ID)
		}
	}
	w.sendAll()
	w.mu.Unlock()

	// The disk syncs while the others are at work. Should this member crash
	// first, its next actor is a new one, so the dot is never made twice.
	if w.noSync || own == nil {
		w.Synced(nil)
	} else {
		w.Store.AfterSync(own.seq, w)
	}
}

// mustReplace reports whether the write is bound to replace earlier ones that it
// has not seen. Each acknowledgement is then also a read of what a replica holds.
func (w *write) mustReplace() bool { return w.intent.Overwrite && !w.goal.Sloppy }

func (w *write) bytes() int64 { return int64(writeBytes + len(w.item.Encoded)) }

// admit refuses a write for which there is no room, or whose level is known to
// be out of reach.
func (w *write) admit() *wire.Failure {
	if w.second {
		return nil
	}
	if w.Store.Crowded() {
		return errCrowded
	}
	if f := w.noRoom(); f != nil {
		return f
	}
	down := 0
	for _, id := range w.owners {
		if id != w.Self.ID && w.view.Peers.Get(id).Link.Health() == link.Down {
			down++
		}
	}
	unsure := down > 0 && w.mustReplace() && !w.Replica.Sure(w.key)
	if len(w.owners)-down >= w.goal.Need && w.goal.NeedNext == 0 && !unsure {
		return nil
	}
	// Play the request through, as if everyone in reach had answered.
	t := &quorum.Tally{Goal: w.goal}
	w.ask(t, w.Self.ID)
	if unsure {
		t.Doubt(w.Self.ID)
	}
	t.End(w.Self.ID, nil)
	candidates := w.otherOwners(nil)
	if w.goal.Sloppy {
		candidates = append(candidates, w.standIns()...)
	}
	for _, p := range candidates {
		w.ask(t, p.ID)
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

func (w *write) decide() {
	w.decided = true
	w.room.hold(w.partition, -w.bytes())
}

// settle replies, or begins the second round, as soon as the tally allows.
func (w *write) settle() {
	outcome := w.tally.Outcome()
	if w.decided || outcome == quorum.Pending {
		return
	}
	w.decide()
	switch {
	case outcome == quorum.Lost:
		w.request.Reply(nil, w.missed(wire.Code_INDETERMINATE, &w.tally, ""))
	case w.unseen != nil:
		w.secondRound()
	case w.wantEntry:
		w.request.Reply(w.entry(w.bucket, w.key.Name, w.item.Record, withVersion|withTag), nil)
	default:
		w.request.Reply(nil, nil)
	}
}
