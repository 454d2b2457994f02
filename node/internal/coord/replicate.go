package coord

import (
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/vclock"
)

// A target is an owner that must get a write: from this member directly, from
// a stand-in's hint or, failing both, from a hint kept here. Everything in
// this file runs under the write's lock.
type target struct {
	direct leg
	open   int  // legs that have not ended
	served bool // the owner has the write, or someone holds a hint for it
}

// A leg carries a write to a target's owner, or to a stand-in for it.
type leg struct {
	write    *write
	target   *target
	to       *peer.Peer
	replaced bool // a stand-in has been sought in its place
	ended    bool
}

// busyPause is the wait before a record is sent again to a busy member. Unlike
// a client's write, the same record can safely be sent twice.
const busyPause = 10 * time.Millisecond

func (w *write) sendAll() {
	if w.targets = w.inline[:0]; len(w.owners) > len(w.inline) {
		w.targets = make([]target, 0, len(w.owners))
	}
	for i, id := range w.owners {
		if id != w.Self.ID {
			w.ask(&w.tally, id)
			// A stand-in's own copy is a hint for the first owner.
			w.targets = append(w.targets, target{open: 1, served: !w.owner && !w.resent && i == 0})
			t := &w.targets[len(w.targets)-1]
			t.direct = leg{write: w, target: t, to: w.view.Peers.Get(id)}
		}
	}
	for i := range w.targets {
		w.targets[i].direct.send()
	}
}

func (l *leg) send() {
	w := l.write
	message := &w.message
	if l != &l.target.direct {
		message = &peerwire.Merge{Bucket: message.Bucket, Key: message.Key, Record: message.Record, Epoch: message.Epoch,
			NoSync: message.NoSync, Overwriter: message.Overwriter, Config: message.Config, HintFor: uint64(l.target.direct.to.ID)}
	}
	call := link.Call{Method: peerwire.MethodMerge, Body: message, Deadline: w.request.Deadline, Patience: hedgeDelay}
	if f := l.to.Link.Start(call, l); f != nil {
		l.end(f)
	} else if w.goal.Sloppy && l.to.Suspect() {
		l.replace()
	}
}

// replace asks the next stand-in too, if the write still needs one.
func (l *leg) replace() {
	w := l.write
	if !w.goal.Sloppy || w.decided || l.replaced || l.target.served {
		return
	}
	l.replaced = true
	if s := w.nextStandIn(&w.tally); s != nil {
		l.target.open++
		(&leg{write: w, target: l.target, to: s}).send()
	}
}

// end takes in a leg's answer, or its failure.
func (l *leg) end(f *wire.Failure) {
	w, t := l.write, l.target
	if f.GetCode() == wire.Code_BUSY && !w.decided && time.Until(w.request.Deadline) > busyPause {
		l.replace()
		time.AfterFunc(busyPause, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			l.send()
			w.settle()
		})
		return
	}
	l.ended = true
	if f.GetVersion() > w.view.Version {
		w.outdated(l.to.ID, f.Version)
	}
	if w.tally.End(l.to.ID, f); f == nil {
		t.served = true
	} else {
		l.replace()
	}
	if t.open--; t.open == 0 && !t.served && !w.superseded {
		keep := func() { w.Hints.Offer(t.direct.to.ID, w.hintKey(), w.item.Record, vclock.Epoch(w.message.Epoch)) }
		if w.Pool.Run(len(w.item.Encoded), keep) != nil {
			w.Hints.Drop()
		}
	}
}

// Done implements link.Handler.
func (l *leg) Done(reply []byte, f *wire.Failure) {
	var unseen vclock.Clock
	var merged peerwire.Merged
	err := merged.UnmarshalVTUnsafe(reply)
	if err == nil && len(merged.Clock) > 0 {
		unseen, err = vclock.DecodeClock(merged.Clock)
	}
	if err != nil {
		f = wire.Malformed(err)
	}
	w := l.write
	w.mu.Lock()
	defer w.mu.Unlock()
	if unseen != nil && !w.decided {
		w.unseen = w.unseen.Join(unseen)
	}
	if merged.Unsure && w.mustReplace() {
		w.tally.Doubt(l.to.ID)
	}
	l.end(f)
	w.settle()
}

// Overdue implements link.Handler.
func (l *leg) Overdue(time.Duration) bool {
	l.write.mu.Lock()
	defer l.write.mu.Unlock()
	if !l.ended {
		l.replace()
	}
	return true
}
