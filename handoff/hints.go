package handoff

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// A Key names the record that a hint is for.
type Key struct {
	Bucket uint32
	Name   string
}

// Epochs is the member's view of the epoch.
type Epochs interface {
	Current() vclock.Epoch
	Entered() vclock.Epoch
	Admit(readIn vclock.Epoch) (now vclock.Epoch, late bool, failure *wire.Failure)
}

// Options configures Hints.
type Options struct {
	Self ring.ID
	// Layout returns the member's newest.
	Layout func() *ring.Layout
	Store  *store.Store
	Epochs Epochs
	// MaxBytes limits the hints held. At zero none is taken.
	MaxBytes int64
	// Actor returns the member's own actor, which changes when it loses data.
	Actor func() vclock.Actor
}

// Hints is the hints that one member holds.
type Hints struct {
	opts    Options
	ledger  ledger
	stripes [stripes]stripe
	counter atomic.Uint64

	stored, delivered, dropped atomic.Uint64
}

// Open counts the hints in the store.
func Open(o Options) (*Hints, error) {
	h := &Hints{opts: o, ledger: ledger{slots: map[slot]*account{}}}
	for i := range h.stripes {
		h.stripes[i].lock = make(chan struct{}, 1)
	}
	for item, err := range o.Store.Scan(store.Hints, 0, "", "") {
		if errors.Is(err, store.ErrCorrupt) {
			continue // reported by the store, and gone
		} else if err != nil {
			return nil, err
		}
		s, k := parseName(item.Key.Name)
		h.ledger.begin(s, item.Key.Name)
		h.ledger.end(s, loadOf(k, item.Record))
	}
	return h, nil
}

// Keep holds a record, read in epoch readIn, for target. It does not wait for
// the sync of the item that it returns.
func (h *Hints) Keep(target ring.ID, k Key, rec vclock.Record, readIn vclock.Epoch) (store.Item, error) {
	return h.keep(target, k, rec, readIn, h.opts.MaxBytes)
}

// Offer is Keep for a hint that no acknowledgement rests on. It is dropped if
// it cannot be kept, since repair covers it, and leaves room for the others.
func (h *Hints) Offer(target ring.ID, k Key, rec vclock.Record, readIn vclock.Epoch) {
	if _, err := h.keep(target, k, rec, readIn, h.opts.MaxBytes/4*3); err != nil {
		h.Drop()
	}
}

// Drop counts a hint that was not kept.
func (h *Hints) Drop() { h.dropped.Add(1) }

var errEpochChanged = errors.New("the epoch changed")

func (h *Hints) keep(target ring.ID, k Key, rec vclock.Record, readIn vclock.Epoch, maxBytes int64) (store.Item, error) {
	for {
		// A late hint goes with the last epoch's, which seals it at once.
		s := slot{target, min(readIn, h.opts.Epochs.Entered())}
		item, err := h.change(s, k, maxBytes, func(held vclock.Record) (store.Change, error) {
			now, late, f := h.opts.Epochs.Admit(readIn)
			if f != nil {
				return store.Change{}, f
			}
			if min(readIn, now) != s.epoch {
				return store.Change{}, errEpochChanged
			}
			return store.Change{Record: held.Merge(rec, now), Veiled: late}, nil
		})
		if !errors.Is(err, errEpochChanged) {
			return item, err
		}
	}
}

// change is the one way in which a hint changes. It may grow only while the
// member holds less than maxBytes.
func (h *Hints) change(s slot, k Key, maxBytes int64, edit func(vclock.Record) (store.Change, error)) (store.Item, error) {
	room := maxBytes - h.ledger.load().Bytes
	key := s.key(k)
	h.ledger.begin(s, key.Name)
	var growth Load
	item, err := h.opts.Store.Update(key, func(held vclock.Record) (store.Change, error) {
		c, err := edit(held)
		switch growth = loadOf(k, c.Record).minus(loadOf(k, held)); {
		case err != nil:
		case growth.Bytes > max(room, 0):
			err = wire.Fail(wire.Code_UNAVAILABLE, "no room for more hints")
		case !c.Record.Empty() && !c.Record.Equal(held) && !slices.Contains(h.opts.Layout().StandIns, h.opts.Self):
			// Under the key's lock, so that none slips in behind a leaver's last delivery.
			err = wire.Fail(wire.Code_UNAVAILABLE, "the node is joining or leaving, and keeps no hints")
		}
		return c, err
	})
	if err != nil {
		growth = Load{}
	}
	h.ledger.end(s, growth)
	h.stored.Add(uint64(max(growth.Hints, 0)))
	return item, err
}

// A Hint is one hint for a key.
type Hint struct {
	Target ring.ID
	Sealed bool
	Record vclock.Record
}

// Find returns the hints for a key that has the given owners.
func (h *Hints) Find(k Key, owners []ring.ID) ([]Hint, error) {
	var hints []Hint
	now := h.opts.Epochs.Entered()
	for _, s := range h.ledger.list(func(s slot) bool { return slices.Contains(owners, s.target) && !s.ghost(now) }) {
		item, err := h.opts.Store.Get(s.key(k))
		if err != nil {
			return nil, err
		}
		if !item.Record.Empty() {
			hints = append(hints, Hint{s.target, s.epoch < now, item.Record})
		}
	}
	return hints, nil
}

// Read returns the merge of the hints for a key, sealed ones included.
func (h *Hints) Read(k Key, owners []ring.ID) (rec vclock.Record, err error) {
	hints, err := h.Find(k, owners)
	for _, hint := range hints {
		rec = rec.Merge(hint.Record, 0)
	}
	return rec, err
}

// Holds reports whether there are hints for target.
func (h *Hints) Holds(target ring.ID) bool {
	return len(h.ledger.list(func(s slot) bool { return s.target == target })) > 0
}

// Stats is what is held now, and what has happened since Open.
type Stats struct {
	Load
	Stored, Delivered, Dropped uint64
}

// Stats returns the present figures.
func (h *Hints) Stats() Stats {
	return Stats{h.ledger.load(), h.stored.Load(), h.delivered.Load(), h.dropped.Load()}
}
