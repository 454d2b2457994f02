package epoch

import (
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/vclock"
)

// state is what a member stores of its view.
type state struct {
	Epoch vclock.Epoch `json:"epoch"`
	Swept bool         `json:"swept"`
	// Layout is the one under which the member swept. It counts for no other.
	Layout uint64 `json:"layout,omitempty"`
	// Emptied says that the member has lost its records, and is free to take
	// whatever epoch the others are in. It serves nothing until it has.
	Emptied bool `json:"emptied,omitempty"`
	// Outrun is the cluster's epoch, once the member has been found two behind it.
	Outrun vclock.Epoch `json:"outrun,omitempty"`
}

// A View is one member's epoch.
//
// Entering is not instant, so there are two numbers. entered rises first, and
// judges what comes in. current rises once the journal is synced, and labels
// what goes out: nothing unsynced from the old epoch leaves under the new.
type View struct {
	path             string
	entered, current atomic.Uint64
	outrun, layout   atomic.Uint64
	refusal          atomic.Pointer[wire.Failure]
	stuck            atomic.Pointer[error]
	ahead            work.Signal // signalled when a peer is found to be ahead
	due              work.Signal // a sweep may be

	mu    sync.Mutex // not held while the journal syncs
	state state
}

// Open loads the view stored at path.
func Open(path string) (*View, error) {
	v := &View{path: path, ahead: work.NewSignal(), due: work.NewSignal()}
	if _, err := statefile.Load(path, &v.state); err != nil {
		return nil, err
	}
	v.entered.Store(uint64(v.state.Epoch))
	v.current.Store(uint64(v.state.Epoch))
	if v.state.Emptied {
		v.refusal.Store(wire.Fail(wire.Code_UNAVAILABLE, "the node has no records yet, and waits to hear from another member"))
	}
	_ = v.Hear(v.state.Outrun) // refuses again, if it is set
	return v, nil
}

// MarkEmptied stores the view of a member that has no records and no epoch: it
// has lost them, or has just been admitted.
func MarkEmptied(path string) error {
	return statefile.Save(path, state{Emptied: true})
}

// Create stores the view of a member of a new cluster.
func Create(path string) error { return statefile.Save(path, state{}) }

// Current labels records that are read after the call, and bounds pruning.
func (v *View) Current() vclock.Epoch { return vclock.Epoch(v.current.Load()) }

// Entered stamps changes. Call it under the key's lock.
func (v *View) Entered() vclock.Epoch { return vclock.Epoch(v.entered.Load()) }

// Refusal returns why the member may serve nothing, or nil.
func (v *View) Refusal() *wire.Failure { return v.refusal.Load() }

// Hear takes note of another member's epoch, and returns Refusal.
func (v *View) Hear(theirs vclock.Epoch) *wire.Failure {
	if f := v.Refusal(); f != nil {
		return f
	}
	ours := v.Entered()
	if theirs > ours+1 {
		v.outrun.Store(uint64(theirs))
		v.refusal.Store(wire.Fail(wire.Code_UNAVAILABLE, "the node is in epoch %d and the cluster in %d, so its data directory is an old copy "+
			"that could bring deleted keys back; if the other members are intact, stop it, remove the folder \"store\" from that directory, and start it again to refill it", ours, theirs))
	}
	if theirs > ours {
		v.ahead.Send()
	}
	return v.Refusal()
}

// keepRefusal stores that the member is an old copy, so that it knows at its
// next start even if it is then cut off. Hear cannot: it runs under keys' locks.
func (v *View) keepRefusal() error {
	return v.change(func(s *state) { s.Outrun = vclock.Epoch(v.outrun.Load()) })
}

// Admit judges records that were read in epoch readIn. Call it under the key's
// lock. If they are late, nothing may see their merge before it is synced.
func (v *View) Admit(readIn vclock.Epoch) (now vclock.Epoch, late bool, failure *wire.Failure) {
	if f := v.Hear(readIn); f != nil {
		return 0, false, f
	}
	if now = v.Entered(); TooOld(readIn, now) {
		return 0, false, wire.Fail(wire.Code_UNAVAILABLE, "a record from epoch %d is too old in epoch %d", readIn, now)
	}
	return now, readIn < now, nil
}

// TooOld reports whether what was read in epoch readIn may no longer be used.
func TooOld(readIn, now vclock.Epoch) bool { return readIn+2 <= now }

// Swept returns the current epoch, and whether the member is done with it.
func (v *View) Swept() (vclock.Epoch, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.Current(), v.state.Swept && v.state.Layout == v.layout.Load()
}

// SetLayout names the present layout, by the version in which it began.
func (v *View) SetLayout(since uint64) {
	v.layout.Store(since)
	v.due.Send()
}

// Stuck returns why the sweep has long been failing, or nil.
func (v *View) Stuck() error {
	if err := v.stuck.Load(); err != nil {
		return *err
	}
	return nil
}

// MarkSwept stores that the member is done with epoch e under a layout, if it
// is still in that epoch.
func (v *View) MarkSwept(e vclock.Epoch, layout uint64) error {
	return v.change(func(s *state) {
		if s.Epoch == e {
			s.Swept, s.Layout = true, layout
		}
	})
}

// Enter moves to epoch e. sync must cover every change that has begun. One
// goroutine calls Enter at a time.
func (v *View) Enter(e vclock.Epoch, sync func() error) error {
	var emptied bool
	if err := v.change(func(s *state) { emptied, *s = s.Emptied, state{Epoch: e} }); err != nil {
		return err
	}
	v.entered.Store(uint64(e))
	if err := sync(); err != nil {
		return err
	}
	v.current.Store(uint64(e))
	if emptied {
		v.refusal.Store(nil)
	}
	v.due.Send()
	return nil
}

func (v *View) emptied() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state.Emptied
}

func (v *View) change(edit func(*state)) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	next := v.state
	edit(&next)
	if err := statefile.Save(v.path, next); err != nil {
		return err
	}
	v.state = next
	return nil
}
